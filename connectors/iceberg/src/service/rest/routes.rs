//! The URLs of a REST catalog's namespaces and tables.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use skein_api::{Error, Result, TablePath};

use super::client::Config;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// A catalog that names a separator of its own must still take this one.
const STANDARD_SEPARATOR: char = '\u{1f}';

/// Of all that a catalog may configure, other addresses among it, only what is here is taken.
pub(super) struct Routes {
    /// The URL of the listing of namespaces.
    pub(super) namespaces: String,
    /// What stands between the levels of a namespace.
    separator: String,
    /// A catalog may split a path before decoding it, so this is spelt as the catalog spells it.
    encoded_separator: String,
}

impl Routes {
    pub(super) fn new(base: &str, config: &Config) -> Self {
        let namespaces = match config.get("prefix").unwrap_or_default().trim_matches('/') {
            "" => format!("{base}namespaces"),
            prefix => format!("{base}{prefix}/namespaces"),
        };
        let given = config.get("namespace-separator").filter(|given| !given.is_empty()).unwrap_or("%1F");
        Self {
            namespaces,
            separator: percent_decode_str(given).decode_utf8_lossy().into_owned(),
            encoded_separator: given.split('%').map(escape).collect::<Vec<_>>().join("%"),
        }
    }

    /// The value of `parent` in a listing.
    pub(super) fn parent(&self, namespace: &[String]) -> String {
        namespace.join(&self.separator)
    }

    pub(super) fn namespace(&self, namespace: &[String]) -> Result<String> {
        let level = |name: &String| {
            // It would be taken for two levels, and so for another namespace.
            if name.contains(&self.separator) || name.contains(STANDARD_SEPARATOR) {
                return Err(Error::invalid(format!(
                    "{name:?} cannot be the name of a namespace in this catalog"
                ))
                .with_detail("It holds what the catalog puts between levels."));
            }
            segment(name)
        };
        let levels = namespace.iter().map(level).collect::<Result<Vec<_>>>()?;
        Ok(format!("{}/{}", self.namespaces, levels.join(&self.encoded_separator)))
    }

    pub(super) fn tables(&self, namespace: &[String]) -> Result<String> {
        Ok(format!("{}/tables", self.namespace(namespace)?))
    }

    pub(super) fn table(&self, path: &TablePath) -> Result<String> {
        Ok(format!("{}/{}", self.tables(&path.namespace)?, segment(&path.name)?))
    }
}

/// With its question mark, if any parameter has a value. A space is `%20`, which SigV4 insists on.
pub(super) fn query(parameters: &[(&str, Option<&str>)]) -> String {
    let pairs = parameters.iter().filter_map(|(name, value)| Some(format!("{name}={}", escape((*value)?))));
    pairs.enumerate().map(|(index, pair)| format!("{}{pair}", if index == 0 { '?' } else { '&' })).collect()
}

fn segment(name: &str) -> Result<String> {
    match name {
        // However these are escaped, the URL would name another resource.
        "" | "." | ".." => Err(Error::invalid(format!("{name:?} cannot be a name in a REST catalog"))),
        _ => Ok(escape(name)),
    }
}

fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}
