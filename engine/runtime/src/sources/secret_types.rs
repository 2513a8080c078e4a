//! The types of secret, and their keys. Every value is encrypted, and none is quoted in an error.

use secrecy::ExposeSecret;
use skein_api::{Error, OptionSpec, Options, Result};
use skein_dialect::WithOption;

use super::check_options;

pub(crate) struct SecretType {
    pub(crate) keyword: &'static str,
    pub(crate) keys: &'static [OptionSpec],
    /// The ways to log in. Exactly one must be given, and whole.
    logins: &'static [&'static [&'static str]],
}

const fn key(name: &'static str) -> OptionSpec {
    OptionSpec::secret(name, "The secret is of no use without it.")
}

const ENDPOINT: OptionSpec = key("endpoint").address();
const SCOPE: OptionSpec = key("scope").address();

const DATABASE: &[OptionSpec] = &[
    key("host").required().address(),
    OptionSpec::integer("port", 1, 65535, "").hidden().address(),
    key("database"),
    key("username").required(),
    key("password"),
    OptionSpec::choice("tls_mode", &["DISABLE", "REQUIRE", "VERIFY_CA", "VERIFY_FULL"], "").hidden(),
    key("ca_reference"),
];

const TYPES: &[SecretType] = &[
    SecretType {
        keyword: "S3",
        keys: &[
            key("key_id").required(),
            key("secret").required(),
            key("session_token"),
            key("region"),
            ENDPOINT,
            OptionSpec::flag("path_style", "").hidden(),
            SCOPE,
        ],
        logins: &[],
    },
    SecretType {
        keyword: "GCS",
        keys: &[key("service_account_key").required(), ENDPOINT, SCOPE],
        logins: &[],
    },
    SecretType {
        keyword: "AZURE",
        keys: &[
            key("account_name").address(),
            key("account_key"),
            key("sas_token"),
            key("tenant_id").address(),
            key("client_id"),
            key("client_secret"),
            ENDPOINT,
            SCOPE,
        ],
        logins: &[&["account_key"], &["sas_token"], &["tenant_id", "client_id", "client_secret"]],
    },
    SecretType { keyword: "POSTGRESQL", keys: DATABASE, logins: &[] },
    SecretType { keyword: "MYSQL", keys: DATABASE, logins: &[] },
    SecretType {
        keyword: "ICEBERG_OAUTH2",
        keys: &[key("client_id"), key("client_secret"), key("token_endpoint").address(), key("bearer_token")],
        logins: &[&["client_id", "client_secret"], &["bearer_token"]],
    },
    SecretType {
        keyword: "KAFKA",
        keys: &[
            key("sasl_mechanism"),
            key("sasl_user"),
            key("sasl_password"),
            key("truststore"),
            key("key_store_key"),
            key("key_store_cert"),
            key("schema_registry_user"),
            key("schema_registry_password"),
            key("aws_access_key_id"),
            key("aws_secret_access_key"),
            key("aws_session_token"),
        ],
        logins: &[],
    },
    SecretType { keyword: "CA", keys: &[key("pem").required()], logins: &[] },
];

impl SecretType {
    pub(crate) fn named(keyword: &str) -> Result<&'static Self> {
        // The word is not repeated: with a comma out of place it could be a credential.
        TYPES.iter().find(|kind| kind.keyword == keyword).ok_or_else(|| {
            let keywords: Vec<_> = TYPES.iter().map(|kind| kind.keyword).collect();
            Error::invalid("the TYPE of the secret is not known")
                .with_hint(format!("Use one of {}.", keywords.join(", ")))
        })
    }

    pub(crate) fn check(&self, written: &[WithOption]) -> Result<Options> {
        let subject = format!("a secret of type {}", self.keyword);
        let values = check_options(self.keys, &subject, written)?;
        // An empty one must not leave a storage to fall back on the server's own credentials.
        let is_given =
            |key: &&str| values.secret(key).is_some_and(|value| !value.expose_secret().trim().is_empty());
        let mut begun = self.logins.iter().filter(|login| login.iter().any(is_given));
        let has_one_login =
            begun.next().is_some_and(|login| login.iter().all(is_given)) && begun.next().is_none();
        if !has_one_login && !self.logins.is_empty() {
            let logins: Vec<_> = self
                .logins
                .iter()
                .map(|login| login.join(" with ").to_uppercase().replace("WITH", "with"))
                .collect();
            return Err(Error::invalid(format!("{subject} needs exactly one login"))
                .with_hint(format!("Give {}.", logins.join(", or "))));
        }
        let is_prefix = |scope: &str| {
            scope.split_once("://").is_some_and(|(_, rest)| {
                !rest.contains('?') && !rest.split('/').next().unwrap_or_default().contains(':')
            })
        };
        if values.given().any(|(key, scope)| key.name == SCOPE.name && !is_prefix(scope.expose_secret())) {
            return Err(Error::invalid("invalid value for option \"scope\"")
                .with_hint("Give a bucket or a prefix, such as 's3://lake/sales'."));
        }
        if written.is_empty() {
            return Err(Error::invalid(format!("{subject} needs at least one value")));
        }
        Ok(values)
    }
}

/// The values that say where a secret's credentials are used.
pub(crate) fn addresses(values: &Options) -> Vec<(&'static str, &str)> {
    let given = values.given().map(|(spec, value)| (spec, value.expose_secret()));
    // A service account's key can name an endpoint too.
    given
        .filter(|(spec, value)| {
            spec.is_address
                || value.contains("gcs_base_url")
                || spec.name == "service_account_key" && value.contains("\\u")
        })
        .map(|(spec, value)| (spec.name, value))
        .collect()
}
