//! An error, with the line of SQL that it is about.

use std::ops::Range;

use console::{Term, style};
use skein_api::Error;
use unicode_width::UnicodeWidthStr;

use super::credentials::may_be_echoed;
use super::input::Source;
use super::text::{cut, printable};

/// Of a quoted line, if standard error is no terminal.
const DEFAULT_WIDTH: usize = 120;

/// `is_one_of_several` says that the reader needs to be told which part of the input failed.
pub(super) fn describe(error: &Error, source: Source, is_one_of_several: bool) -> String {
    // A server's error is only text, so a local one is read in the same way.
    let text = error.to_string();
    let mut lines = text.lines();
    let mut message = lines.next().unwrap_or_default().to_owned();
    let mut excerpt = None;
    if let Some(Position { span, line, column }) = Position::find(&message) {
        let (script_line, script_column) = source.locate(line, column);
        message.replace_range(span, &format!("{script_line}, column {script_column}"));
        // From the statement and not the script, whose line may hold other statements.
        let sql = source.text.split('\n').nth(line as usize - 1).filter(|_| may_be_echoed(source.text));
        excerpt = sql.map(|sql| point_at(sql, script_line, column as usize));
    } else if is_one_of_several {
        excerpt = Some(format!("CONTEXT: The statement at line {}.", source.line));
    }
    let heading = format!("{} {}", style("ERROR:").red().bold().for_stderr(), printable(&message));
    let notes = lines.map(|line| printable(line).into_owned());
    [heading].into_iter().chain(excerpt).chain(notes).collect::<Vec<_>>().join("\n")
}

struct Position {
    /// Of `L, column C` in the message.
    span: Range<usize>,
    line: u64,
    column: u64,
}

impl Position {
    /// A syntax error starts with its position and others end with it. Either may quote a name that looks like one.
    fn find(message: &str) -> Option<Self> {
        const LEAD: &str = " at line ";
        let lead = if message.starts_with("syntax error") { message.find(LEAD) } else { message.rfind(LEAD) };
        let start = lead? + LEAD.len();
        let (line, rest) = message[start..].split_once(", column ")?;
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let number = |text: &str| text.parse().ok().filter(|number| *number > 0);
        let (line, column) = (number(line)?, number(&rest[..rest.len() - after.len()])?);
        (after.is_empty() || after.starts_with(':')).then(|| Self {
            span: start..message.len() - after.len(),
            line,
            column,
        })
    }
}

/// The line, or as much around the column as fits, and a caret below.
fn point_at(sql: &str, line: u64, column: usize) -> String {
    let label = format!("LINE {line}: ");
    let width = Term::stderr().size_checked().map_or(DEFAULT_WIDTH, |(_, columns)| usize::from(columns));
    let room = width.saturating_sub(label.len() + 1).max(20);

    let sql = sql.trim_end().replace('\t', " ");
    let (before, after) = sql.split_at(sql.char_indices().nth(column - 1).map_or(sql.len(), |(at, _)| at));
    let (mut before, after) = (printable(before).into_owned(), printable(after));
    let room_before = room - after.width().min(room / 3);
    if before.width() > room_before {
        let backwards: String = before.chars().rev().collect();
        before = cut(&backwards, room_before).chars().rev().collect();
    }
    let after = cut(&after, room.saturating_sub(before.width()));
    let indent = " ".repeat(label.len() + before.width());
    format!("{label}{before}{after}\n{indent}{}", style("^").red().bold().for_stderr())
}
