//! The part of a storage that has been granted to someone who does not own it.

use skein_api::{Error, Result, matches_pattern};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Allowance {
    #[default]
    Whole,
    /// Each pattern is matched against an object's location, and against its path below the `url`.
    Granted { user: String, read: Vec<String>, write: Vec<String> },
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Intent {
    /// To name an object, before reading or writing it.
    Locate,
    Read,
    Write,
}

impl Allowance {
    pub(crate) fn admit(
        &self,
        storage: &str,
        root: Option<&str>,
        location: &str,
        intent: Intent,
    ) -> Result<()> {
        let Self::Granted { user, read, write } = self else { return Ok(()) };
        // A folder is named without its slash.
        let as_folder = format!("{location}/");
        let covers = |pattern: &String| {
            [location, &as_folder].into_iter().any(|name| {
                let below = root.and_then(|root| name.strip_prefix(root)?.strip_prefix('/'));
                matches_pattern(pattern, name) || below.is_some_and(|path| matches_pattern(pattern, path))
            })
        };
        let (is_granted, privilege) = match intent {
            Intent::Locate => (read.iter().chain(write).any(covers), "SELECT"),
            Intent::Read => (read.iter().any(covers), "SELECT"),
            Intent::Write => (write.iter().any(covers), "INSERT"),
        };
        if is_granted {
            return Ok(());
        }
        Err(Error::permission_denied(format!(
            "permission denied for location {location:?} of storage {storage:?}"
        ))
        .with_detail(format_args!("User {user:?} lacks {privilege} on it.")))
    }
}
