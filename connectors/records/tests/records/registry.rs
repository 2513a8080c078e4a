//! The registry client against a scripted HTTP server on loopback.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use skein_error::ErrorKind;
use skein_records::{BasicLogin, EndpointConfig, Registry, SchemaKind};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket};

struct Server {
    url: String,
    /// The head of each request.
    requests: Arc<Mutex<Vec<String>>>,
}

/// Answers each path with a status and a body, until the test's runtime ends.
async fn serve(answer: impl Fn(&str) -> (u16, Value) + Send + 'static) -> Server {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server =
        Server { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
    let requests = server.requests.clone();
    tokio::spawn(async move {
        loop {
            let mut stream = BufReader::new(listener.accept().await.unwrap().0);
            let mut head = String::new();
            while stream.read_line(&mut head).await.unwrap() > "\r\n".len() {}
            let (status, body) = answer(head.split(' ').nth(1).unwrap());
            requests.lock().push(head);
            let response =
                format!("HTTP/1.1 {status} X\r\nconnection: close\r\nlocation: /moved\r\n\r\n{body}");
            // The client hangs up on an answer that is too long.
            stream.write_all(response.as_bytes()).await.ok();
        }
    });
    server
}

fn config(url: &str) -> EndpointConfig {
    let login = BasicLogin { user: "ann".into(), password: "hunter2".into() };
    EndpointConfig {
        url: url.into(),
        is_loopback: true,
        login: Some(login),
        ca_pem: None,
        timeout: Duration::from_secs(30),
        on_retry: || {},
    }
}

fn client(url: &str) -> Registry {
    Registry::new(config(url)).unwrap()
}

fn referring_to(text: &str, subjects: &[&str]) -> (u16, Value) {
    let links: Vec<_> =
        subjects.iter().map(|name| json!({"name": name, "subject": name, "version": 1})).collect();
    (200, json!({"id": 1, "schema": text, "references": links}))
}

#[tokio::test]
async fn the_latest_version_is_asked_for_by_encoded_name_with_the_login() {
    let server = serve(|_| (200, json!({"id": 7, "schema": "message M {}", "schemaType": "PROTOBUF"}))).await;
    let registry = client(&format!("{}/base/", server.url));
    let schema = registry.latest("a/b c?é-value").await.unwrap();
    assert_eq!((schema.id, schema.kind, schema.text.as_str()), (7, SchemaKind::Protobuf, "message M {}"));
    assert_eq!(registry.latest("..").await.unwrap_err().kind(), ErrorKind::Invalid);

    let request = server.requests.lock().concat();
    assert!(request.starts_with("GET /base/subjects/a%2Fb%20c%3F%C3%A9-value/versions/latest "), "{request}");
    assert!(request.contains("authorization: Basic YW5uOmh1bnRlcjI="), "{request}");
}

#[tokio::test]
async fn versions_come_oldest_first_without_any_deleted_meanwhile() {
    let server = serve(|path| match path.strip_prefix("/subjects/s/versions") {
        Some("") => (200, json!([10, 2, 3])),
        Some("/3") | None => (404, json!({"error_code": 40402})),
        Some(number) => (200, json!({"id": number[1..].parse::<u32>().unwrap(), "schema": ""})),
    })
    .await;
    let registry = client(&server.url);
    let ids: Vec<_> = registry.versions("s").await.unwrap().iter().map(|version| version.id).collect();
    assert_eq!(ids, [2, 10]);
    assert_eq!(registry.versions("other").await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn a_schema_is_fetched_by_id_once() {
    let server = serve(|path| (200, json!({"schema": path}))).await;
    let registry = client(&server.url);
    for _ in 0..2 {
        let schema = registry.by_id(41).await.unwrap();
        assert_eq!((schema.id, schema.kind, schema.text.as_str()), (41, SchemaKind::Avro, "/schemas/ids/41"));
    }
    assert_eq!(server.requests.lock().len(), 1);
}

#[tokio::test]
async fn references_come_once_each_after_what_they_need_despite_a_cycle() {
    let server = serve(|path| match path.split('/').nth(2).unwrap() {
        "ids" => referring_to("root", &["a", "b", "c"]),
        "c" => referring_to("C", &["a"]),
        other => referring_to(&other.to_uppercase(), &["c"]),
    })
    .await;
    let schema = client(&server.url).by_id(1).await.unwrap();
    let references: Vec<_> =
        schema.references.iter().map(|each| (each.name.as_str(), each.text.as_str())).collect();
    assert_eq!(references, [("c", "C"), ("a", "A"), ("b", "B")]);
}

#[tokio::test]
async fn endless_references_and_huge_answers_are_cut_off() {
    let endless = serve(|path| referring_to("", &[&format!("{}x", path.split('/').nth(2).unwrap())])).await;
    let huge = serve(|_| (200, json!({"schema": "x".repeat(9 << 20)}))).await;
    for server in [endless, huge] {
        assert_eq!(client(&server.url).by_id(1).await.unwrap_err().kind(), ErrorKind::LimitExceeded);
    }
}

#[tokio::test]
async fn only_the_registrys_own_word_means_not_found() {
    for (status, body, kind) in [
        (404, json!({"error_code": 40403}), ErrorKind::NotFound),
        (404, json!({"error_code": 404}), ErrorKind::Unavailable),
        (404, json!("no such route"), ErrorKind::Unavailable),
        (200, json!("welcome"), ErrorKind::Unavailable),
        (302, Value::Null, ErrorKind::Unavailable),
        (429, Value::Null, ErrorKind::Unavailable),
        (503, Value::Null, ErrorKind::Unavailable),
        (401, Value::Null, ErrorKind::PermissionDenied),
        (403, Value::Null, ErrorKind::PermissionDenied),
    ] {
        let server = serve(move |_| (status, body.clone())).await;
        let registry = client(&server.url);
        for error in [registry.by_id(1).await.unwrap_err(), registry.latest("s").await.unwrap_err()] {
            assert_eq!(error.kind(), kind, "{status}");
            assert_eq!(error.message().contains(&server.url), kind != ErrorKind::NotFound, "{error}");
        }
        let attempts = if matches!(status, 429 | 503) { 4 } else { 1 };
        assert_eq!(server.requests.lock().len(), 2 * attempts, "{status}");
        assert_eq!(registry.versions("s").await.unwrap_err().kind(), kind, "{status}");
        assert_eq!(registry.ping().await.is_ok(), kind == ErrorKind::NotFound, "{status}");
    }
}

#[tokio::test]
async fn a_missing_reference_is_not_a_missing_schema() {
    let server = serve(|path| match path {
        "/schemas/ids/1" => referring_to("root", &["gone"]),
        _ => (404, json!({"error_code": 40401})),
    })
    .await;
    let error = client(&server.url).by_id(1).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::BadData);
    assert!(error.message().contains(r#"version 1 of subject "gone""#), "{error}");
}

#[tokio::test]
async fn a_dead_or_silent_registry_is_unavailable() {
    let dead = TcpSocket::new_v4().unwrap();
    dead.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    for (address, timeout, cause) in
        [(dead.local_addr(), 30_000, "refused"), (silent.local_addr(), 50, "did not answer within 50ms")]
    {
        let url = format!("http://{}", address.unwrap());
        let registry =
            Registry::new(EndpointConfig { timeout: Duration::from_millis(timeout), ..config(&url) });
        let error = registry.unwrap().by_id(1).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unavailable);
        assert_eq!(error.message(), format!("schema registry at {url} is unavailable"));
        assert!(error.detail().unwrap().contains(cause), "{error}");
    }
}

#[test]
fn a_bad_configuration_is_refused_without_quoting_a_password() {
    let bad_authority = EndpointConfig { ca_pem: Some("not PEM".into()), ..config("http://127.0.0.1") };
    assert!(!format!("{bad_authority:?}").contains("hunter2"));
    for config in [config("ann:hunter2@127.0.0.1"), config("http://ann:hunter2@127.0.0.1"), bad_authority] {
        let error = Registry::new(config).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert!(!error.to_string().contains("hunter2"));
    }
}
