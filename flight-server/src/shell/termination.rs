//! Leaving tidily when a signal says to. A task does it, since the main thread may be at the prompt.

use std::io::{IsTerminal, Write, stderr, stdin};
use std::sync::Arc;

use nix::sys::termios::{SetArg, tcgetattr, tcsetattr};
use skein_api::{Error, Result};
use tokio::signal::unix::{SignalKind, signal};

use super::Backend;

const BRACKETED_PASTE_OFF: &str = "\x1b[?2004l";

/// SIGHUP is left as it is, so that `nohup` works.
pub(super) fn watch_script(backend: &Arc<Backend>) -> Result<()> {
    watch(SignalKind::terminate(), backend, || {})
}

/// Also takes the terminal out of the modes that the prompt puts it in.
pub(super) fn watch_prompt(backend: &Arc<Backend>) -> Result<()> {
    for kind in [SignalKind::terminate(), SignalKind::hangup()] {
        let modes = tcgetattr(stdin());
        watch(kind, backend, move || {
            let _ = modes.and_then(|modes| tcsetattr(stdin(), SetArg::TCSANOW, &modes));
            if stderr().is_terminal() {
                let _ = writeln!(stderr(), "{BRACKETED_PASTE_OFF}");
            }
        })?;
    }
    Ok(())
}

fn watch(kind: SignalKind, backend: &Arc<Backend>, last: impl FnOnce() + Send + 'static) -> Result<()> {
    let mut signals =
        signal(kind).map_err(|error| Error::internal("could not listen for signals").with_detail(error))?;
    let backend = Arc::clone(backend);
    tokio::spawn(async move {
        if signals.recv().await.is_some() {
            backend.close().await;
            last();
            std::process::exit(128 + kind.as_raw_value());
        }
    });
    Ok(())
}
