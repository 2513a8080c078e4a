//! Folders on the server's own disk.

use std::fs::File;
use std::io;
use std::path::{Path as DiskPath, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{Error as StoreError, ObjectStore};
use skein_api::{Check, Error, ErrorKind, Located, OptionSpec, Options, Result, Storage, StorageIdentity};

use crate::allowance::Intent;
use crate::disk::{absolute, follow_links, on_disk, parse, real};
use crate::guard::{Guard, Scope, count_denial};
use crate::location::{disguises_dots, out_of_scope};
use crate::probe::probe;
use crate::{Allowance, Policy};

pub(crate) const OPTIONS: &[OptionSpec] = &[OptionSpec::text(
    "url",
    "The folder: file:///dir, local:///dir or a path. It must lie under an --allow-path of the server.",
)
.required()];

pub(crate) fn open(name: &str, options: Options, policy: &Policy) -> Result<Arc<dyn Storage>> {
    let url = options.require("url")?;
    let working_directory = absolute(DiskPath::new("."))?;
    let root = parse(url, &working_directory).ok_or_else(|| {
        Error::invalid(format!("invalid url {url:?} for a local storage"))
            .with_hint("Use file:///dir, local:///dir or a path.")
    })?;

    let real_root = follow_links(&on_disk(&root));
    let is_allowed = |root: &PathBuf| {
        policy
            .allowed_paths
            .iter()
            .any(|allowed| real(allowed).is_ok_and(|allowed| root.starts_with(allowed)))
    };
    let Some(real_root) = real_root.filter(is_allowed) else {
        return Err(Error::permission_denied(format!("folder {url:?} is not open to SQL"))
            .with_hint("Start the server with --allow-path for a folder that holds it."));
    };

    let data_dir = policy.data_dir.as_deref().map(real).transpose()?;
    let folder = Folder::new(name, Some(format!("file:///{root}")), real_root, data_dir);
    folder.check(&root, Intent::Locate)?;
    let folder = Folder { allowance: policy.allowance.clone(), ..folder };
    Ok(LocalStorage::serve(folder, working_directory))
}

pub(crate) fn open_around(location: &str, policy: &Policy) -> Result<Arc<dyn Storage>> {
    let working_directory = absolute(DiskPath::new("."))?;
    let target = parse(location, &working_directory).and_then(|path| follow_links(&on_disk(&path)));
    let allowed = policy.allowed_paths.iter().filter_map(|allowed| real(allowed).ok());
    let Some(root) =
        allowed.filter(|root| target.as_ref().is_some_and(|target| target.starts_with(root))).min()
    else {
        return Err(Error::permission_denied(format!("path {location:?} is not open to SQL"))
            .with_detail("It leads outside every folder that the server was given with --allow-path."));
    };
    let data_dir = policy.data_dir.as_deref().map(real).transpose()?;
    let folder = Folder::new("--allow-path", Some(format!("file://{}", root.display())), root, data_dir);
    Ok(LocalStorage::serve(folder, working_directory))
}

pub(crate) fn open_private(name: &str, folder: &DiskPath) -> Result<Arc<dyn Storage>> {
    let root = real(folder)?;
    Ok(LocalStorage::serve(Folder::new(name, None, root.clone(), None), root))
}

/// Its object paths are absolute paths on the disk.
#[derive(Debug)]
struct LocalStorage {
    folder: Folder,
    /// Where a relative location starts.
    base: PathBuf,
    store: Arc<dyn ObjectStore>,
}

impl LocalStorage {
    fn serve(folder: Folder, base: PathBuf) -> Arc<dyn Storage> {
        let store = Guard::wrap(LocalFileSystem::new(), Arc::new(folder.clone()));
        Arc::new(Self { folder, base, store })
    }
}

#[async_trait]
impl Storage for LocalStorage {
    fn name(&self) -> &str {
        &self.folder.storage
    }

    fn identity(&self) -> StorageIdentity {
        let Folder { root, data_dir, allowance, .. } = &self.folder;
        StorageIdentity::of((&self.base, root, data_dir, format!("{allowance:?}")))
    }

    fn root(&self) -> Option<&str> {
        self.folder.url.as_deref().map(|url| url.strip_suffix('/').unwrap_or(url))
    }

    fn locate(&self, location: &str) -> Result<Located> {
        let path = parse(location, &self.base).ok_or_else(|| self.folder.refuse(location));
        let path = path.and_then(|path| self.folder.check(&path, Intent::Locate).map(|()| path));
        let path = path.inspect_err(count_denial)?;
        Ok(Located { store: Arc::clone(&self.store), path })
    }

    fn check_writable(&self, location: &str) -> Result<()> {
        self.folder.check(&self.locate(location)?.path, Intent::Write).inspect_err(count_denial)
    }

    fn real_path(&self, location: &str) -> Option<PathBuf> {
        follow_links(&on_disk(&parse(location, &self.base)?))
    }

    async fn test(&self) -> Vec<Check> {
        let given = [
            Check::passed("identity", "Files are opened as the server's own user."),
            Check::passed("endpoint", "The folder is on the server's disk."),
            Check::passed("tls", "No network is used."),
        ];
        given.into_iter().chain(probe(self, self.root().unwrap_or(".")).await.checks).collect()
    }
}

#[derive(Clone, Debug)]
struct Folder {
    storage: String,
    /// A private folder has none, and errors do not say where it is.
    url: Option<String>,
    /// Free of links, like `data_dir`, and fixed at opening: a link put in its place leads outside.
    root: PathBuf,
    data_dir: Option<PathBuf>,
    /// The root, or its nearest ancestor, that existed at opening. A write may create any below.
    oldest_folder: PathBuf,
    allowance: Allowance,
}

impl Folder {
    fn new(storage: &str, url: Option<String>, root: PathBuf, data_dir: Option<PathBuf>) -> Self {
        let oldest_folder = root.ancestors().find(|folder| folder.exists()).unwrap_or(&root).to_owned();
        Self { storage: storage.to_owned(), url, root, data_dir, oldest_folder, allowance: Allowance::Whole }
    }

    fn check(&self, path: &Path, intent: Intent) -> Result<()> {
        let target = follow_links(&on_disk(path))
            .filter(|target| target.starts_with(&self.root) && !disguises_dots(path))
            .ok_or_else(|| self.refuse(&self.describe(path)))?;
        if self.data_dir.as_ref().is_some_and(|data_dir| target.starts_with(data_dir)) {
            let location = self.describe(path);
            return Err(Error::permission_denied(format!("location {location:?} is in the data directory"))
                .with_hint("Keep the files of a storage outside the server's data directory."));
        }
        // By where it leads, so that a link cannot reach what was not granted.
        let (url, below) = (self.url.as_deref(), target.strip_prefix(&self.root).unwrap_or(&target));
        let location = format!("{}/{}", url.unwrap_or_default(), below.display());
        self.allowance.admit(&self.storage, url, &location, intent)
    }

    fn refuse(&self, location: &str) -> Error {
        let scope = self.url.as_deref().unwrap_or("its own folder");
        out_of_scope(&self.storage, location, &format!("{scope}, and follows no link out of it"))
    }

    fn describe(&self, path: &Path) -> String {
        match on_disk(path).strip_prefix(&self.root) {
            Ok(relative) if self.url.is_none() => relative.display().to_string(),
            _ => format!("file:///{path}"),
        }
    }

    /// Flushes a file, then each folder whose entry for it may be new.
    fn flush(&self, path: &Path) -> io::Result<()> {
        let file = on_disk(path).canonicalize()?;
        file.ancestors()
            .take_while(|entry| entry.starts_with(&self.oldest_folder))
            .try_for_each(|entry| File::open(entry)?.sync_all())
    }

    fn explain_io(&self, cause: &io::Error, path: &Path) -> Error {
        let file = format!("file {:?} of storage {:?}", self.describe(path), self.storage);
        let kind = match cause.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory | io::ErrorKind::IsADirectory => {
                return Error::not_found(format!("{file} does not exist"));
            }
            io::ErrorKind::AlreadyExists => return Error::already_exists(format!("{file} already exists")),
            io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
                ErrorKind::PermissionDenied
            }
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => {
                ErrorKind::LimitExceeded
            }
            _ => ErrorKind::Unavailable,
        };
        Error::new(kind, format!("could not access {file}")).with_detail(format!("{cause}."))
    }

    async fn off_the_pool(
        &self,
        path: &Path,
        work: impl FnOnce(&Self, &Path) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let (folder, path) = (self.clone(), path.clone());
        tokio::task::spawn_blocking(move || work(&folder, &path))
            .await
            .map_err(|cause| Error::internal("a file operation was interrupted").with_detail(cause))?
    }
}

#[async_trait]
impl Scope for Folder {
    fn kind(&self) -> &'static str {
        "local"
    }

    async fn admit(&self, path: &Path, intent: Intent) -> Result<()> {
        self.off_the_pool(path, move |folder, path| folder.check(path, intent)).await
    }

    async fn persist(&self, path: &Path) -> Result<()> {
        self.off_the_pool(path, |folder, path| {
            folder.flush(path).map_err(|cause| folder.explain_io(&cause, path))
        })
        .await
    }

    fn explain(&self, failure: &StoreError, path: &Path) -> Error {
        let mut causes =
            std::iter::successors(Some(failure as &dyn std::error::Error), |error| error.source());
        if let Some(cause) = causes.find_map(|cause| cause.downcast_ref()) {
            return self.explain_io(cause, path);
        }
        let kind = match failure {
            StoreError::NotImplemented { .. } | StoreError::NotSupported { .. } => ErrorKind::Unsupported,
            StoreError::Precondition { .. } | StoreError::NotModified { .. } => ErrorKind::Conflict,
            // What is left is a range that the file does not have, or a name that it cannot.
            _ => ErrorKind::BadData,
        };
        let file = self.describe(path);
        let cause = std::error::Error::source(failure).unwrap_or(failure);
        let cause = cause.to_string().replace(&format!("/{path}"), &file);
        Error::new(kind, format!("could not access file {file:?} of storage {:?}", self.storage))
            .with_detail(format!("{cause}."))
    }
}
