//! Which delimiter a file has: the one that gives the most records the same number of fields.

use super::Dialect;
use super::record::{Record, table_rows, usual_length};
use crate::TextOptions;
use crate::fault::{Fault, Parsed};
use crate::input::Framing;
use crate::value::number;

/// Of equals, the first wins. Text seldom holds a tab, and often a comma.
const CANDIDATES: [char; 4] = ['\t', ',', ';', '|'];
const TRIAL_RECORDS: usize = 1000;

/// The delimiter that a first line such as `sep=;` announces to Excel.
pub(super) fn announced(head: &str) -> Option<char> {
    let mut line = head.strip_prefix("sep=")?.split(['\n', '\r']).next()?.chars();
    let delimiter = line.next().filter(|&mark| mark != '"' && !mark.is_alphanumeric())?;
    // A spreadsheet that has saved the line has padded it too.
    line.all(|mark| mark == delimiter).then_some(delimiter)
}

/// `width` is the number of columns, if that is known.
pub(super) fn detect(
    head: &str,
    is_whole: bool,
    width: Option<usize>,
    options: &TextOptions,
) -> Parsed<char> {
    if width == Some(1) {
        return Ok(',');
    }
    let is_free = |mark: &char| ![options.quote, options.escape].contains(&Some(*mark));
    let mut trials: Vec<Trial> = CANDIDATES
        .into_iter()
        .filter(is_free)
        .filter_map(|mark| Trial::run(mark, head, is_whole, options))
        .collect();
    trials.sort_by_key(|trial| {
        std::cmp::Reverse((width.is_some_and(|width| trial.fits(width)), trial.merit()))
    });
    let Some((best, others)) = trials.split_first() else {
        return Ok(',');
    };
    // With no header to tell, `a;1,5` divides as evenly at its comma as at its semicolon.
    let rival = others.iter().find(|rival| best.delimiter == ',' && rival.merit() >= best.merit());
    match rival {
        Some(rival) if width.is_none() && rival.length != best.length && rival.commas_are(is_number) => {
            Ok(rival.delimiter)
        }
        Some(rival) if rival.commas_are(|text| is_number(text) || text.contains(", ")) => {
            Err(Fault::new(format!("The delimiter could be ',' or {:?}.", rival.delimiter))
                .with_hint("Set option delimiter."))
        }
        _ => Ok(best.delimiter),
    }
}

fn is_number(text: &str) -> bool {
    number::respell(text.trim(), ',').is_some()
}

/// The start of a file, as one delimiter divides it.
struct Trial<'a> {
    delimiter: char,
    records: Vec<Record<'a>>,
    /// The usual number of fields.
    length: usize,
    is_malformed: bool,
    /// Quotes in the middle of fields suggest that these were cut in the wrong places.
    has_stray_quotes: bool,
}

impl<'a> Trial<'a> {
    /// `None` if most records are left whole.
    fn run(delimiter: char, head: &'a str, is_whole: bool, options: &TextOptions) -> Option<Self> {
        let dialect = Dialect::new(delimiter, options);
        let end = if is_whole { None } else { dialect.last_boundary(head.as_bytes()) };
        let (mut records, mut is_malformed) = (Vec::new(), false);
        for record in dialect.records(&head[..end.unwrap_or(head.len())]).take(TRIAL_RECORDS) {
            is_malformed = record.is_err();
            records.extend(record.ok());
        }
        let length = usual_length(&records).filter(|&length| length > 1)?;
        let mut cells = records.iter().flat_map(|record| &record.cells);
        let has_stray_quotes =
            cells.any(|cell| !cell.is_quoted && cell.text.contains(char::from(dialect.quote)));
        Some(Self { delimiter, records, length, is_malformed, has_stray_quotes })
    }

    fn usual_records(&self) -> impl Iterator<Item = &Record<'a>> {
        table_rows(&self.records).filter(|record| record.len() == self.length)
    }

    fn fits(&self, width: usize) -> bool {
        self.usual_records().all(|record| record.fits(width))
    }

    /// The share of records that have the usual length, then whether all quotes make sense.
    fn merit(&self) -> (usize, bool) {
        let total = table_rows(&self.records).count() + usize::from(self.is_malformed);
        (self.usual_records().count() * TRIAL_RECORDS / total.max(1), !self.has_stray_quotes)
    }

    /// Whether every field that holds a comma passes `test`.
    fn commas_are(&self, test: impl Fn(&str) -> bool) -> bool {
        self.usual_records()
            .flat_map(|record| &record.cells)
            .all(|cell| !cell.text.contains(',') || test(&cell.text))
    }
}
