//! Options on their way from a statement to the metastore, and back.

use secrecy::ExposeSecret;
use skein_api::{Error, OptionSpec, Options, Result};
use skein_dialect::{OptionChange, WithOption};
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

pub(crate) fn load_options(specs: &'static [OptionSpec], stored: &[StoredOption]) -> Result<Options> {
    let pairs = stored.iter().map(|option| (option.key.as_str(), option.value.expose_secret()));
    Options::check(specs, "this version of Skein", pairs)
}

/// What an `ALTER` makes of some options. No stored credential follows them to a new address.
pub(crate) fn altered(old: &Options, subject: &str, change: &OptionChange) -> Result<Options> {
    let specs = old.specs();
    if let Some(key) =
        change.unset.iter().find(|key| !specs.iter().any(|spec| spec.name.eq_ignore_ascii_case(key)))
    {
        return Err(Error::invalid(format!("option {key:?} is not supported for {subject}")));
    }
    let is_listed = |spec: &OptionSpec| {
        change
            .set
            .iter()
            .map(|option| &option.key)
            .chain(&change.unset)
            .any(|key| spec.name.eq_ignore_ascii_case(key))
    };
    let kept = || old.given().filter(|(spec, _)| !is_listed(spec));
    let set = change.set.iter().map(|option| (option.key.as_str(), option.value.expose_secret()));
    let new = Options::check(
        specs,
        subject,
        kept().map(|(spec, value)| (spec.name, value.expose_secret())).chain(set),
    )?;
    refuse_fixed_changes(old, &new)?;

    let moved = specs.iter().find(|spec| spec.is_address && old.exposed(spec) != new.exposed(spec));
    let credentials: Vec<_> = kept().filter(|(spec, _)| spec.sensitive).map(|(spec, _)| spec.name).collect();
    match moved {
        Some(address) if !credentials.is_empty() => Err(Error::permission_denied(format!(
            "changing option {:?} would send stored credentials to a new address",
            address.name
        ))
        .with_hint(format!(
            "Give these again in the same statement, or set them to NULL: {}.",
            credentials.join(", ")
        ))),
        _ => Ok(new),
    }
}

pub(crate) fn refuse_fixed_changes(old: &Options, new: &Options) -> Result<()> {
    match old.specs().iter().find(|spec| !spec.alterable && old.exposed(spec) != new.exposed(spec)) {
        Some(spec) => Err(Error::invalid(format!("option {:?} cannot be changed", spec.name))
            .with_hint("Drop the object, and create it again.")),
        None => Ok(()),
    }
}
