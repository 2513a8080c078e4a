//! The shell's part in `COPY ... FROM STDIN` and `COPY ... TO STDOUT`.

use std::io::{self, BufRead, IsTerminal, Read, stdin};
use std::time::Duration;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use skein_api::Error;
use skein_dialect::{CopyFrom, CopyTo, Statement, parse};
use skein_runtime::ByteStream;
use tokio::sync::mpsc;

use super::say;

/// On a line of its own, it ends data that is typed or that stands in a script.
pub(super) const END_OF_DATA: &str = "\\.";
const PIECE_SIZE: usize = 1 << 20;

type Pieces = BoxStream<'static, io::Result<Bytes>>;

pub(super) fn reads_stdin(sql: &str) -> bool {
    matches!(parse_if_it_has("stdin", sql), Some(Statement::CopyFrom(CopyFrom { path: None, .. })))
}

pub(super) fn writes_stdout(sql: &str) -> bool {
    matches!(parse_if_it_has("stdout", sql), Some(Statement::CopyTo(CopyTo { path: None, .. })))
}

fn parse_if_it_has(word: &str, sql: &str) -> Option<Statement> {
    sql.to_ascii_lowercase().contains(word).then(|| parse(sql).ok()?.pop())?
}

pub(super) fn from_script(data: &str) -> ByteStream {
    let pieces: Vec<_> = data.as_bytes().chunks(PIECE_SIZE).map(Bytes::copy_from_slice).collect();
    stream::iter(pieces).map(Ok).boxed()
}

pub(super) fn from_stdin() -> ByteStream {
    let pieces = if stdin().is_terminal() { typed_lines() } else { piped_pieces() };
    pieces.map_err(|error| Error::invalid("could not read standard input").with_detail(error)).boxed()
}

fn piped_pieces() -> Pieces {
    let (sender, mut receiver) = mpsc::channel(1);
    // Not a blocking task, which would keep the process from ending while it waits.
    std::thread::spawn(move || {
        loop {
            let mut piece = Vec::new();
            let outcome = stdin().take(PIECE_SIZE as u64).read_to_end(&mut piece);
            if matches!(outcome, Ok(0)) || sender.blocking_send(outcome.map(|_| piece.into())).is_err() {
                break;
            }
        }
    });
    stream::poll_fn(move |context| receiver.poll_recv(context)).boxed()
}

/// No read may wait, even for a line known to be there: Ctrl-C discards that line, and the read
/// would then take what is typed at the next prompt.
fn typed_lines() -> Pieces {
    const PAUSE: Duration = Duration::from_millis(20);
    say(format_args!("Enter the rows, then {END_OF_DATA} on a line of its own."));
    let lines = stream::try_unfold(Vec::new(), |mut line| async move {
        while let Err(error) = without_waiting(|| stdin().lock().read_until(b'\n', &mut line)) {
            if error.kind() != io::ErrorKind::WouldBlock {
                return Err(error);
            }
            tokio::time::sleep(PAUSE).await;
        }
        let is_end = line.is_empty() || line.trim_ascii_end() == END_OF_DATA.as_bytes();
        Ok((!is_end).then(|| (line.into(), Vec::new())))
    });
    lines.boxed()
}

fn without_waiting(read: impl FnOnce() -> io::Result<usize>) -> io::Result<usize> {
    let flags = OFlag::from_bits_retain(fcntl(stdin(), FcntlArg::F_GETFL)?);
    fcntl(stdin(), FcntlArg::F_SETFL(flags | OFlag::O_NONBLOCK))?;
    let outcome = read();
    fcntl(stdin(), FcntlArg::F_SETFL(flags))?;
    outcome
}
