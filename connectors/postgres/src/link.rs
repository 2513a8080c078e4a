//! A connection whose socket cannot outlive it for long.

use std::ops::Deref;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::task::AbortHandle;
use tokio::time::sleep;
use tokio_postgres::Client;

/// For saying goodbye. The driver would first wait for every answer, on a dead link for ever.
const FAREWELL: Duration = Duration::from_secs(1);

pub struct Link {
    client: Client,
    socket: AbortHandle,
    _held: oneshot::Sender<()>,
}

impl Link {
    /// `socket` is the future that serves `client`.
    pub(crate) fn new(client: Client, socket: impl Future + Send + 'static) -> Self {
        let (held, dropped) = oneshot::channel();
        let task = tokio::spawn(async move {
            tokio::select! {
                _ = socket => {}
                () = async { dropped.await.ok(); sleep(FAREWELL).await } => {}
            }
        });
        Self { client, socket: task.abort_handle(), _held: held }
    }

    /// Closes the socket at once.
    pub fn cut(&self) {
        self.socket.abort();
    }
}

impl Deref for Link {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}
