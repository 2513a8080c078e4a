//! Cuts a script, or what was typed at the prompt, into statements and commands.

use skein_api::Error;
use skein_dialect::split;

use super::command::Command;

/// A part of the input, and where it starts, from 1.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub(super) text: &'a str,
    pub(super) line: u64,
    pub(super) column: u64,
}

impl Source<'_> {
    /// From a line and column of this part to those of the whole input.
    pub(super) fn locate(&self, line: u64, column: u64) -> (u64, u64) {
        let indent = if line == 1 { self.column - 1 } else { 0 };
        (line.saturating_add(self.line - 1), column.saturating_add(indent))
    }
}

pub(super) struct Step<'a> {
    pub(super) action: Action,
    pub(super) source: Source<'a>,
}

pub(super) enum Action {
    Statement,
    Command(Command),
}

/// The last statement needs no semicolon.
pub(super) fn steps(text: &str) -> Result<Vec<Step<'_>>, (Error, Source<'_>)> {
    if let Some(command) = Command::from_plain_word(text) {
        return Ok(vec![Step {
            action: Action::Command(command),
            source: Source { text, line: 1, column: 1 },
        }]);
    }
    let mut steps = Vec::new();
    for (sql, command) in sections(text) {
        for piece in split(sql.text).map_err(|error| (error, sql))? {
            let (line, column) = sql.locate(piece.line, piece.column);
            let source = Source { text: piece.text, line, column };
            if command.is_some() && !piece.is_terminated {
                return Err((
                    Error::syntax("a statement has no semicolon before the command that follows it"),
                    source,
                ));
            }
            steps.push(Step { action: Action::Statement, source });
        }
        if let Some(source) = command {
            let command = Command::parse(source.text).map_err(|error| (error, source))?;
            steps.push(Step { action: Action::Command(command), source });
        }
    }
    Ok(steps)
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Missing {
    Semicolon,
    /// Of a string, a quoted name or a comment.
    Closing,
}

/// What must still be typed before the text can be run.
pub(super) fn missing(text: &str) -> Option<Missing> {
    let (sql, _) = sections(text).pop().filter(|_| Command::from_plain_word(text).is_none())?;
    match split(sql.text) {
        Ok(pieces) => pieces.last().filter(|last| !last.is_terminated).map(|_| Missing::Semicolon),
        Err(error) if error.message().contains("unterminated") => Some(Missing::Closing),
        Err(_) => (!sql.text.trim_end().ends_with(';')).then_some(Missing::Semicolon),
    }
}

/// Each stretch of SQL, with the command that ends it. The last has none.
///
/// A command is a line that starts with a backslash, outside any string or comment.
fn sections(text: &str) -> Vec<(Source<'_>, Option<Source<'_>>)> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let source = |text, line| Source { text, line, column: 1 };
    let mut sections = Vec::new();
    let (mut start, mut end, mut first_line) = (0, 0, 1);
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        let sql = &text[start..end];
        end += line.len();
        if line.trim_start().starts_with('\\') && split(sql).is_ok() {
            sections.push((source(sql, first_line), Some(source(line.trim_end(), number))));
            (start, first_line) = (end, number + 1);
        }
    }
    sections.push((source(&text[start..], first_line), None));
    sections
}
