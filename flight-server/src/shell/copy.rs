//! The shell's part in `COPY ... FROM STDIN` and `COPY ... TO STDOUT`.

use std::io::{self, BufRead, IsTerminal, Read, stdin};
use std::os::fd::AsFd;

use bytes::Bytes;
use futures::{StreamExt, stream};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use skein_api::Error;
use skein_dialect::{CopyFrom, CopyTo, Statement, parse};
use skein_runtime::ByteStream;
use tokio::sync::mpsc;

use super::say;

/// On a line of its own, it ends data that is typed or that stands in a script.
pub(super) const END_OF_DATA: &str = "\\.";
const PIECE_SIZE: usize = 1 << 20;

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
    let is_typed = stdin().is_terminal();
    if is_typed {
        say(format_args!("Enter the rows, then {END_OF_DATA} on a line of its own."));
    }
    let (sender, mut receiver) = mpsc::channel(1);
    // Not a blocking task, which would keep the process from ending while it waits.
    std::thread::spawn(move || {
        while (!is_typed || is_typed_before(|| sender.is_closed()))
            && let Some(piece) = next_piece(is_typed).transpose()
        {
            let piece =
                piece.map_err(|error| Error::invalid("could not read standard input").with_detail(error));
            if sender.blocking_send(piece).is_err() {
                break;
            }
        }
    });
    stream::poll_fn(move |context| receiver.poll_recv(context)).boxed()
}

/// Waits for a line, unless the statement ends first: the line after that is the prompt's.
fn is_typed_before(has_ended: impl Fn() -> bool) -> bool {
    const PATIENCE_MILLIS: u8 = 50;
    let terminal = stdin();
    loop {
        let outcome = poll(&mut [PollFd::new(terminal.as_fd(), PollFlags::POLLIN)], PATIENCE_MILLIS);
        if has_ended() || !matches!(outcome, Ok(0) | Err(Errno::EINTR)) {
            return !has_ended();
        }
    }
}

fn next_piece(is_typed: bool) -> io::Result<Option<Bytes>> {
    let mut piece = Vec::new();
    if is_typed {
        stdin().lock().read_until(b'\n', &mut piece)?;
    } else {
        stdin().take(PIECE_SIZE as u64).read_to_end(&mut piece)?;
    }
    let is_end = piece.is_empty() || is_typed && piece.trim_ascii_end() == END_OF_DATA.as_bytes();
    Ok((!is_end).then(|| piece.into()))
}
