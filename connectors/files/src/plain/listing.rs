//! From a file, a folder or a glob to the files that it means.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use futures::{StreamExt, TryStreamExt, stream};
use glob::{MatchOptions, Pattern};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt};
use skein_api::{Error, ErrorKind, Located, Result, Storage};

use crate::DataFile;
use crate::read::unreadable;

const MOST_FILES: usize = 1_000_000;
const CONCURRENT_LISTINGS: usize = 16;
const COARSEST_TICK: Duration = Duration::from_secs(2);
const ANY_DEPTH: &str = "**";

const BY_SEGMENT: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: false,
};

pub(super) struct Listing {
    /// What every location starts with: empty, or a folder and its slash.
    pub(super) folder: String,
    /// In order of name.
    pub(super) files: Vec<DataFile>,
}

impl Listing {
    /// A file that has the very name wins, since a name may hold a bracket.
    pub(super) async fn of(storage: &dyn Storage, location: &str, is_partitioned: bool) -> Result<Self> {
        let wildcard = location.find(['*', '?', '[']);
        let named = match head(storage, location).await {
            Err(error) if wildcard.is_some() || error.kind() == ErrorKind::NotFound => None,
            found => found?,
        };
        let alone = |object: &ObjectMeta| Self {
            folder: folder_of(location).to_owned(),
            files: vec![file(location.to_owned(), object)],
        };
        let listing = match (&named, wildcard) {
            (Some(object), _) if object.size > 0 => return Ok(alone(object)),
            (_, Some(wildcard)) => {
                let folder = folder_of(&location[..wildcard]);
                let rest = if location.ends_with('/') { ANY_DEPTH } else { "" };
                Self::matching(
                    storage,
                    folder,
                    &format!("{}{rest}", &location[folder.len()..]),
                    is_partitioned,
                )
                .await?
            }
            (_, None) => Self::matching(storage, &as_folder(location), ANY_DEPTH, is_partitioned).await?,
        };
        // Some stores show a folder as an empty object.
        Ok(named.as_ref().filter(|_| listing.files.is_empty()).map_or(listing, alone))
    }

    async fn matching(storage: &dyn Storage, folder: &str, glob: &str, is_partitioned: bool) -> Result<Self> {
        let located = storage.locate(folder)?;
        let whole = pattern(glob)?;
        let objects = candidates(&located, glob).await?.into_iter();
        let mut found: Vec<_> =
            objects.filter_map(|object| Some((below(&located.path, &object)?, object))).collect();
        if glob.contains(ANY_DEPTH) && found.iter().any(|(path, _)| path.starts_with("_delta_log/")) {
            return Err(Error::unsupported(format!("folder {folder:?} is a Delta table"))
                .with_detail("Its files hold rows that the table no longer has.")
                .with_hint("Read it with delta_scan('path'), or STORED AS DELTA."));
        }
        found.sort_by(|(one, _), (other, _)| one.cmp(other));
        let is_marker = |position: usize| {
            let (inside, size) = (format!("{}/", found[position].0), found[position].1.size);
            let next = found.partition_point(|(path, _)| *path < inside);
            size == 0 && found.get(next).is_some_and(|(path, _)| path.starts_with(&inside))
        };
        let is_meant = |(position, (path, _)): &(usize, &(String, ObjectMeta))| {
            whole.matches_with(path, BY_SEGMENT)
                && !is_hidden(path, glob, is_partitioned)
                && !is_marker(*position)
        };
        let files = found.iter().enumerate().filter(is_meant);
        let files = files.map(|(_, (path, object))| file(format!("{folder}{path}"), object)).collect();
        Ok(Self { folder: folder.to_owned(), files }.each_file_once(storage))
    }

    /// Drops a link, such as `latest`, to a file that is listed anyway.
    fn each_file_once(mut self, storage: &dyn Storage) -> Self {
        let Some(real_folder) = storage.real_path(&self.folder) else { return self };
        let is_direct =
            |file: &DataFile, real: &PathBuf| *real == real_folder.join(&file.location[self.folder.len()..]);
        let real: Vec<_> = self.files.iter().map(|file| storage.real_path(&file.location)).collect();
        let direct = self
            .files
            .iter()
            .zip(&real)
            .map(|(file, real)| real.as_ref().filter(|real| is_direct(file, real)));
        let direct: Vec<_> = direct.collect();
        let mut seen: HashSet<_> = direct.iter().flatten().copied().collect();
        let mut is_kept = (direct.iter().zip(&real))
            .map(|(direct, real)| direct.is_some() || real.as_ref().is_none_or(|real| seen.insert(real)));
        self.files.retain(|_| is_kept.next() == Some(true));
        self
    }
}

/// Removing the files behind a link would empty a folder that lies elsewhere.
pub(crate) fn refuse_linked_folders(storage: &dyn Storage, folder: &str, files: &[String]) -> Result<()> {
    let Some(real_folder) = storage.real_path(folder) else { return Ok(()) };
    let is_linked = |inner: &&str| {
        storage.real_path(inner).is_none_or(|real| real != real_folder.join(&inner[folder.len()..]))
    };
    match files.iter().map(|file| folder_of(file)).find(is_linked) {
        Some(linked) => Err(Error::invalid(format!("cannot overwrite {linked:?}, which a link leads to"))
            .with_hint("Remove the link, or export to another folder.")),
        None => Ok(()),
    }
}

/// The location of everything in a folder, hidden or not.
pub(crate) async fn contents(storage: &dyn Storage, folder: &str) -> Result<Vec<String>> {
    let located = storage.locate(folder)?;
    let objects = everything_in(&located, &located.path).await?.into_iter();
    Ok(objects.filter_map(|object| Some(format!("{folder}{}", below(&located.path, &object)?))).collect())
}

pub(crate) fn as_folder(location: &str) -> String {
    if location.is_empty() || location.ends_with('/') { location.to_owned() } else { format!("{location}/") }
}

fn folder_of(location: &str) -> &str {
    location.rfind('/').map_or("", |slash| &location[..=slash])
}

fn file(location: String, object: &ObjectMeta) -> DataFile {
    DataFile { location, size: object.size, stamp: stamp(object), ..DataFile::default() }
}

/// A local file's tag is made from its time, which a second write within the same tick would not change.
fn stamp(object: &ObjectMeta) -> Option<i64> {
    let is_settled = SystemTime::from(object.last_modified).elapsed().is_ok_and(|age| age > COARSEST_TICK);
    let mut hasher = DefaultHasher::new();
    (object.e_tag.as_ref().filter(|_| is_settled)?, object.last_modified).hash(&mut hasher);
    Some(hasher.finish().cast_signed())
}

async fn head(storage: &dyn Storage, location: &str) -> Result<Option<ObjectMeta>> {
    let Located { store, path } = storage.locate(location)?;
    if path.is_root() || location.ends_with('/') {
        return Ok(None);
    }
    Ok(Some(store.head(&path).await.map_err(unreadable)?))
}

/// Goes down one level for each segment, so that no folder is listed that cannot match.
async fn candidates(located: &Located, glob: &str) -> Result<Vec<ObjectMeta>> {
    let (mut folders, mut objects) = (vec![located.path.clone()], Vec::new());
    for segment in glob.split('/') {
        objects.clear();
        if segment == ANY_DEPTH {
            for folder in &folders {
                objects.extend(everything_in(located, folder).await?);
                refuse_too_many(objects.len())?;
            }
            break;
        }
        let wanted = pattern(segment)?;
        let list = |folder: Path| async move { located.store.list_with_delimiter(Some(&folder)).await };
        let mut listings =
            stream::iter(std::mem::take(&mut folders)).map(list).buffer_unordered(CONCURRENT_LISTINGS);
        while let Some(listing) = listings.try_next().await.map_err(unreadable)? {
            let may_match = |folder: &Path| {
                folder.filename().is_some_and(|name| {
                    wanted.matches(name) && !is_hidden(&format!("{name}/"), segment, true)
                })
            };
            folders.extend(listing.common_prefixes.into_iter().filter(may_match));
            objects.extend(listing.objects);
            refuse_too_many(objects.len() + folders.len())?;
        }
    }
    Ok(objects)
}

async fn everything_in(located: &Located, folder: &Path) -> Result<Vec<ObjectMeta>> {
    let objects: Vec<_> =
        located.store.list(Some(folder)).take(MOST_FILES + 1).try_collect().await.map_err(unreadable)?;
    refuse_too_many(objects.len()).map(|()| objects)
}

fn refuse_too_many(count: usize) -> Result<()> {
    if count > MOST_FILES {
        return Err(Error::limit_exceeded(format!("a path can cover at most {MOST_FILES} files"))
            .with_hint("Name a folder further down."));
    }
    Ok(())
}

fn below(folder: &Path, object: &ObjectMeta) -> Option<String> {
    let parts: Vec<_> = object.location.prefix_match(folder)?.map(|part| part.as_ref().to_owned()).collect();
    (!parts.is_empty()).then(|| parts.join("/"))
}

/// Writers keep their notes under such names: `_SUCCESS`, `.part-0.crc`. A glob can ask for them.
fn is_hidden(path: &str, glob: &str, is_partitioned: bool) -> bool {
    let is_key =
        |name: &str| is_partitioned && name.starts_with('_') && name.ends_with('/') && name.contains('=');
    let has_name =
        |path: &str, mark| path.split_inclusive('/').any(|name| name.starts_with(mark) && !is_key(name));
    ['_', '.'].into_iter().any(|mark| has_name(path, mark) && !has_name(glob, mark))
}

fn pattern(glob: &str) -> Result<Pattern> {
    // Matching backtracks, at a cost that grows with the power of this.
    const MOST_STARS: usize = 12;
    if glob.matches('*').count() > MOST_STARS {
        return Err(Error::limit_exceeded(format!("a glob can have at most {MOST_STARS} stars")));
    }
    Pattern::new(glob)
        .map_err(|fault| Error::invalid(format!("invalid glob {glob:?}")).with_detail(fault.msg))
}
