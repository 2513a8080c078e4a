//! Which namespaces of a catalog may be used: `flat_namespaces` and `allowed_namespaces`.

use skein_api::{Error, Options, Result};

const ALLOWED: &str = "allowed_namespaces";

#[derive(Clone, Debug, Default)]
pub(crate) struct Namespaces {
    /// Whether they have only one level, so that none need be asked for its children.
    pub(crate) is_flat: bool,
    /// Each with all that lies within it. `None` allows every one.
    pub(crate) allowed: Option<Vec<Vec<String>>>,
}

impl Namespaces {
    pub(crate) fn of(options: &Options) -> Result<Self> {
        let is_flat = if options.is_given("flat_namespaces") {
            options.flag("flat_namespaces")
        } else {
            options.text("auth_type") == Some("aws_sigv4")
                && matches!(options.text("aws_service_name"), Some("glue" | "s3tables"))
        };
        Ok(Self { is_flat, allowed: options.text(ALLOWED).map(|list| parse(list, is_flat)).transpose()? })
    }

    pub(crate) fn allows(&self, namespace: &[String]) -> bool {
        self.allowed.as_ref().is_none_or(|roots| roots.iter().any(|root| namespace.starts_with(root)))
    }

    pub(crate) fn check(&self, catalog: &str, namespace: &[String]) -> Result<()> {
        if self.allows(namespace) {
            return Ok(());
        }
        let name = namespace.join(".");
        Err(Error::permission_denied(format!("namespace {name:?} of catalog {catalog:?} is not allowed"))
            .with_detail(format!("It is not in the catalog's option {ALLOWED}.")))
    }
}

fn parse(list: &str, is_flat: bool) -> Result<Vec<Vec<String>>> {
    let invalid =
        |detail: String| Error::invalid(format!("invalid value for option {ALLOWED:?}")).with_detail(detail);
    let mut roots: Vec<Vec<String>> = Vec::new();
    for entry in list.split(',').map(str::trim) {
        let levels: Vec<_> = entry.split('.').map(|level| level.trim().to_owned()).collect();
        if levels.iter().any(String::is_empty) {
            return Err(invalid("It has an empty entry, or an entry with an empty level.".to_owned()));
        }
        if is_flat && levels.len() > 1 {
            return Err(invalid(format!("Entry {entry:?} has several levels, but the catalog is flat."))
                .with_hint("If its namespaces nest, set flat_namespaces = 'false'."));
        }
        if let Some(other) =
            roots.iter().find(|other| other.starts_with(&levels) || levels.starts_with(other))
        {
            return Err(invalid(format!(
                "One of {:?} and {entry:?} is a prefix of the other.",
                other.join(".")
            ))
            .with_hint("An entry allows all that lies within it, so keep only one."));
        }
        roots.push(levels);
    }
    Ok(roots)
}
