//! Reading what a person types.

mod completion;
mod history;
mod names;

use std::borrow::Cow;
use std::sync::Arc;

use console::style;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::{Hint, Hinter};
use rustyline::history::MemHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, CompletionType, Config, Context, Editor, Helper};
use skein_api::{Error, Result};

use self::history::History;
use self::names::TableNames;
use super::Backend;
use super::input::{Missing, missing};

const PROMPT: &str = "skein> ";

pub(super) struct Prompt {
    history: History,
    names: TableNames,
}

impl Prompt {
    pub(super) fn new(backend: Arc<Backend>) -> Self {
        Self { history: History::open(), names: TableNames::new(backend) }
    }

    /// Whole statements and commands, or `None` at Ctrl-D.
    ///
    /// Blocks, and belongs on the main thread: the editor learns of a resize, and suspends at
    /// Ctrl-Z, by signals that go there.
    pub(super) fn read(&mut self, names_may_have_changed: bool) -> Result<Option<String>> {
        if names_may_have_changed || self.names.are_old() {
            self.names.refresh();
        }
        loop {
            match self.edit() {
                Ok(entry) => {
                    self.history.add(entry.trim());
                    return Ok(Some(entry));
                }
                Err(ReadlineError::Interrupted) => {}
                Err(ReadlineError::Eof) => return Ok(None),
                Err(error) => return Err(Error::invalid("could not read the terminal").with_detail(error)),
            }
        }
    }

    /// An editor keeps SIGINT to itself for as long as it lives, so each entry has its own.
    fn edit(&mut self) -> rustyline::Result<String> {
        let config = Config::builder()
            .behavior(Behavior::PreferTerm)
            .completion_type(CompletionType::List)
            .completion_show_all_if_ambiguous(true)
            .build();
        let mut editor = Editor::with_history(config, MemHistory::new())?;
        editor.set_helper(Some(Assistant(&self.names)));
        std::mem::swap(editor.history_mut(), &mut self.history.recalled);
        let entry = editor.readline(PROMPT);
        std::mem::swap(editor.history_mut(), &mut self.history.recalled);
        entry
    }
}

/// What the editor is told of SQL.
struct Assistant<'a>(&'a TableNames);

impl Helper for Assistant<'_> {}

impl Validator for Assistant<'_> {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        Ok(missing(context.input()).map_or(ValidationResult::Valid(None), |_| ValidationResult::Incomplete))
    }
}

impl Completer for Assistant<'_> {
    type Candidate = String;

    fn complete(&self, text: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(completion::complete(&text[..cursor], || self.0.get()))
    }
}

/// Shown after the cursor, and never inserted.
struct Reminder(&'static str);

impl Hint for Reminder {
    fn display(&self) -> &str {
        self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for Assistant<'_> {
    type Hint = Reminder;

    /// Says why Enter did not run the statement, where that may be a surprise.
    fn hint(&self, text: &str, cursor: usize, _: &Context) -> Option<Reminder> {
        if cursor < text.len() || !text.ends_with('\n') {
            return None;
        }
        match missing(text)? {
            Missing::Closing => Some(Reminder("-- a quote or a comment is still open")),
            Missing::Semicolon => {
                text.ends_with("\n\n").then_some(Reminder("-- a semicolon ends the statement"))
            }
        }
    }
}

impl Highlighter for Assistant<'_> {
    fn highlight_prompt<'b, 's: 'b, 'p: 'b>(&'s self, prompt: &'p str, _: bool) -> Cow<'b, str> {
        style(prompt).bold().to_string().into()
    }

    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        style(hint).dim().to_string().into()
    }
}
