//! A connection that gathers a stream of small frames into fewer writes.
//!
//! Go's gRPC, which ADBC uses, takes HTTP/2 frames of at most 16 KiB, and `h2` writes and flushes each
//! alone. Every write is a system call, and wakes the client. So such frames are held back until the
//! connection's task next tries to read, which it does each time that it runs.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::BytesMut;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_util::io::poll_write_buf;
use tonic::transport::server::{Connected, TcpConnectInfo};

/// A shorter write is a whole reply, and a longer one is not worth copying.
const GATHERED: std::ops::Range<usize> = 16 << 10..32 << 10;
const MOST_HELD: usize = 256 << 10;

pub(crate) struct Socket {
    stream: TcpStream,
    held: BytesMut,
    /// The client is slow to take what is held, and the task will be woken when it has.
    is_blocked: bool,
}

impl Socket {
    pub(crate) fn new(stream: TcpStream) -> Self {
        Self { stream, held: BytesMut::new(), is_blocked: false }
    }

    fn poll_send_held(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.is_blocked = true;
        while !self.held.is_empty() {
            if ready!(poll_write_buf(Pin::new(&mut self.stream), context, &mut self.held))? == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
        }
        (self.held, self.is_blocked) = (BytesMut::new(), false);
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let _ = self.poll_send_held(context)?;
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let length: usize = pieces.iter().map(|piece| piece.len()).sum();
        if length >= GATHERED.end || self.held.len() + length > MOST_HELD {
            ready!(self.poll_send_held(context))?;
        }
        if self.held.is_empty() {
            if !GATHERED.contains(&length) {
                return Pin::new(&mut self.stream).poll_write_vectored(context, pieces);
            }
            self.held.reserve(MOST_HELD);
        }
        pieces.iter().for_each(|piece| self.held.extend_from_slice(piece));
        Poll::Ready(Ok(length))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !self.held.is_empty() && !self.is_blocked {
            context.waker().wake_by_ref();
        }
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send_held(context))?;
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

impl Connected for Socket {
    type ConnectInfo = TcpConnectInfo;

    fn connect_info(&self) -> TcpConnectInfo {
        self.stream.connect_info()
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::task::{Wake, Waker};

    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    #[derive(Default)]
    struct Wakes(AtomicUsize);

    impl Wake for Wakes {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Ordering::SeqCst);
        }
    }

    #[tokio::test]
    async fn a_client_that_stalls_costs_no_work_and_loses_no_byte() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let mut socket = Socket::new(listener.accept().await.unwrap().0);
        let mut sent = Vec::<u8>::new();
        for (byte, length) in (0..=u8::MAX).cycle().zip(GATHERED.cycle()) {
            let frame = vec![byte; length];
            let written = poll_fn(|context| Poll::Ready(Pin::new(&mut socket).poll_write(context, &frame)));
            let Poll::Ready(length) = written.await else { break };
            sent.extend(&frame[..length.unwrap()]);
        }
        assert!(!socket.held.is_empty());

        let wakes = Arc::<Wakes>::default();
        let waker = Waker::from(Arc::clone(&wakes));
        assert!(Pin::new(&mut socket).poll_flush(&mut Context::from_waker(&waker)).is_ready());
        assert_eq!(wakes.0.load(Ordering::SeqCst), 0);

        let mut received = Vec::new();
        tokio::try_join!(socket.shutdown(), client.read_to_end(&mut received)).unwrap();
        assert!(received == sent);
    }
}
