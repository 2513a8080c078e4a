//! The line that shows a long statement to be alive. It is drawn only on a terminal.

use std::fs::File;
use std::io::stdout;
use std::os::fd::AsFd;
use std::pin::pin;
use std::time::Duration;

use console::Term;
use indicatif::HumanCount;
use tokio::time::{Instant, sleep_until};

/// How long nothing must have been printed before the line appears.
const SILENCE: Duration = Duration::from_millis(500);
const FRAME: Duration = Duration::from_millis(100);
const SPINNER: [char; 8] = ['⠁', '⠂', '⠄', '⡀', '⢀', '⠠', '⠐', '⠈'];
const ERASE_LINE: &str = "\r\x1b[2K";

pub(in crate::shell) struct Progress {
    /// Since the line was last cleared.
    frames: usize,
    started: Instant,
    next_frame: Instant,
    rows: u64,
    /// What goes to a pipe may well come out on the same terminal.
    may_share_the_screen: bool,
}

impl Progress {
    pub(super) fn new() -> Self {
        let target = stdout().as_fd().try_clone_to_owned().and_then(|output| File::from(output).metadata());
        let may_share_the_screen = !target.is_ok_and(|target| target.is_file());
        let now = Instant::now();
        Self { frames: 0, started: now, next_frame: now + SILENCE, rows: 0, may_share_the_screen }
    }

    pub(in crate::shell) fn restart(&mut self) {
        self.clear();
        (self.started, self.rows) = (Instant::now(), 0);
    }

    /// Keeps the line moving until `work` is done.
    pub(in crate::shell) async fn during<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            tokio::select! {
                biased;
                () = sleep_until(self.next_frame) => self.draw(),
                outcome = &mut work => return outcome,
            }
        }
    }

    pub(super) fn count(&mut self, rows: usize) {
        self.rows += rows as u64;
    }

    /// Call this before writing to standard output.
    pub(super) fn make_way(&mut self) {
        if self.may_share_the_screen {
            self.clear();
        }
    }

    pub(in crate::shell) fn clear(&mut self) {
        if std::mem::take(&mut self.frames) > 0 {
            show("");
        }
        self.next_frame = Instant::now() + SILENCE;
    }

    fn draw(&mut self) {
        let rows = match self.rows {
            0 => String::new(),
            1 => ", 1 row so far".to_owned(),
            rows => format!(", {} rows so far", HumanCount(rows)),
        };
        let (spinner, seconds) = (SPINNER[self.frames % SPINNER.len()], self.started.elapsed().as_secs_f64());
        show(&format!("{spinner} Running for {seconds:.1} s{rows}. Ctrl-C cancels."));
        self.frames += 1;
        self.next_frame = Instant::now() + FRAME;
    }
}

/// indicatif pads its line to the right edge, where an echoed Ctrl-C wraps and strands it. Here the
/// cursor stays clear of the edge, even if the terminal drops part of the write, as it may on Ctrl-C.
fn show(line: &str) {
    const ROOM_FOR_AN_ECHO: usize = 4;
    let terminal = Term::stderr();
    if terminal.is_term() && std::env::var_os("TERM").is_none_or(|kind| kind != "dumb") {
        let width = usize::from(terminal.size().1).saturating_sub(ROOM_FOR_AN_ECHO);
        let line: String = line.chars().take(width).collect();
        let _ = terminal.write_str(&format!("{ERASE_LINE}{line}\r"));
    }
}
