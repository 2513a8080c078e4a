//! A double of the Schema Registry, with two versions of the subject `orders-value`.

use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

const FIRST: &str = r#"{"type": "record", "name": "order", "fields": [{"name": "id", "type": "int"}]}"#;
const SECOND: &str = r#"{"type": "record", "name": "order", "fields": [
    {"name": "id", "type": "long"}, {"name": "note", "type": "string", "default": "none"}]}"#;

pub(crate) struct RegistryDouble {
    pub(crate) url: String,
    server: JoinHandle<()>,
}

impl RegistryDouble {
    pub(crate) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = tokio::spawn(async move {
            loop {
                answer(listener.accept().await.unwrap().0).await;
            }
        });
        Self { url, server }
    }

    pub(crate) async fn stop(self) {
        self.server.abort();
        self.server.await.unwrap_err();
    }
}

async fn answer(mut socket: TcpStream) {
    let mut lines = BufReader::new(&mut socket).lines();
    let request = lines.next_line().await.unwrap().unwrap();
    while lines.next_line().await.unwrap().is_some_and(|header| !header.is_empty()) {}
    let (status, body) = match request.split(' ').nth(1).unwrap() {
        "/subjects/orders-value/versions/latest" => (200, json!({"id": 2, "version": 2, "schema": SECOND})),
        "/schemas/ids/1" => (200, json!({"schema": FIRST})),
        path if path.starts_with("/subjects") => {
            (404, json!({"error_code": 40401, "message": "Subject not found"}))
        }
        _ => (404, json!({"error_code": 40403, "message": "Schema not found"})),
    };
    let body = body.to_string();
    let response =
        format!("HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    socket.write_all(response.as_bytes()).await.unwrap();
}
