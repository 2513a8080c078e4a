//! The deadline that a client sets on a call.

use std::time::Duration;

use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, stream};
use tokio::time::Instant;
use tonic::Status;
use tonic::metadata::MetadataMap;

/// tonic enforces the deadline too, but answers CANCELLED, and only until a reply begins. Ours
/// falls a moment sooner.
const HEAD_START: Duration = Duration::from_millis(2);

#[derive(Clone, Copy)]
pub(super) struct Deadline(Option<Instant>);

impl Deadline {
    pub(super) fn of(headers: &MetadataMap) -> Self {
        let timeout = headers.get("grpc-timeout").and_then(|value| timeout(value.to_str().ok()?));
        Self(timeout.and_then(|timeout| Instant::now().checked_add(timeout.saturating_sub(HEAD_START))))
    }

    /// Drops the work if the deadline passes first.
    pub(super) async fn bound<T>(self, work: impl Future<Output = Result<T, Status>>) -> Result<T, Status> {
        let Some(deadline) = self.0 else { return work.await };
        tokio::time::timeout_at(deadline, work).await.unwrap_or_else(|_| Err(exceeded()))
    }

    pub(super) fn bound_stream<T: Send + 'static>(
        self,
        mut items: BoxStream<'static, Result<T, Status>>,
    ) -> BoxStream<'static, Result<T, Status>> {
        let Some(deadline) = self.0 else { return items };
        let mut passed = tokio::time::sleep_until(deadline).boxed();
        let next = move |context: &mut std::task::Context<'_>| match passed.poll_unpin(context) {
            std::task::Poll::Ready(()) => Some(Err(exceeded())).into(),
            std::task::Poll::Pending => items.poll_next_unpin(context),
        };
        stream::poll_fn(next).boxed()
    }
}

/// A number, then one letter for its unit.
fn timeout(text: &str) -> Option<Duration> {
    let (number, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(number.parse().ok()?)
}

fn exceeded() -> Status {
    Status::deadline_exceeded("the call's deadline passed, so it was stopped")
}
