//! What a user may say about a file.

use encoding_rs::{Encoding, UTF_8};
use skein_error::{Error, Result};

use crate::value::Calendar;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Csv,
    Json,
}

/// What is `None` is detected when reading, and is the usual choice when writing.
#[derive(Clone, Debug, Default)]
pub struct TextOptions {
    pub delimiter: Option<char>,
    pub quote: Option<char>,
    pub escape: Option<char>,
    pub header: Option<bool>,
    /// The unquoted text that stands for NULL.
    pub null: Option<String>,
    /// How many lines come before the header, or the first row.
    pub skip: Option<usize>,
    /// A WHATWG label, such as `latin1`.
    pub encoding: Option<String>,
    /// As `strftime` takes it.
    pub date_format: Option<String>,
    pub timestamp_format: Option<String>,
    pub decimal_separator: Option<char>,
    /// Infer every column as text.
    pub all_varchar: bool,
    /// For a `TIMESTAMPTZ` that is written with no offset: `Asia/Tokyo` or `+09:00`. UTC by default.
    /// It comes from the session, so writing ignores it rather than refusing it.
    pub time_zone: Option<String>,
}

impl TextOptions {
    /// Refuses values that are invalid, that clash, or that mean nothing in `syntax`.
    pub fn check(&self, syntax: Syntax) -> Result<()> {
        match syntax {
            Syntax::Csv => self.check_punctuation()?,
            Syntax::Json => refuse_any(
                "applies only to CSV",
                [
                    ("delimiter", self.delimiter.is_some()),
                    ("quote", self.quote.is_some()),
                    ("escape", self.escape.is_some()),
                    ("header", self.header.is_some()),
                    ("null", self.null.is_some()),
                ],
            )?,
        }
        if self.decimal_separator.is_some_and(|separator| !matches!(separator, '.' | ',')) {
            return Err(Error::invalid("option decimal_separator must be '.' or ','"));
        }
        self.known_encoding()?;
        Calendar::new(self).map(drop)
    }

    pub(crate) fn check_for_writing(&self, syntax: Syntax) -> Result<()> {
        self.check(syntax)?;
        refuse_any(
            "applies only to reading",
            [
                ("skip", self.skip.is_some()),
                ("encoding", self.known_encoding()?.is_some_and(|encoding| encoding != UTF_8)),
                ("date_format", self.date_format.is_some()),
                ("timestamp_format", self.timestamp_format.is_some()),
                ("decimal_separator", self.decimal_separator.is_some()),
                ("all_varchar", self.all_varchar),
            ],
        )
    }

    pub(crate) fn known_encoding(&self) -> Result<Option<&'static Encoding>> {
        let look_up = |label: &String| {
            Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
                Error::invalid(format!("encoding {label:?} is not known"))
                    .with_hint("Use a name such as 'utf-8', 'utf-16le', 'windows-1252' or 'shift_jis'.")
            })
        };
        self.encoding.as_ref().map(look_up).transpose()
    }

    fn check_punctuation(&self) -> Result<()> {
        let (delimiter, quote) = (self.delimiter.unwrap_or(','), self.quote.unwrap_or('"'));
        let is_mark = |mark: char| mark.is_ascii_punctuation();
        let problem = if matches!(delimiter, '\n' | '\r') {
            "option delimiter cannot be a line end"
        } else if !is_mark(quote) {
            "option quote must be an ASCII punctuation mark"
        } else if !self.escape.is_none_or(is_mark) {
            "option escape must be an ASCII punctuation mark"
        } else if delimiter == quote {
            "options delimiter and quote must differ"
        } else if self.escape == Some(delimiter) {
            "options delimiter and escape must differ"
        } else if self.null.as_ref().is_some_and(|null| null.contains([delimiter, quote, '\n', '\r'])) {
            "option null cannot hold the delimiter, the quote or a line end"
        } else {
            return Ok(());
        };
        Err(Error::invalid(problem))
    }
}

fn refuse_any<const N: usize>(reason: &str, options: [(&str, bool); N]) -> Result<()> {
    match options.into_iter().find(|&(_, is_set)| is_set) {
        Some((name, _)) => Err(Error::invalid(format!("option {name} {reason}"))),
        None => Ok(()),
    }
}
