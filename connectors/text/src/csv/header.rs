//! Which record is the header. Whatever is above it is a title, so without one nothing is dropped.

use std::collections::HashSet;

use arrow::datatypes::{DataType, Fields};

use super::record::{Cell, Record, usual_length};
use crate::fault::{Fault, Parsed};
use crate::value::{Guess, Guesser, suggests_null};

/// How far down a header is looked for.
const MAX_TITLES: usize = 100;

pub(super) struct Search<'a> {
    records: &'a [Record<'a>],
    guesser: Guesser<'a>,
    null: &'a str,
    /// The usual number of cells, and how many of them any record uses.
    length: usize,
    used: usize,
}

/// What the columns that hold no text say about the record above them.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Header,
    Data,
    Split,
    /// There is no such column.
    Silent,
}

impl<'a> Search<'a> {
    pub(super) fn new(records: &'a [Record<'a>], guesser: Guesser<'a>, null: &'a str) -> Self {
        let length = usual_length(records).unwrap_or(0);
        let used =
            records.iter().filter(|record| record.len() == length).map(Record::extent).max().unwrap_or(0);
        Self { records, guesser, null, length, used }
    }

    /// The usual number of cells.
    pub(super) fn length(&self) -> usize {
        self.length
    }

    /// How many columns there are under a header, without those at the end that are quite empty.
    pub(super) fn width(&self, header: usize) -> usize {
        let rows = self.records[header..].iter().filter(|record| record.len() == self.length);
        rows.map(Record::extent).fold(self.records[header].extent(), usize::max)
    }

    /// The record that has the names of `columns`.
    pub(super) fn by_names(&self, columns: &Fields) -> Parsed<Option<usize>> {
        let wanted: Vec<String> = columns.iter().map(|column| essence(column.name())).collect();
        for (index, record) in self.records.iter().enumerate().take(MAX_TITLES) {
            if !record.fits(wanted.len()) {
                continue;
            }
            let found: Vec<String> =
                record.cells[..wanted.len()].iter().map(|cell| essence(&cell.text)).collect();
            if found == wanted && record.filled() > 0 {
                return Ok(Some(index));
            }
            if record.filled() > 0 && wanted.iter().all(|name| found.contains(name)) {
                return Err(crosswise(record));
            }
            let has_value = record
                .cells
                .iter()
                .zip(columns)
                .any(|(cell, column)| !column.data_type().is_string() && self.is_value(cell));
            if !record.is_comment() && (has_value || record.filled() == wanted.len()) {
                break;
            }
        }
        Ok(None)
    }

    /// The record that looks like a header. `is_certain` if the user says that there is one.
    pub(super) fn by_looks(&self, is_certain: bool) -> Parsed<Option<usize>> {
        let candidates = self.candidates();
        let Some(&first) = candidates.first() else {
            return Ok(None);
        };
        let under_padded_title =
            candidates[1..].iter().rev().copied().find(|&index| match self.verdict(index) {
                Verdict::Header => !self.records[index].cells.iter().any(|cell| self.is_value(cell)),
                Verdict::Silent => self.records[index - 1].filled() == 0 && self.could_be_names(index),
                Verdict::Data | Verdict::Split => false,
            });
        if under_padded_title.is_some() {
            return Ok(under_padded_title);
        }
        let is_header = match self.verdict(first) {
            Verdict::Header => true,
            _ if is_certain => return self.stated(first).map(Some),
            Verdict::Silent => self.could_be_names(first) && self.has_only_titles_above(first),
            Verdict::Data if !self.has_run_of_years(first) => false,
            Verdict::Data | Verdict::Split => {
                return Err(Fault::new("It could be a header or a row.")
                    .with_hint("Set option header to true or false.")
                    .at(self.records[first].start()));
            }
        };
        Ok(is_header.then_some(first))
    }

    /// The records as wide as the table, each fuller than the one before, up to one that is full.
    fn candidates(&self) -> Vec<usize> {
        let (mut candidates, mut most) = (Vec::new(), 0);
        for (index, record) in self.records.iter().enumerate().take(MAX_TITLES) {
            if most < self.used && record.fits(self.used) && record.filled() > most {
                candidates.push(index);
                most = if record.is_comment() { most } else { record.filled() };
            }
        }
        candidates
    }

    fn stated(&self, first: usize) -> Parsed<usize> {
        match self.records[..first].iter().position(|record| record.filled() > 0) {
            // The header is that line, though its length is wrong. The first row will say so.
            Some(top) if self.verdict(first) == Verdict::Data => Ok(top),
            Some(top) if !self.has_only_titles_above(first) => {
                Err(Fault::new("It could be the header or a title.")
                    .with_hint("If lines come before the header, give their number as option skip.")
                    .at(self.records[top].start()))
            }
            _ => Ok(first),
        }
    }

    fn verdict(&self, index: usize) -> Verdict {
        let (mut has_name, mut has_value) = (false, false);
        for (column, cell) in
            self.records[index].cells.iter().enumerate().filter(|(_, cell)| self.tells(cell))
        {
            let rows = self.records[index + 1..].iter().filter(|record| record.len() == self.length);
            let mut below =
                rows.filter_map(|record| record.cells.get(column)).filter(|cell| self.tells(cell)).peekable();
            if let Some(&next) = below.peek()
                && below.all(|cell| self.is_value(cell))
            {
                // A date names a column of numbers.
                let is_name = !self.is_value(cell)
                    || self.type_of(cell).is_temporal() && self.type_of(next).is_numeric();
                has_name |= is_name;
                has_value |= !is_name;
            }
        }
        match (has_name, has_value) {
            (true, false) => Verdict::Header,
            (false, true) => Verdict::Data,
            (true, true) => Verdict::Split,
            (false, false) => Verdict::Silent,
        }
    }

    fn could_be_names(&self, index: usize) -> bool {
        let cells = &self.records[index].cells[..self.used];
        let mut seen = HashSet::new();
        let values = cells.iter().filter(|cell| self.is_value(cell)).count();
        let most_values = if index + 1 == self.records.len() { 0 } else { cells.len() / 2 };
        values <= most_values && cells.iter().all(|cell| cell.is_filled() && seen.insert(cell.text.trim()))
    }

    /// Above a header that only its place vouches for, a short line might be the real one.
    fn has_only_titles_above(&self, index: usize) -> bool {
        let above = &self.records[..index];
        let is_title = |record: &Record| record.is_comment() || record.filled() == 1 && self.used > 2;
        above.iter().rev().take_while(|record| record.filled() > 0).all(is_title)
    }

    /// As in `country,2019,2020`, where the rows below have no such run.
    fn has_run_of_years(&self, index: usize) -> bool {
        let year =
            |cell: &Cell| cell.text.trim().parse().ok().filter(|year: &u16| (1900..2100).contains(year));
        let has_run = |record: &Record| {
            record.cells.windows(2).any(|pair| {
                year(&pair[0]).zip(year(&pair[1])).is_some_and(|(left, right)| left.abs_diff(right) == 1)
            })
        };
        let has_year = |record: &Record| record.cells.iter().any(|cell| year(cell).is_some());
        has_run(&self.records[index]) && !self.records.get(index + 1).is_some_and(has_year)
    }

    fn type_of(&self, cell: &Cell) -> DataType {
        self.guesser.of_cell(&cell.text).data_type()
    }

    fn tells(&self, cell: &Cell) -> bool {
        cell.is_filled() && !cell.is_null(self.null, false) && !suggests_null(&cell.text)
    }

    /// A number, a date or the like. A code such as `007` stays text, but is no name either.
    fn is_value(&self, cell: &Cell) -> bool {
        let text = cell.text.trim();
        !text.is_empty()
            && (text.bytes().all(|byte| byte.is_ascii_digit()) || self.guesser.of_cell(text) != Guess::TEXT)
    }
}

/// A name without its case, or the marks between its words.
fn essence(name: &str) -> String {
    name.to_lowercase().replace(|mark: char| mark.is_whitespace() || matches!(mark, '_' | '-'), "")
}

fn crosswise(header: &Record) -> Fault {
    let names: Vec<&str> = header.cells[..header.extent()].iter().map(|cell| cell.text.trim()).collect();
    Fault::new("The header has the columns in another order than they are to be loaded in.")
        .with_hint(format!("List the columns in the file's order: ({}).", names.join(", ")))
        .at(header.start())
}

/// An empty name is that of its position, and a repeated one gets a number.
pub(super) fn unique_names<'a>(given: impl Iterator<Item = &'a str>) -> Vec<String> {
    let given: Vec<&str> = given.map(str::trim).collect();
    let reserved: HashSet<&str> = given.iter().copied().collect();
    let mut taken = HashSet::new();
    let unique = |(index, &name): (usize, &&str)| {
        let position = index + 1;
        let mut unique = if name.is_empty() { format!("column{position}") } else { name.to_owned() };
        while taken.contains(&unique) || unique != name && reserved.contains(unique.as_str()) {
            unique = format!("{unique}_{position}");
        }
        taken.insert(unique.clone());
        unique
    };
    given.iter().enumerate().map(unique).collect()
}
