//! Messages on a socket.
//!
//! pgwire defines them, and the framing is ours. Its decoders trust a body to be as long as its fields say,
//! mend bad UTF-8 without a word, and take a gigabyte from a client that has yet to log in.

use std::time::Duration;

use bytes::{Buf, BytesMut};
use pgwire::messages::{DecodeContext, Message, PgWireFrontendMessage};
use skein_api::Error;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::failure::{Answer, Failure};

const MAX_BYTES_BEFORE_LOGIN: usize = 10_000;
const MAX_BYTES: usize = 64 << 20;
const BUFFER_BYTES: usize = 64 << 10;
const FAREWELL_TIME: Duration = Duration::from_millis(500);

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

/// Dropping one of its futures loses no byte.
pub(super) struct Wire {
    stream: Box<dyn Stream>,
    received: BytesMut,
    unsent: BytesMut,
    max_bytes: usize,
}

/// A whole message: its tag, its length and its body.
pub(super) struct Frame(BytesMut);

impl Wire {
    pub(super) fn new(stream: impl Stream + 'static) -> Self {
        let (received, unsent) = Default::default();
        Self { stream: Box::new(stream), received, unsent, max_bytes: MAX_BYTES_BEFORE_LOGIN }
    }

    /// For TLS to take over. `None` if the client has sent more, which nothing would have protected.
    pub(super) fn into_stream(self) -> Option<Box<dyn Stream>> {
        self.received.is_empty().then_some(self.stream)
    }

    pub(super) fn allow_long_messages(&mut self) {
        self.max_bytes = MAX_BYTES;
    }

    /// One of the messages that can open a connection, which have a length and no tag.
    pub(super) async fn receive_first(&mut self) -> Answer<BytesMut> {
        self.take(0).await
    }

    pub(super) async fn receive(&mut self) -> Answer<Frame> {
        self.take(1).await.map(Frame)
    }

    pub(super) fn has_received_more(&self) -> bool {
        !self.received.is_empty()
    }

    /// Ready when the client hangs up, unless that lies behind a long queue of messages.
    pub(super) async fn hung_up(&mut self) -> Failure {
        while self.received.len() < BUFFER_BYTES {
            if let Err(gone) = self.fill().await {
                return gone;
            }
        }
        std::future::pending().await
    }

    /// It leaves at the next flush.
    pub(super) fn send(&mut self, message: &impl Message) -> Answer<()> {
        let start = self.unsent.len();
        message.encode(&mut self.unsent).map_err(|error| {
            self.unsent.truncate(start);
            Error::limit_exceeded("the reply is too large for PostgreSQL's protocol")
                .with_detail(error)
                .into()
        })
    }

    pub(super) async fn flush(&mut self) -> Answer<()> {
        let was_large = self.unsent.len() > 2 * BUFFER_BYTES;
        self.stream.write_all_buf(&mut self.unsent).await.map_err(|_| Failure::gone())?;
        if was_large {
            self.unsent = BytesMut::new();
        }
        self.stream.flush().await.map_err(|_| Failure::gone())
    }

    pub(super) async fn flush_if_full(&mut self) -> Answer<()> {
        if self.unsent.len() < BUFFER_BYTES { Ok(()) } else { self.flush().await }
    }

    pub(super) async fn close(mut self, reason: Option<Failure>) {
        let farewell = async {
            reason.map(|reason| self.send(&reason.fatal().response())).transpose().ok()?;
            self.flush().await.ok()?;
            self.stream.shutdown().await.ok()?;
            // Closing with bytes unread resets the connection, and the client would lose the reason.
            tokio::io::copy(&mut self.stream, &mut tokio::io::sink()).await.ok()
        };
        _ = tokio::time::timeout(FAREWELL_TIME, farewell).await;
    }

    async fn take(&mut self, tag_bytes: usize) -> Answer<BytesMut> {
        while self.received.len() < tag_bytes + 4 {
            self.fill().await?;
        }
        let length = (&self.received[tag_bytes..]).get_u32() as usize;
        if length < 4 {
            return Err(Failure::violation("a message has no length"));
        }
        if length > self.max_bytes {
            let error = Error::limit_exceeded("the message is too long")
                .with_detail(format_args!("The limit is {} bytes.", self.max_bytes));
            return Err(Failure::from(error).fatal());
        }
        while self.received.len() < tag_bytes + length {
            self.fill().await?;
        }
        let message = self.received.split_to(tag_bytes + length);
        if length > BUFFER_BYTES {
            self.received = BytesMut::from(&self.received[..]);
        }
        Ok(message)
    }

    async fn fill(&mut self) -> Answer<()> {
        self.received.reserve(BUFFER_BYTES / 8);
        match self.stream.read_buf(&mut self.received).await {
            Ok(1..) => Ok(()),
            _ => Err(Failure::gone()),
        }
    }
}

impl Frame {
    pub(super) fn tag(&self) -> u8 {
        self.0[0]
    }

    pub(super) fn body(&self) -> Fields<'_> {
        Fields(&self.0[5..])
    }

    pub(super) fn decode(mut self) -> Answer<PgWireFrontendMessage> {
        self.check_layout()?;
        let mut context = DecodeContext::default();
        (context.awaiting_frontend_ssl, context.awaiting_frontend_startup) = (false, false);
        PgWireFrontendMessage::decode(&mut self.0, &context)
            .map_err(|error| Failure::violation(error.to_string()))?
            .ok_or_else(malformed)
    }

    fn check_layout(&self) -> Answer<()> {
        let mut body = self.body();
        match self.tag() {
            b'Q' | b'f' => _ = body.text()?,
            b'P' => _ = (body.text()?, body.text()?, body.list(4)?),
            b'B' => {
                _ = (body.text()?, body.text()?, body.list(2)?);
                for _ in 0..u16::from_be_bytes(body.number()?) {
                    body.value()?;
                }
                body.list(2)?;
            }
            b'C' | b'D' => _ = (body.bytes(1)?, body.text()?),
            b'E' => _ = (body.text()?, body.bytes(4)?),
            b'F' => return Err(Error::unsupported("function calls by oid are not supported").into()),
            b'd' => return Ok(()),
            b'c' | b'H' | b'S' | b'X' => {}
            other => return Err(Failure::violation(format!("unexpected message {:?}", char::from(other)))),
        }
        body.end()
    }
}

/// What is left of a body, or of a binary value.
pub(super) struct Fields<'a>(pub(super) &'a [u8]);

impl<'a> Fields<'a> {
    pub(super) fn bytes(&mut self, count: usize) -> Answer<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(malformed)
    }

    pub(super) fn number<const N: usize>(&mut self) -> Answer<[u8; N]> {
        self.bytes(N)?.try_into().map_err(|_| malformed())
    }

    pub(super) fn text(&mut self) -> Answer<&'a str> {
        let length = self.0.iter().position(|byte| *byte == 0).ok_or_else(malformed)?;
        utf8(&self.bytes(length + 1)?[..length])
    }

    /// It follows its length, which is negative for NULL.
    pub(super) fn value(&mut self) -> Answer<Option<&'a [u8]>> {
        usize::try_from(i32::from_be_bytes(self.number()?)).ok().map(|length| self.bytes(length)).transpose()
    }

    pub(super) fn end(self) -> Answer<()> {
        if self.0.is_empty() { Ok(()) } else { Err(malformed()) }
    }

    fn list(&mut self, item_bytes: usize) -> Answer<&'a [u8]> {
        let count = u16::from_be_bytes(self.number()?);
        self.bytes(usize::from(count) * item_bytes)
    }
}

pub(super) fn utf8(bytes: &[u8]) -> Answer<&str> {
    str::from_utf8(bytes).map_err(|_| {
        let error =
            Error::invalid("the text is not valid UTF-8").with_hint("Convert it to UTF-8 before sending it.");
        Failure::new("22021", error)
    })
}

/// A NUL would end the text early, and put the rest of its message out of step.
pub(super) fn without_nul(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// The frame was whole, so the connection can go on.
fn malformed() -> Failure {
    Failure::new("08P01", Error::invalid("invalid message format"))
}
