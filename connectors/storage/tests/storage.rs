//! Storages through their public interface, against temporary folders and a stand-in for S3.

#![cfg(test)]

use std::fs;
use std::os::unix::fs::symlink;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectStoreExt, PutMode};
use skein_api::{Error, ErrorKind, Located, Result, Storage};
use skein_storage::{Policy, StorageType, private_folder};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::sync::mpsc;

const KEYS: [(&str, &str); 2] = [("access_key_id", "MARKERID"), ("secret_access_key", "MARKERSECRET")];

fn open(kind: &str, pairs: &[(&str, &str)], policy: &Policy) -> Result<Arc<dyn Storage>> {
    let kind = StorageType::named(kind)?;
    skein_storage::open("lake", kind, kind.check(pairs.iter().copied())?, policy)
}

fn s3(endpoint: &str) -> Arc<dyn Storage> {
    let pairs = [("url", "s3://b/sales/"), ("endpoint", endpoint), ("use_http", "true"), KEYS[0], KEYS[1]];
    open("s3", &pairs, &Policy::default()).unwrap()
}

fn ours<T>(outcome: object_store::Result<T>) -> Error {
    let failure = outcome.err().expect("a failure");
    assert!(!format!("{failure} {failure:?}").contains("MARKER"), "{failure:?}");
    Error::find_in(&failure).expect("an error of ours").clone()
}

/// Answers every request alike, and reports each request line.
async fn stand_in(status: u16, code: &'static str) -> (String, mpsc::UnboundedReceiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (report, requests) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let mut lines = BufReader::new(socket).lines();
            let request = lines.next_line().await.unwrap().unwrap();
            while lines.next_line().await.unwrap().is_some_and(|header| !header.is_empty()) {}
            let body = format!("<Error><Code>{code}</Code><AWSAccessKeyId>MARKERID</AWSAccessKeyId></Error>");
            let head = format!(
                "HTTP/1.1 {status} No\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
                body.len()
            );
            let response = if request.starts_with("HEAD") { head } else { head + &body };
            _ = report.send(request);
            lines.get_mut().write_all(response.as_bytes()).await.unwrap();
        }
    });
    (address, requests)
}

/// A disk with `open/lake` as the storage, the data directory inside it, and `secret` outside.
struct Disk {
    top: TempDir,
    policy: Policy,
}

impl Disk {
    fn new() -> Self {
        let top = TempDir::new().unwrap();
        fs::create_dir_all(top.path().join("open/lake/data")).unwrap();
        fs::write(top.path().join("open/lake/data/skein.db"), "private").unwrap();
        fs::write(top.path().join("secret"), "private").unwrap();
        let (allowed, data_dir) = (top.path().join("open"), top.path().join("open/lake/data"));
        Self {
            top,
            policy: Policy { allowed_paths: vec![allowed], data_dir: Some(data_dir), ..Policy::default() },
        }
    }

    fn at(&self, path: &str) -> String {
        format!("{}/{path}", self.top.path().display())
    }

    fn open(&self, url: &str) -> Result<Arc<dyn Storage>> {
        open("local", &[("url", url)], &self.policy)
    }
}

#[test]
fn each_mistake_in_a_definition_is_named() {
    let refusal = |kind, pairs: &[_]| open(kind, pairs, &Policy::default()).unwrap_err();
    let region = ("region", "eu-west-1");
    assert_eq!(refusal("gcs", &[]).kind(), ErrorKind::Invalid);
    assert_eq!(refusal("abs", &[]).message(), "option \"account_name\" is required for an ABS storage");
    assert_eq!(refusal("ftp", &[]).hint(), Some("Use one of S3, GCS, ABS, LOCAL."));
    assert!(refusal("s3", &[region]).hint().unwrap().contains("--ambient-credentials"));
    for (pairs, expected) in [
        (&[KEYS[0], KEYS[1]][..], "needs option \"region\" or \"endpoint\""),
        (&[region, KEYS[0]], "must be given together"),
        (&[region, ("session_token", "MARKER")], "must be given together"),
        (&[region, ("access_key_id", "MARKER\nID"), KEYS[1]], "a character that no key has"),
        (&[("region", "a/b"), KEYS[0], KEYS[1]], "option \"region\""),
        (&[region, ("url", "gs://b"), KEYS[0], KEYS[1]], "invalid url"),
        (&[("endpoint", "http://me:MARKER@localhost"), KEYS[0], KEYS[1]], "option \"endpoint\""),
        (&[("endpoint", "http://localhost"), ("use_http", "false"), KEYS[0], KEYS[1]], "is an http URL"),
    ] {
        let error = refusal("s3", pairs).to_string();
        assert!(error.contains(expected) && !error.contains("MARKER"), "{error}");
    }
}

#[test]
fn an_s3_scope_is_compared_by_whole_segments_after_normalising() {
    let storage = s3("localhost:1");
    assert_eq!(storage.root(), Some("s3://b/sales"));
    for (location, path) in [
        ("s3a://b/sales/x", "sales/x"),
        ("S3://b/sales//2024/./../x", "sales/x"),
        ("s3://b/sales/at=10%3A00/a b?#.parquet", "sales/at=10%3A00/a b?#.parquet"),
    ] {
        assert_eq!(storage.locate(location).unwrap().path.as_ref(), path);
    }
    for location in [
        "s3://b/sales-old/x",
        "s3://b/sales/../hr/x",
        "s3://b/../b/sales/x",
        "s3://b/sales/%2e%2E/hr/x",
        "s3://b/sales/%252e%252e%252fhr/x",
        "s3://b/sales/..\\hr",
        "s3://b",
        "s3://other/sales/x",
        "gs://b/sales/x",
        "file:///b/sales/x",
        "sales/x",
    ] {
        assert_eq!(storage.locate(location).unwrap_err().kind(), ErrorKind::PermissionDenied, "{location}");
    }
}

#[test]
fn a_bucket_has_one_client_and_it_prints_no_key() {
    let storage = open("s3", &[("endpoint", "store.test"), KEYS[0], KEYS[1]], &Policy::default()).unwrap();
    let store = |location| storage.locate(location).unwrap().store;
    assert!(Arc::ptr_eq(&store("s3://a/x"), &store("s3a://a/y")));
    assert!(!Arc::ptr_eq(&store("s3://a/x"), &store("s3://b/x")));
    assert!(storage.locate("s3://a@elsewhere.test/x").is_err());
    assert!(!format!("{storage:?} {0:?} {0}", store("s3://a/x")).contains("MARKER"));
}

#[tokio::test]
async fn no_call_out_of_scope_reaches_the_store() {
    let (address, mut requests) = stand_in(404, "NoSuchKey").await;
    let Located { store, path: inside } = s3(&address).locate("s3://b/sales/x").unwrap();
    let outside = Path::from("hr/x");
    for error in [
        ours(store.get(&outside).await),
        ours(store.head(&outside).await),
        ours(store.get_ranges(&outside, &[0..1, 2..3]).await),
        ours(store.put(&outside, "x".into()).await),
        ours(store.put_multipart(&outside).await),
        ours(store.delete(&outside).await),
        ours(store.copy(&inside, &outside).await),
        ours(store.copy(&outside, &inside).await),
        ours(store.rename(&inside, &outside).await),
        ours(store.list(None).try_next().await),
        ours(store.list_with_offset(Some(&outside), &inside).try_next().await),
        ours(store.list_with_delimiter(None).await),
        ours(store.get(&Path::from("sales/../hr")).await),
    ] {
        assert!(error.message().ends_with("is outside storage \"lake\""), "{error}");
    }
    assert!(requests.try_recv().is_err());
}

#[tokio::test]
async fn a_wrong_key_is_explained_whatever_the_call() {
    let (address, _requests) = stand_in(403, "InvalidAccessKeyId").await;
    let Located { store, path } = s3(&address).locate("s3://b/sales/x").unwrap();
    for error in [
        ours(store.get(&path).await),
        ours(store.head(&path).await),
        ours(store.list(Some(&path)).try_next().await),
    ] {
        assert_eq!(error.kind(), ErrorKind::PermissionDenied);
        assert_eq!(
            error.to_string(),
            "storage \"lake\" was denied access to object \"s3://b/sales/x\"\n\
             DETAIL: The store answered InvalidAccessKeyId (HTTP 403).\n\
             HINT: Check the storage's access_key_id."
        );
    }
}

#[tokio::test]
async fn each_answer_of_the_store_has_its_kind() {
    for (status, code, kind, expected) in [
        (403, "SignatureDoesNotMatch", ErrorKind::PermissionDenied, "secret_access_key"),
        (400, "ExpiredToken", ErrorKind::PermissionDenied, "session_token"),
        (404, "NoSuchKey", ErrorKind::NotFound, "object \"s3://b/sales/a%3Ab\""),
        (404, "NoSuchBucket", ErrorKind::NotFound, "bucket \"b\""),
        (301, "PermanentRedirect", ErrorKind::Invalid, "region"),
        (503, "SlowDown", ErrorKind::Unavailable, "SlowDown"),
    ] {
        let (address, mut requests) = stand_in(status, code).await;
        let Located { store, path } = s3(&address).locate("s3://b/sales/a%3Ab").unwrap();
        let error = ours(store.get(&path).await);
        assert!(error.kind() == kind && error.to_string().contains(expected), "{code}: {error:?}");
        assert_eq!(requests.try_recv().unwrap(), "GET /b/sales/a%253Ab HTTP/1.1");
    }
}

#[tokio::test]
async fn a_closed_port_is_unavailable_within_seconds() {
    // Bound but not listening, so that nothing else can take the port meanwhile.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    let Located { store, path } = s3(&address).locate("s3://b/sales/x").unwrap();
    let start = Instant::now();
    let error = ours(store.get(&path).await);
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert_eq!(error.message(), format!("could not reach storage \"lake\" at http://{address}"));
    assert!(start.elapsed() < Duration::from_secs(10));
}

#[test]
fn a_local_storage_lies_under_an_allowed_path_and_outside_the_data_directory() {
    let disk = Disk::new();
    let lake = disk.at("open/lake");
    for url in [lake.clone(), format!("file://{lake}/"), format!("file:{lake}"), format!("local://{lake}")] {
        assert_eq!(disk.open(&url).unwrap().root().unwrap(), format!("file://{lake}"));
    }
    symlink(disk.top.path(), disk.at("open/up")).unwrap();
    for path in ["", "open-too", "open/..", "open/up", "open/lake/data", "open/lake/data/new"] {
        assert_eq!(disk.open(&disk.at(path)).unwrap_err().kind(), ErrorKind::PermissionDenied, "{path}");
    }
    assert_eq!(disk.open("s3://b/x").unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn a_relative_path_starts_at_the_working_directory() {
    let policy = Policy { allowed_paths: vec![".".into()], ..Policy::default() };
    let storage = open("local", &[("url", "new/lake")], &policy).unwrap();
    let expected = format!("file://{}/new/lake", std::env::current_dir().unwrap().display());
    assert_eq!(storage.root(), Some(expected.as_str()));
    assert!(storage.locate("new/lake/x").is_ok() && storage.locate("x").is_err());
}

#[tokio::test]
async fn no_link_leads_out_of_a_local_storage() {
    let disk = Disk::new();
    let storage = disk.open(&disk.at("open/lake")).unwrap();
    let located_before_the_link = storage.locate(&disk.at("open/lake/links/out")).unwrap();
    fs::create_dir(disk.at("open/lake/links")).unwrap();
    symlink(disk.at("secret"), disk.at("open/lake/links/out")).unwrap();
    symlink(disk.at("open/lake/data"), disk.at("open/lake/in")).unwrap();
    symlink(disk.at("not-yet"), disk.at("open/lake/broken")).unwrap();
    for path in
        ["links/out", "in/skein.db", "in/new", "data/skein.db", "broken/x", "../lake-old/x", "../../secret"]
    {
        let error = storage.locate(&disk.at(&format!("open/lake/{path}"))).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::PermissionDenied, "{path}");
    }

    let Located { store, path } = located_before_the_link;
    let folder = path.parent();
    for error in [
        ours(store.get(&path).await),
        ours(store.list(folder.as_ref()).try_next().await),
        ours(store.list_with_delimiter(folder.as_ref()).await),
    ] {
        assert_eq!(error.kind(), ErrorKind::PermissionDenied);
    }
}

#[tokio::test]
async fn a_local_file_is_written_read_listed_and_deleted() {
    let disk = Disk::new();
    let storage = disk.open(&disk.at("open/new/lake")).unwrap();
    let location = format!("{}/at=10%3A00/a b", storage.root().unwrap());
    let Located { store, path } = storage.locate(&location).unwrap();

    let mut upload = store.put_multipart(&path).await.unwrap();
    upload.put_part("rows".into()).await.unwrap();
    upload.complete().await.unwrap();
    assert_eq!(fs::read(disk.at("open/new/lake/at=10%3A00/a b")).unwrap(), b"rows");
    assert_eq!(store.list(path.parent().as_ref()).try_next().await.unwrap().unwrap().location, path);

    let again = store.put_opts(&path, "x".into(), PutMode::Create.into()).await;
    assert!(matches!(again, Err(object_store::Error::AlreadyExists { .. })));
    store.delete(&path).await.unwrap();
    let missing = store.get(&path).await;
    assert!(matches!(missing, Err(object_store::Error::NotFound { .. })));
    assert_eq!(ours(missing).message(), format!("file {location:?} of storage \"lake\" does not exist"));
}

#[tokio::test]
async fn a_private_folder_can_be_moved() {
    let top = TempDir::new().unwrap();
    let (before, after) = (top.path().join("before"), top.path().join("after"));
    let Located { store, path } = private_folder("tables", &before).unwrap().locate("7/a").unwrap();
    store.put(&path, "rows".into()).await.unwrap();
    fs::rename(before, &after).unwrap();

    let storage = private_folder("tables", &after).unwrap();
    let Located { store, path } = storage.locate("7/a").unwrap();
    assert_eq!(store.get(&path).await.unwrap().bytes().await.unwrap(), "rows");
    assert_eq!(storage.locate("../a").unwrap_err().kind(), ErrorKind::PermissionDenied);
}
