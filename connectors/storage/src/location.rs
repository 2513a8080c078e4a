//! Locations as text. Not `Url`, which would decode `%` and cut a key at `?` or `#`.

use object_store::path::Path;
use percent_encoding::percent_decode_str;
use skein_api::Error;

/// The scheme, in lower case, and what follows its colon.
pub(crate) fn split_scheme(location: &str) -> Option<(String, &str)> {
    let (scheme, rest) = location.split_once(':')?;
    let is_scheme = rest.starts_with('/')
        && scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    is_scheme.then(|| (scheme.to_ascii_lowercase(), rest))
}

/// Resolves `.`, `..` and doubled slashes. `None` if the path climbs above its start or holds a
/// control character.
pub(crate) fn normalise(path: &str) -> Option<Path> {
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => _ = segments.pop()?,
            name => segments.push(name),
        }
    }
    Path::parse(segments.join("/")).ok()
}

/// Whether a proxy or a store that decodes once too often could find `..` in the path.
pub(crate) fn disguises_dots(path: &Path) -> bool {
    const MOST_DECODINGS: usize = 4;
    std::iter::successors(Some(path.to_string()), |text| {
        text.contains('%').then(|| percent_decode_str(text).decode_utf8_lossy().into_owned())
    })
    .take(1 + MOST_DECODINGS)
    .any(|text| text.split(['/', '\\']).any(|segment| segment == ".."))
}

pub(crate) fn out_of_scope(storage: &str, location: &str, scope: &str) -> Error {
    Error::permission_denied(format!("location {location:?} is outside storage {storage:?}"))
        .with_detail(format!("The storage covers only {scope}."))
}
