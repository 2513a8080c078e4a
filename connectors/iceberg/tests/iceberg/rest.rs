use std::sync::{Arc, Mutex};

use futures::{StreamExt, stream};
use serde_json::{Value as Json, json};
use skein_api::{Catalog, ErrorKind, TablePath};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket};

use crate::fixture::{Lake, batch, customers, failure, names, new_table, request, scan, table_path};

const CONFIG: &str = "GET /v1/config?warehouse=w";
const TABLE: &str = "/v1/main/namespaces/crm/tables/customers";

/// A REST catalog that gives set replies, by method and target, and 404 to anything else.
struct Scripted {
    catalog: Arc<dyn Catalog>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Scripted {
    async fn new(lake: &Lake, mut replies: Vec<(String, u16, Json)>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let uri = format!("http://{}/", listener.local_addr().unwrap());
        let overrides = json!({ "prefix": "main", "uri": format!("{uri}elsewhere") });
        replies.push((CONFIG.into(), 200, json!({ "defaults": {}, "overrides": overrides })));
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let log = requests.clone();
        tokio::spawn(async move {
            loop {
                let mut socket = BufReader::new(listener.accept().await.unwrap().0);
                let (mut head, mut length) = (String::new(), 0);
                while socket.read_line(&mut head).await.unwrap() > "\r\n".len() {}
                for value in head.lines().filter_map(|line| line.strip_prefix("content-length: ")) {
                    length = value.parse().unwrap();
                }
                socket.read_exact(&mut vec![0; length]).await.unwrap();
                let asked = head.split(" HTTP/").next().unwrap();
                log.lock().unwrap().push(asked.to_owned());
                let reply = replies.iter().find(|(request, ..)| request == asked);
                let (status, body) =
                    reply.map_or((404, String::new()), |(_, status, body)| (*status, body.to_string()));
                let reply = format!(
                    "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                    body.len()
                );
                socket.write_all(reply.as_bytes()).await.unwrap();
            }
        });
        let catalog = lake.reopen(&[("uri", &uri), ("warehouse", "w"), ("writable", "true")]).unwrap();
        Self { catalog, requests }
    }
}

fn get(route: &str, body: Json) -> (String, u16, Json) {
    (format!("GET /v1/main/{route}"), 200, body)
}

fn load(lake: &Lake) -> (String, u16, Json) {
    (format!("GET {TABLE}"), 200, json!({ "metadata": lake.metadata() }))
}

#[tokio::test]
async fn listings_follow_pages_and_levels() {
    let page = |name: &str, token: Json| {
        let table = json!({ "namespace": ["a", "x"], "name": name });
        json!({ "identifiers": [table], "next-page-token": token })
    };
    let replies = vec![
        get("namespaces", json!({ "namespaces": [["b"]], "next-page-token": "2" })),
        get("namespaces?pageToken=2", json!({ "namespaces": [["a"]], "next-page-token": "" })),
        get("namespaces?parent=a", json!({ "namespaces": [["a", "x"]] })),
        get("namespaces?parent=a%1Fx", json!({ "namespaces": null })),
        get("namespaces?parent=b", json!({ "namespaces": [["a"], ["b"]] })),
        get("namespaces/a%1Fx/tables", page("u", json!("n"))),
        get("namespaces/a%1Fx/tables?pageToken=n", page("t", Json::Null)),
        get("namespaces/b/tables", page("t", json!("again"))),
        get("namespaces/b/tables?pageToken=again", page("t", json!("again"))),
    ];
    let Scripted { catalog, .. } = Scripted::new(&Lake::new().await, replies).await;
    assert_eq!(catalog.list_namespaces().await.unwrap(), ["a", "a.x", "b"].map(names));
    assert_eq!(catalog.list_tables(&names("a.x")).await.unwrap(), ["t", "u"]);
    assert_eq!(catalog.list_tables(&names("b")).await.unwrap_err().kind(), ErrorKind::BadData);
    assert_eq!(failure(catalog.list_tables(&names("c")).await), r#"NotFound: namespace "c" does not exist"#);
}

#[tokio::test]
async fn a_table_is_loaded_afresh_and_its_name_is_escaped() {
    let lake = Lake::with_customers(&[]).await;
    lake.insert(&["1|Ann|"]).await.unwrap();
    let Scripted { catalog, requests } = Scripted::new(&lake, vec![load(&lake)]).await;
    for _ in 0..2 {
        let table = catalog.open_table(request(table_path())).await.unwrap();
        assert_eq!(scan(&*catalog, &*table, None).await.unwrap().rows, ["1|Ann|"]);
    }
    let named = |name: &str| request(TablePath { name: name.into(), ..table_path() });
    assert_eq!(
        failure(catalog.open_table(named("customers?/#")).await),
        r#"NotFound: table "crm.customers?/#" does not exist"#
    );
    assert!(failure(catalog.open_table(named("..")).await).starts_with("Invalid"));
    let loaded = format!("GET {TABLE}");
    assert_eq!(*requests.lock().unwrap(), [CONFIG, &loaded, &loaded, &format!("{loaded}%3F%2F%23")]);
}

#[tokio::test]
async fn a_taken_name_is_refused_even_by_a_catalog_that_would_accept_it() {
    let lake = Lake::with_customers(&[]).await;
    let create = ("POST /v1/main/namespaces/crm/tables".to_owned(), 200, json!({}));
    let Scripted { catalog, .. } = Scripted::new(&lake, vec![load(&lake), create]).await;
    let named = |name: &str| new_table(TablePath { name: name.into(), ..table_path() }, customers(), &[]);
    assert_eq!(catalog.create_table(named("leads")).await, Ok(()));
    assert_eq!(catalog.create_table(named("customers")).await.unwrap_err().kind(), ErrorKind::AlreadyExists);
}

#[tokio::test]
async fn a_refusal_has_the_kind_of_its_status_and_quotes_only_the_message() {
    let lake = Lake::new().await;
    for (status, kind) in [
        (401, ErrorKind::PermissionDenied),
        (403, ErrorKind::PermissionDenied),
        (503, ErrorKind::Unavailable),
        (200, ErrorKind::BadData),
    ] {
        let body = json!({ "error": { "message": "Go away" }, "config": { "token": "hunter2" } });
        let Scripted { catalog, .. } =
            Scripted::new(&lake, vec![(format!("GET {TABLE}"), status, body)]).await;
        let error = catalog.open_table(request(table_path())).await.err().unwrap();
        assert_eq!((error.kind(), error.to_string().contains("Go away")), (kind, status != 200));
        assert!(!error.to_string().contains("hunter2"));
    }
}

#[tokio::test]
async fn a_dead_catalog_is_unavailable_and_a_bad_address_is_invalid() {
    let lake = Lake::new().await;
    let not_listening = TcpSocket::new_v4().unwrap();
    not_listening.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = not_listening.local_addr().unwrap();
    let catalog = lake.reopen(&[("uri", &format!("http://{address}"))]).unwrap();
    assert_eq!(
        failure(catalog.list_namespaces().await),
        format!("Unavailable: could not reach the Iceberg catalog at http://{address}")
    );
    for uri in [address.to_string(), format!("http://me:hunter2@{address}")] {
        let error = lake.reopen(&[("uri", &uri)]).err().unwrap();
        assert!(error.kind() == ErrorKind::Invalid && !error.to_string().contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn files_are_kept_exactly_when_a_failed_commit_may_have_been_applied() {
    for (status, message, files) in
        [(502, "it is not known whether the rows were added", 1), (403, "denied access", 0)]
    {
        let lake = Lake::with_customers(&[]).await;
        let commit = format!("POST {TABLE}");
        let Scripted { catalog, requests } =
            Scripted::new(&lake, vec![load(&lake), (commit.clone(), status, json!({}))]).await;
        let table = catalog.open_table(request(table_path())).await.unwrap();
        let rows = stream::iter([Ok(batch(&*table, &["1||"]))]).boxed();
        assert!(failure(table.writer().unwrap().append(rows).await).contains(message));
        assert_eq!(requests.lock().unwrap().iter().filter(|request| **request == commit).count(), 1);
        assert_eq!(
            (lake.files_ending(".parquet").len(), lake.files_ending(".avro").len()),
            (files, 2 * files)
        );
    }
}
