//! Options on their way from a statement to the metastore, and back.

use secrecy::ExposeSecret;
use skein_api::{OptionSpec, Options, Result};
use skein_dialect::WithOption;
use skein_metastore::StoredOption;

/// See [`Options::check`].
pub(crate) fn check_options(
    specs: &'static [OptionSpec],
    subject: &str,
    written: &[WithOption],
) -> Result<Options> {
    Options::check(
        specs,
        subject,
        written.iter().map(|option| (option.key.as_str(), option.value.expose_secret())),
    )
}

pub(crate) fn store_options(options: &Options) -> Vec<StoredOption> {
    let given = options.given();
    given
        .map(|(spec, value)| StoredOption {
            key: spec.name.to_owned(),
            value: value.clone(),
            sensitive: spec.sensitive,
        })
        .collect()
}

pub(super) fn load_options(specs: &'static [OptionSpec], stored: &[StoredOption]) -> Result<Options> {
    let pairs = stored.iter().map(|option| (option.key.as_str(), option.value.expose_secret()));
    Options::check(specs, "this version of Skein", pairs)
}
