//! All that the start of a CSV file tells about the rest.

use arrow::datatypes::Fields;
use skein_error::Result;

use super::header::{Search, unique_names};
use super::record::{Record, usual_length};
use super::{Dialect, delimiter};
use crate::TextOptions;
use crate::fault::Parsed;
use crate::input::{Chunk, Input};
use crate::value::Guesser;

/// How many records the header is judged against.
const SHAPE_RECORDS: usize = 1000;

pub(crate) struct Layout {
    pub(crate) dialect: Dialect,
    /// Empty if the file is.
    pub(crate) names: Vec<String>,
    pub(super) null: String,
    /// Of every row. It exceeds the number of names by the empty fields that end each row.
    pub(super) length: usize,
    pub(super) header: Header,
    pub(super) empty_rows: EmptyRows,
    /// Detected, and not asked for by the user.
    pub(crate) has_semicolons: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Header {
    Present,
    NotFound,
    Denied,
}

/// What to make of `,,,`. A database writes that for a row of NULLs, and a spreadsheet for no row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EmptyRows {
    Nulls,
    Padding,
    /// NULLs, unless several end the file.
    PaddingAtEnd,
}

impl Layout {
    /// Also gives the sample, from its first row on. `positional` is the columns, if they are to be
    /// matched by position.
    pub(crate) async fn detect(
        input: &mut Input,
        options: &TextOptions,
        guesser: Guesser<'_>,
        positional: Option<&Fields>,
    ) -> Result<(Self, Chunk)> {
        let announced = delimiter::announced(&String::from_utf8_lossy(input.head().await?.0));
        if announced.is_some() {
            input.skip_line().await?;
        }
        let delimiter = match options.delimiter.or(announced) {
            Some(delimiter) => delimiter,
            None => {
                let (head, is_whole) = input.head().await?;
                let detected = delimiter::detect(
                    &String::from_utf8_lossy(head),
                    is_whole,
                    positional.map(|columns| columns.len()),
                    options,
                );
                detected.map_err(|fault| input.error_here(fault))?
            }
        };
        let dialect = Dialect::new(delimiter, options);
        let mut sample = input.sample(&dialect).await?;
        let (mut layout, first_row) =
            sample.read(|text| Self::of_sample(text, dialect, options, guesser, positional))?;
        sample.skip(first_row);
        let is_foreign_delimiter = options.delimiter.is_none() && delimiter != ',';
        layout.has_semicolons = is_foreign_delimiter && delimiter == ';';
        if is_foreign_delimiter || announced.is_some() || input.has_byte_order_mark() {
            layout.empty_rows = EmptyRows::Padding;
        }
        Ok((layout, sample))
    }

    /// Also gives the offset of the first row.
    fn of_sample(
        text: &str,
        mut dialect: Dialect,
        options: &TextOptions,
        guesser: Guesser,
        positional: Option<&Fields>,
    ) -> Parsed<(Self, usize)> {
        let records: Vec<Record> = dialect.records(text).take(SHAPE_RECORDS).collect::<Parsed<_>>()?;
        let null = options.null.clone().unwrap_or_default();
        let search = Search::new(&records, guesser, &null);
        let header = match (options.header, positional) {
            (Some(false), _) => None,
            (None, Some(columns)) => search.by_names(columns)?,
            (Some(true), Some(columns)) => match search.by_names(columns)? {
                None => search.by_looks(true)?,
                found => found,
            },
            (stated, None) => search.by_looks(stated.is_some())?,
        };
        let width = match (positional, header) {
            (Some(columns), _) => columns.len(),
            (None, Some(header)) => search.width(header).min(records[header].len()),
            (None, None) => search.length(),
        };
        let name = |index: usize| {
            header.and_then(|header| records[header].cells.get(index)).map_or("", |cell| &*cell.text)
        };
        let rows = &records[header.map_or(0, |header| header + 1)..];
        let is_padded_to = |&length: &usize| rows.iter().all(|row| row.len() != length || row.fits(width));
        let length = usual_length(rows).filter(is_padded_to).unwrap_or(width);

        let is_spaced = |record: &Record| {
            let mut later = record.cells.iter().skip(1);
            later.all(|cell| text[cell.offset..].starts_with(' ') || !cell.is_quoted && cell.text.is_empty())
        };
        // Only a header shows that the spaces are not the values' own.
        dialect.is_spaced = header
            .is_some_and(|header| records[header].extent() > 1 && records[header..].iter().all(is_spaced));

        let has_returns =
            records.first().is_some_and(|first| text[..first.end].trim_end_matches('\n').ends_with('\r'));
        let is_from_spreadsheet = has_returns || length > width || header.is_some_and(|header| header > 0);
        let empty_rows = match (header, options.header) {
            _ if is_from_spreadsheet || !null.is_empty() => EmptyRows::Padding,
            (Some(_), None) => EmptyRows::PaddingAtEnd,
            _ => EmptyRows::Nulls,
        };
        let layout = Self {
            dialect,
            names: unique_names((0..width).map(name)),
            length,
            header: match (header, options.header) {
                (Some(_), _) => Header::Present,
                (None, None) => Header::NotFound,
                (None, Some(_)) => Header::Denied,
            },
            empty_rows,
            has_semicolons: false,
            null,
        };
        Ok((layout, header.map_or(0, |header| records[header].end)))
    }

    /// Calls `read` with each row in the text of `chunk`, whatever its length.
    #[inline]
    pub(super) fn for_each_row(
        &self,
        text: &str,
        chunk: &Chunk,
        mut read: impl FnMut(&Record) -> Parsed,
    ) -> Parsed {
        // In a file of one column, an empty line is the only way to write NULL.
        let has_gaps = self.length != 1;
        let mut end = text.len();
        if has_gaps && chunk.is_last && self.empty_rows == EmptyRows::PaddingAtEnd {
            let content = self.dialect.end_of_content(text.as_bytes());
            if text[content..].lines().filter(|line| !line.is_empty()).nth(1).is_some() {
                end = content;
            }
        }
        let mut record = Record::default();
        while record.end < end {
            self.dialect.read(text, record.end, &mut record)?;
            let is_padding = || self.empty_rows == EmptyRows::Padding && record.has_only_delimiters();
            if !(has_gaps && (record.is_blank() || is_padding())) {
                read(&record)?;
            }
        }
        Ok(())
    }
}
