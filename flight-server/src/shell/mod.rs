//! Running statements for a person or a script, and printing what comes back.
//!
//! ```text
//! prompt, or a script --text--> input --statements--> backend --rows--> output, or --error--> report
//!                                     --commands----> describe
//! ```

mod backend;
mod command;
mod copy;
mod credentials;
mod describe;
mod input;
mod keywords;
mod output;
mod prompt;
mod report;
mod tables;
mod termination;
mod text;

use std::fmt::Display;
use std::io::{IsTerminal, Write, stderr};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use skein_api::{Error, Result};
use skein_runtime::{ByteStream, Outcome};

pub(crate) use self::backend::{Backend, Login};
use self::command::{Command, HELP};
use self::describe::describe;
use self::input::{Action, Source, Step};
pub(crate) use self::output::Format;
use self::output::{Printer, Style};
use self::prompt::Prompt;

/// The codes of a program that these signals end.
const SIGINT_EXIT: u8 = 130;
const SIGPIPE_EXIT: u8 = 141;

/// After these, other tables may be in sight, or the same ones under other names.
const CHANGE_NAMES: [&str; 6] = ["ALTER", "CREATE", "DROP", "RESET", "SET", "USE"];

pub(crate) struct Shell {
    backend: Arc<Backend>,
    printer: Printer,
    format: Format,
    timing: bool,
    names_may_have_changed: bool,
}

/// Why a text was not run to its end.
enum Stop {
    /// The error has been reported.
    Failed,
    Interrupted,
    PipeClosed,
    Quit,
}

impl Shell {
    pub(crate) fn new(backend: Backend, format: Format, timing: bool) -> Self {
        let (backend, printer) = (Arc::new(backend), Printer::new());
        Self { backend, printer, format, timing, names_may_have_changed: true }
    }

    pub(crate) async fn run_script(mut self, script: &str, is_stdin: bool) -> Result<ExitCode> {
        termination::watch_script(&self.backend)?;
        let code = match self.run(script, is_stdin).await {
            Ok(()) | Err(Stop::Quit) => ExitCode::SUCCESS,
            Err(Stop::Failed) => ExitCode::FAILURE,
            Err(Stop::PipeClosed) => ExitCode::from(SIGPIPE_EXIT),
            Err(Stop::Interrupted) => {
                say_cancelled();
                ExitCode::from(SIGINT_EXIT)
            }
        };
        self.backend.close().await;
        Ok(code)
    }

    /// Runs what is typed, until the person leaves. Call it on the main thread, which it blocks.
    pub(crate) async fn converse(mut self) -> Result<ExitCode> {
        termination::watch_prompt(&self.backend)?;
        say(format_args!("Skein {}, {}.", env!("CARGO_PKG_VERSION"), self.backend.whereabouts()));
        say("End a statement with a semicolon. \\? is for help, and \\q leaves.");
        let mut prompt = Prompt::new(Arc::clone(&self.backend));
        let ending = loop {
            let entry = match prompt.read(std::mem::take(&mut self.names_may_have_changed)) {
                Ok(Some(entry)) => entry,
                ending => break ending,
            };
            match self.run(&entry, false).await {
                Err(Stop::Quit) => break Ok(None),
                Err(Stop::Interrupted) => {
                    self.printer.settle().await;
                    say_cancelled();
                }
                _ => {}
            }
            if self.printer.is_closed() {
                break Ok(None);
            }
        };
        self.backend.close().await;
        ending.map(|_| ExitCode::SUCCESS)
    }

    /// Ctrl-C drops the work, and that cancels it.
    async fn run(&mut self, text: &str, is_stdin: bool) -> Result<(), Stop> {
        let outcome = tokio::select! {
            biased;
            Ok(()) = tokio::signal::ctrl_c() => Err(Stop::Interrupted),
            outcome = self.run_steps(text, is_stdin) => outcome,
        };
        self.printer.progress.clear();
        outcome
    }

    async fn run_steps(&mut self, text: &str, is_stdin: bool) -> Result<(), Stop> {
        let fail = |error: &Error, source: Source| {
            let is_all_there_is =
                source.text.trim_end_matches(';') == text.trim().trim_end_matches(';').trim_end();
            say(report::describe(error, source, !is_all_there_is));
            Stop::Failed
        };
        for Step { action, source } in
            input::steps(text, is_stdin).map_err(|(error, source)| fail(&error, source))?
        {
            if self.printer.is_closed() {
                return Err(Stop::PipeClosed);
            }
            self.printer.progress.restart();
            let outcome = match action {
                Action::Command(Command::Quit) => return Err(Stop::Quit),
                Action::Command(command) => self.obey(command).await,
                Action::Load(rows) => self.execute(source, Some(copy::from_script(rows))).await,
                Action::Statement => {
                    self.execute(source, copy::reads_stdin(source.text).then(copy::from_stdin)).await
                }
            };
            self.printer.progress.clear();
            outcome.map_err(|error| fail(&self.backend.note_failure(error), source))?;
        }
        Ok(())
    }

    async fn execute(&mut self, statement: Source<'_>, stdin: Option<ByteStream>) -> Result<()> {
        self.reconnect().await?;
        let verb = text::first_word(statement.text);
        self.names_may_have_changed |= CHANGE_NAMES.contains(&verb.as_str());
        let started = Instant::now();
        let outcome = match stdin {
            // With no spinner, which would draw over rows that are being typed.
            Some(data) => Outcome::Done(self.backend.copy_in(statement.text, data).await?),
            None => self.printer.progress.during(self.backend.run(statement.text)).await?,
        };
        let style = match self.format {
            _ if copy::writes_stdout(statement.text) => Style::Verbatim,
            Format::Table if verb == "EXPLAIN" => Style::Plan,
            format => Style::Rows(format),
        };
        self.printer.print(outcome, style).await?;
        self.printer.progress.clear();
        if self.timing {
            say(console::style(format!("Time: {}", elapsed(started.elapsed()))).dim().for_stderr());
        }
        Ok(())
    }

    async fn obey(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Describe(table) => {
                self.reconnect().await?;
                self.names_may_have_changed |= table.is_none();
                let rows = self.printer.progress.during(describe(&self.backend, table)).await?;
                self.printer.print(Outcome::Rows(rows), Style::Rows(self.format)).await?;
            }
            Command::Format(format) => {
                self.format = format.unwrap_or(self.format);
                say(format_args!("The format is {}.", self.format.name()));
            }
            Command::Timing(wanted) => {
                self.timing = wanted.unwrap_or(!self.timing);
                say(if self.timing { "Timing is on." } else { "Timing is off." });
            }
            Command::Help => self.printer.write(HELP).await?,
            Command::Quit => {}
        }
        Ok(())
    }

    async fn reconnect(&mut self) -> Result<()> {
        if self.printer.progress.during(self.backend.reconnect()).await? {
            self.names_may_have_changed = true;
            self.printer.progress.clear();
            say("Connected again, in a new session.");
        }
        Ok(())
    }
}

/// Prints a result as a table on standard output.
pub(crate) async fn print(outcome: Outcome) -> Result<()> {
    Printer::new().print(outcome, Style::Rows(Format::Table)).await
}

/// All but results goes to standard error. Unlike `eprintln!`, this survives a closed terminal.
fn say(message: impl Display) {
    let _ = writeln!(stderr(), "{message}");
}

/// In place of the `^C` that a terminal has echoed.
fn say_cancelled() {
    if stderr().is_terminal() {
        let _ = console::Term::stderr().clear_line();
    }
    say("Cancelled.");
}

fn elapsed(time: Duration) -> String {
    match time.as_secs() {
        0 => format!("{:.1} ms", time.as_secs_f64() * 1000.0),
        1..60 => format!("{:.2} s", time.as_secs_f64()),
        seconds => format!("{} min {} s", seconds / 60, seconds % 60),
    }
}
