//! From a location to a path on the server's disk, and to where that leads.

use std::path::{Path as DiskPath, PathBuf};

use object_store::path::Path;
use skein_api::{Error, Result};

use crate::location::{normalise, split_scheme};

pub(crate) fn parse(location: &str, base: &DiskPath) -> Option<Path> {
    let path = match split_scheme(location) {
        None => location,
        Some((scheme, rest)) => match (scheme.as_str(), rest.strip_prefix("//")) {
            ("file" | "local", None) => rest,
            ("local", Some(path)) => path,
            ("file", Some(rest)) => {
                Some(rest.strip_prefix("localhost").unwrap_or(rest)).filter(|path| path.starts_with('/'))?
            }
            _ => return None,
        },
    };
    normalise(base.join(path).to_str()?)
}

pub(crate) fn on_disk(path: &Path) -> PathBuf {
    PathBuf::from(format!("/{path}"))
}

pub(crate) fn absolute(path: &DiskPath) -> Result<PathBuf> {
    std::path::absolute(path)
        .map_err(|cause| Error::invalid(format!("could not resolve path {path:?}")).with_detail(cause))
}

pub(crate) fn real(path: &DiskPath) -> Result<PathBuf> {
    follow_links(&absolute(path)?).ok_or_else(|| Error::invalid(format!("path {path:?} is a broken link")))
}

/// Where an absolute path leads, though its last parts may not exist yet. `None` for a broken link,
/// whose target could appear anywhere.
pub(crate) fn follow_links(path: &DiskPath) -> Option<PathBuf> {
    for ancestor in path.ancestors() {
        if let Ok(mut target) = ancestor.canonicalize() {
            target.extend(path.strip_prefix(ancestor).ok()?);
            return Some(target);
        }
        if ancestor.is_symlink() {
            return None;
        }
    }
    None
}
