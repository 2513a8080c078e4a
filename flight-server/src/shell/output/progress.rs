//! The line that shows a long statement to be alive. indicatif draws it only on a terminal.

use std::fs::File;
use std::io::{Write, stderr, stdout};
use std::os::fd::AsFd;
use std::pin::pin;
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar};
use tokio::time::{Instant, sleep_until};

/// How long nothing must have been printed before the line appears.
const SILENCE: Duration = Duration::from_millis(500);
const FRAME: Duration = Duration::from_millis(100);

pub(in crate::shell) struct Progress {
    line: Option<ProgressBar>,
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
        Self { line: None, started: now, next_frame: now + SILENCE, rows: 0, may_share_the_screen }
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
        if let Some(line) = self.line.take() {
            line.finish_and_clear();
        }
        self.next_frame = Instant::now() + SILENCE;
    }

    fn draw(&mut self) {
        let rows = match self.rows {
            0 => String::new(),
            1 => ", 1 row so far".to_owned(),
            rows => format!(", {} rows so far", HumanCount(rows)),
        };
        let line = self.line.get_or_insert_with(ProgressBar::new_spinner);
        line.set_message(format!(
            "Running for {:.1} s{rows}. Ctrl-C cancels.",
            self.started.elapsed().as_secs_f64()
        ));
        line.tick();
        if !line.is_hidden() {
            // The cursor is left at the right edge, where an echoed key would wrap and strand the line.
            let _ = write!(stderr(), "\r");
        }
        self.next_frame = Instant::now() + FRAME;
    }
}
