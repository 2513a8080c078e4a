//! Sorting a statement's options into how to reach its files, and how to read or write them.

use secrecy::{ExposeSecret, SecretString};
use skein_api::{Error, Result};
use skein_dialect::{CopyOptions, Name, QualifiedName, WithOption};
use skein_metastore::StoredOption;
use skein_storage::{Place, StorageType};

use crate::environment::StatementEnvironment;
use crate::sources::Route;

const STORAGE: &str = "storage";
const SECRET: &str = "secret";
const GOOGLE_ENDPOINT: &str = "https://storage.googleapis.com";

pub(crate) type Pair = (String, SecretString);

#[derive(Clone, Default)]
pub(crate) struct Clauses {
    pub(crate) access: Access,
    pub(super) format: Vec<Pair>,
}

#[derive(Clone, Default)]
pub(crate) struct Access {
    /// `storage`, or else the options of a storage that has no name.
    pub(super) pairs: Vec<Pair>,
    /// The type of that storage, if the path's scheme is not left to say.
    kind: Option<&'static str>,
}

impl Clauses {
    pub(crate) fn of_pairs(pairs: impl IntoIterator<Item = Pair>) -> Self {
        let (pairs, format) = pairs.into_iter().partition(|(key, _)| is_for_access(key));
        Self { access: Access { pairs, kind: None }, format }
    }

    pub(super) fn of_copy(options: &CopyOptions) -> Self {
        let (kind, credentials) =
            options.credentials.as_ref().map(|(kind, pairs)| (kind.keyword(), pairs)).unzip();
        let pairs = options.pairs.iter().chain(credentials.into_iter().flatten());
        let mut clauses = Self::of_pairs(pairs.map(|option| (option.key.clone(), option.value.clone())));
        clauses.access.kind = kind;
        clauses
    }

    /// Keys may have the prefixes that DataFusion's own external tables give them.
    pub(crate) fn of_table(format: &str, options: &[WithOption]) -> Self {
        const PREFIXES: [&str; 7] =
            ["format.", "aws.", "aws_", "gcp.", "google_", "azure.", "azure_storage_"];
        let plain = |option: &WithOption| {
            let key =
                PREFIXES.iter().find_map(|prefix| option.key.strip_prefix(prefix)).unwrap_or(&option.key);
            (if key == "allow_http" { "use_http" } else { key }.to_owned(), option.value.clone())
        };
        Self::of_pairs(options.iter().map(plain).chain([("format".to_owned(), format.into())]))
    }

    pub(crate) fn to_stored(&self) -> Vec<StoredOption> {
        let pairs = self.format.iter().chain(&self.access.pairs).cloned();
        pairs.map(|(key, value)| StoredOption { sensitive: is_sensitive(&key), key, value }).collect()
    }

    pub(super) fn format_options(&self) -> impl Iterator<Item = (&str, &str)> {
        exposed(&self.format)
    }
}

impl Access {
    pub(super) fn is_inline(&self) -> bool {
        self.pairs.iter().any(|(key, _)| key != STORAGE && key != SECRET)
    }

    /// For a statement that has just arrived. Refuses a credential that came in the clear, and names
    /// any storage in full.
    pub(crate) async fn settle(&mut self, environment: &StatementEnvironment) -> Result<()> {
        if self.pairs.iter().any(|(key, _)| is_sensitive(key)) {
            environment.require_private_connection()?;
        }
        self.settled(environment).await.map(|settled| *self = settled)
    }

    /// The same in any session.
    pub(super) async fn settled(&self, environment: &StatementEnvironment) -> Result<Self> {
        let Some(name) = self.storage_name()? else { return Ok(self.clone()) };
        let storage = environment.visible_storage(&name).await?.definition;
        Ok(Self {
            pairs: vec![(STORAGE.to_owned(), format!("{}.{}", storage.schema, storage.name).into())],
            kind: None,
        })
    }

    /// Also returns the location as that route spells it.
    pub(super) async fn route(
        &self,
        environment: &StatementEnvironment,
        location: &str,
    ) -> Result<(Route, String)> {
        let place = Place::of(location)?;
        if let Some(name) = self.storage_name()? {
            return Ok((
                Route::Storage(Box::new(environment.visible_storage(&name).await?)),
                location.to_owned(),
            ));
        }
        if self.pairs.is_empty() {
            return Ok((Route::Nearest, location.to_owned()));
        }
        // Google's HMAC keys work through its S3 interface.
        let is_hmac = place.kind.keyword == "GCS" && self.get("access_key_id").is_some();
        let respell = |url: &str| {
            url.split_once("://")
                .filter(|_| is_hmac)
                .map_or(url.to_owned(), |(_, rest)| format!("s3://{rest}"))
        };
        let kind = if is_hmac { StorageType::named("S3")? } else { place.kind };
        if place.is_local() || self.kind.is_some_and(|given| given != kind.keyword) {
            return Err(Error::invalid(format!(
                "the credentials are not for the kind of store that {location:?} is in"
            )));
        }
        let url = respell(&place.bucket_url);
        let implied = [
            ("url", self.is_inline().then_some(url.as_str())),
            ("account_name", place.account.as_deref().filter(|_| self.is_inline())),
            ("endpoint", is_hmac.then_some(GOOGLE_ENDPOINT)),
            (
                "path_style",
                (is_hmac || kind.keyword == "S3" && self.get("endpoint").is_some()).then_some("true"),
            ),
        ];
        let implied = implied
            .into_iter()
            .filter_map(|(key, value)| Some((key, value.filter(|_| self.get(key).is_none())?)));
        Ok((Route::Inline(kind, kind.check(exposed(&self.pairs).chain(implied))?), respell(location)))
    }

    fn storage_name(&self) -> Result<Option<QualifiedName>> {
        let Some(written) = self.get(STORAGE) else { return Ok(None) };
        if self.pairs.len() > 1 {
            return Err(Error::invalid(
                "option \"storage\" cannot be given twice, or beside a secret or credentials",
            ));
        }
        let name = |text: &str| Name { text: text.to_owned(), quoted: false };
        Ok(Some(match written.split_once('.') {
            Some((schema, storage)) => QualifiedName { schema: Some(name(schema)), name: name(storage) },
            None => name(written).into(),
        }))
    }

    fn get(&self, wanted: &str) -> Option<&str> {
        exposed(&self.pairs).find(|(key, _)| *key == wanted).map(|(_, value)| value)
    }
}

fn is_sensitive(key: &str) -> bool {
    StorageType::ALL.iter().flat_map(|kind| kind.options).any(|spec| spec.name == key && spec.sensitive)
}

fn is_for_access(key: &str) -> bool {
    key == STORAGE
        || key != "url" && StorageType::ALL.iter().flat_map(|kind| kind.options).any(|spec| spec.name == key)
}

fn exposed(pairs: &[Pair]) -> impl Iterator<Item = (&str, &str)> {
    pairs.iter().map(|(key, value)| (key.as_str(), value.expose_secret()))
}
