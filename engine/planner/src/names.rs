//! The one rule by which a written name meets a stored one.

use skein_api::{Error, Result};
use skein_dialect::Name;

/// The candidates that `name` means: those spelt exactly so or, if there are none and the name is
/// unquoted, those that differ only in case. Topics and lake tables keep their capitals, and
/// DBeaver sends upper-case names unquoted.
pub(crate) fn matches<T>(
    name: &Name,
    candidates: impl IntoIterator<Item = T>,
    spelling: impl Fn(&T) -> &str,
) -> Vec<T> {
    let (exact, others): (Vec<T>, Vec<T>) = candidates
        .into_iter()
        .filter(|candidate| spelling(candidate).eq_ignore_ascii_case(&name.text))
        .partition(|candidate| spelling(candidate) == name.text);
    if exact.is_empty() && !name.quoted { others } else { exact }
}

/// The one candidate that `name` means, if any. `kind` says what they are in errors: "column".
pub fn pick<T>(
    kind: &str,
    name: &Name,
    candidates: impl IntoIterator<Item = T>,
    spelling: impl Fn(&T) -> &str,
) -> Result<Option<T>> {
    let mut found = matches(name, candidates, &spelling);
    match found.as_slice() {
        [first, second, ..] => {
            let (first, second) = (spelling(first), spelling(second));
            let hint = if first == second {
                "Qualify it, or give the two different aliases.".to_owned()
            } else {
                format!("Write {first:?} or {second:?}, with the quotes.")
            };
            Err(Error::invalid(format!("{kind} name {:?} is ambiguous", name.text)).with_hint(hint))
        }
        _ => Ok(found.pop()),
    }
}
