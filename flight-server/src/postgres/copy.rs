//! `COPY ... FROM STDIN` and `TO STDOUT`. The engine reads and writes the text, and this carries it.

use std::convert::Infallible;

use arrow::array::AsArray;
use bytes::{Bytes, BytesMut};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use pgwire::messages::PgWireFrontendMessage as Request;
use pgwire::messages::copy::{CopyData, CopyDone, CopyInResponse, CopyOutResponse};
use skein_api::Error;
use skein_runtime::{CopyLayout, Parsed, Rows, Session};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::connection::Connection;
use super::failure::{Answer, Failure};
use super::results::column_count;
use super::wire::Wire;

/// Drivers send a message for each row, and the engine wants larger pieces.
const PIECE_BYTES: usize = 64 << 10;
/// psql before 18 passes on the line that ends the data in a script.
const END_MARKERS: [&[u8]; 2] = [b"\\.\n", b"\\.\r\n"];
/// Enough for a marker, and the line break before it.
const HELD_BACK: usize = 5;

impl Connection<'_> {
    /// The client is asked for its data only once the engine wants it.
    pub(super) async fn copy_in(
        &mut self,
        session: &Session,
        statement: &Parsed,
        stop: &CancellationToken,
    ) -> Answer<u64> {
        let ((want, wanted), (sender, receiver)) = (oneshot::channel(), mpsc::channel(1));
        let pieces = stream::try_unfold(receiver, async |mut receiver: mpsc::Receiver<Option<Bytes>>| {
            let piece = receiver.recv().await.ok_or_else(|| Error::cancelled("the upload was cut short"))?;
            Ok(piece.map(|piece| (piece, receiver)))
        });
        let data = move |columns| {
            let when_wanted = async move {
                _ = want.send(columns);
                pieces
            };
            when_wanted.flatten_stream().boxed()
        };
        let feed = async {
            if let Ok(columns) = wanted.await {
                feed(self.wire, column_count(columns)?, &sender).await?;
            }
            Err::<Infallible, _>(self.wire.hung_up().await)
        };
        tokio::select! {
            biased;
            never = self.key.relay(stop) => match never {},
            loaded = session.copy_in_parsed(statement, data) => Ok(loaded?),
            Err(failure) = feed => Err(failure),
        }
    }

    pub(super) async fn copy_out(&mut self, mut lines: Rows, stop: &CancellationToken) -> Answer<u64> {
        let unexpected = || Error::internal("COPY gave something other than lines");
        let layout = CopyLayout::of(&lines.schema).ok_or_else(unexpected)?;
        self.wire.send(&CopyOutResponse::new(0, column_count(layout.columns)?, vec![0; layout.columns]))?;
        let mut sent: u64 = 0;
        while let Some(batch) = self.attend(lines.batches.try_next(), stop).await? {
            for line in batch.column(0).as_string_opt::<i32>().ok_or_else(unexpected)?.iter().flatten() {
                self.wire.send(&CopyData::new(Bytes::copy_from_slice(line.as_bytes())))?;
                self.wire.flush_if_full().await?;
                sent += 1;
            }
        }
        self.wire.send(&CopyDone::new())?;
        Ok(sent.saturating_sub(layout.has_header.into()))
    }
}

/// `None` tells the engine that it has everything. If it stops listening, it has an error to tell.
async fn feed(wire: &mut Wire, columns: i16, engine: &mpsc::Sender<Option<Bytes>>) -> Answer<()> {
    wire.send(&CopyInResponse::new(0, columns, vec![0; columns as usize]))?;
    wire.flush().await?;
    let mut gathered = BytesMut::new();
    loop {
        match wire.receive().await?.decode()? {
            Request::CopyData(piece) => gathered.extend_from_slice(&piece.data),
            Request::CopyDone(_) => break,
            Request::CopyFail(reason) => {
                return Err(Error::cancelled("the client gave up the COPY")
                    .with_detail(reason.message)
                    .into());
            }
            // A driver may send these before it knows that the statement is a COPY.
            Request::Flush(_) | Request::Sync(_) => {}
            _ => return Err(Failure::violation("unexpected message in the middle of a COPY")),
        }
        if gathered.len() > HELD_BACK && (gathered.len() >= PIECE_BYTES || !wire.has_received_more()) {
            _ = engine.send(Some(gathered.split_to(gathered.len() - HELD_BACK).freeze())).await;
        }
    }
    let unmarked = END_MARKERS.iter().filter_map(|marker| gathered.strip_suffix(*marker));
    let end = unmarked.filter(|rest| rest.last().is_none_or(|last| *last == b'\n')).map(<[u8]>::len).next();
    gathered.truncate(end.unwrap_or(gathered.len()));
    _ = engine.send(Some(gathered.freeze())).await;
    _ = engine.send(None).await;
    Ok(())
}
