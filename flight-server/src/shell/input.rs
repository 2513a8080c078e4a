//! Cuts a script, or what was typed at the prompt, into statements and commands.

use skein_api::Error;
use skein_dialect::split;

use super::command::Command;
use super::copy::{END_OF_DATA, reads_stdin};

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
    pub(super) action: Action<'a>,
    pub(super) source: Source<'a>,
}

pub(super) enum Action<'a> {
    Statement,
    /// A `COPY ... FROM STDIN`, and the rows that follow it in the text.
    Load(&'a str),
    Command(Command),
}

/// The last statement needs no semicolon. If the text `is_stdin`, the rows of a `COPY` may run to its end.
pub(super) fn steps(text: &str, is_stdin: bool) -> Result<Vec<Step<'_>>, (Error, Source<'_>)> {
    if let Some(command) = Command::from_plain_word(text) {
        return Ok(vec![Step {
            action: Action::Command(command),
            source: Source { text, line: 1, column: 1 },
        }]);
    }
    let mut steps = Vec::new();
    for (sql, ending) in sections(text, is_stdin) {
        for piece in split(sql.text).map_err(|error| (error, sql))? {
            let (line, column) = sql.locate(piece.line, piece.column);
            let source = Source { text: piece.text, line, column };
            if matches!(ending, Ending::Command(_)) && !piece.is_terminated {
                return Err((
                    Error::syntax("a statement has no semicolon before the command that follows it"),
                    source,
                ));
            }
            steps.push(Step { action: Action::Statement, source });
        }
        match (ending, steps.last_mut()) {
            (Ending::Command(source), _) => {
                let command = Command::parse(source.text).map_err(|error| (error, source))?;
                steps.push(Step { action: Action::Command(command), source });
            }
            (Ending::Rows(rows), Some(copy)) => copy.action = Action::Load(rows),
            _ => {}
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
    let (sql, _) = sections(text, false).pop().filter(|_| Command::from_plain_word(text).is_none())?;
    match split(sql.text) {
        Ok(pieces) => pieces.last().filter(|last| !last.is_terminated).map(|_| Missing::Semicolon),
        Err(error) if error.message().contains("unterminated") => Some(Missing::Closing),
        Err(_) => (!sql.text.trim_end().ends_with(';')).then_some(Missing::Semicolon),
    }
}

/// What follows a stretch of SQL.
enum Ending<'a> {
    /// A line that starts with a backslash, outside any string or comment.
    Command(Source<'a>),
    /// For the `COPY` that the stretch ends in.
    Rows(&'a str),
    Nothing,
}

fn sections(text: &str, is_stdin: bool) -> Vec<(Source<'_>, Ending<'_>)> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let source = |text, line| Source { text, line, column: 1 };
    let mut sections = Vec::new();
    let (mut start, mut end, mut first_line, mut mentions_stdin) = (0, 0, 1, false);
    let mut lines = text.split_inclusive('\n').zip(1..);
    while let Some((line, mut number)) = lines.next() {
        let before = &text[start..end];
        end += line.len();
        mentions_stdin |= line.to_ascii_lowercase().contains("stdin");
        if line.trim_start().starts_with('\\') && split(before).is_ok() {
            sections.push((source(before, first_line), Ending::Command(source(line.trim_end(), number))));
        } else if line.trim_end().ends_with(';')
            && std::mem::take(&mut mentions_stdin)
            && split(&text[start..end])
                .is_ok_and(|pieces| pieces.last().is_some_and(|last| reads_stdin(last.text)))
            && let Some(rows) = rows_at(&text[end..], is_stdin)
        {
            sections.push((source(&text[start..end], first_line), Ending::Rows(rows)));
            for (line, its_number) in lines.by_ref().take(rows.lines().count() + 1) {
                (end, number) = (end + line.len(), its_number);
            }
        } else {
            continue;
        }
        (start, first_line) = (end, number + 1);
    }
    sections.push((source(&text[start..], first_line), Ending::Nothing));
    sections
}

/// The lines before the next [`END_OF_DATA`].
fn rows_at(text: &str, may_run_to_end: bool) -> Option<&str> {
    let rows = text.split_inclusive('\n').take_while(|line| line.trim_end() != END_OF_DATA);
    let length = rows.map(str::len).sum();
    (length < text.len() || may_run_to_end).then(|| &text[..length])
}
