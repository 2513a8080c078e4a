//! The backslash commands.

use clap::ValueEnum;
use skein_api::{Error, Result};
use skein_dialect::{Statement, TableName};

use super::Format;

pub(super) const NAMES: [&str; 5] = ["\\?", "\\d", "\\format", "\\q", "\\timing"];

pub(super) const HELP: &str = r"\d                        List the tables.
\d NAME                   List the columns of a table.
\format [table|csv|json]  Choose how results are printed. Only a table cuts values.
\timing [on|off]          Say how long each statement takes.
\?                        Show this help.
\q                        Leave. So does Ctrl-D.

Tab                       Complete a keyword or the name of a table.
Up, Down, Ctrl-R          Recall or search earlier statements.
Ctrl-C                    Cancel the statement that is running, or being typed.
";

pub(super) enum Command {
    /// One table's columns, or else the list of tables.
    Describe(Option<TableName>),
    Format(Option<Format>),
    /// `None` switches it over.
    Timing(Option<bool>),
    Help,
    Quit,
}

impl Command {
    /// No error repeats the argument, which may be anything that was pasted.
    pub(super) fn parse(line: &str) -> Result<Self> {
        let line = line.trim().trim_end_matches(';');
        let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let usage = |takes: &str| Error::invalid(format!("{name} takes {takes}"));
        match (name, argument.trim()) {
            ("\\d" | "\\dt", "") => Ok(Self::Describe(None)),
            ("\\d", table) => match table_name(table) {
                Some(table) => Ok(Self::Describe(Some(table))),
                None => Err(usage("the name of one table, as SQL would spell it")),
            },
            ("\\format", "") => Ok(Self::Format(None)),
            ("\\format", format) => match Format::from_str(format, true) {
                Ok(format) => Ok(Self::Format(Some(format))),
                Err(_) => Err(usage("table, csv or json")),
            },
            ("\\timing", "") => Ok(Self::Timing(None)),
            ("\\timing", switch @ ("on" | "off")) => Ok(Self::Timing(Some(switch == "on"))),
            ("\\timing", _) => Err(usage("on or off")),
            ("\\?" | "\\h" | "\\help", _) => Ok(Self::Help),
            ("\\q" | "\\quit", _) => Ok(Self::Quit),
            _ => {
                Err(Error::invalid(format!("there is no command {name}"))
                    .with_hint("\\? lists the commands."))
            }
        }
    }

    /// What people type before they know the commands.
    pub(super) fn from_plain_word(text: &str) -> Option<Self> {
        match text.trim().trim_end_matches(';') {
            "help" => Some(Self::Help),
            "exit" | "quit" => Some(Self::Quit),
            _ => None,
        }
    }
}

/// Borrows the grammar of a statement that holds a name and nothing else.
fn table_name(text: &str) -> Option<TableName> {
    match skein_dialect::parse(&format!("REFRESH {text}")).ok()?.as_slice() {
        [Statement::Refresh { table }] => Some(table.clone()),
        _ => None,
    }
}
