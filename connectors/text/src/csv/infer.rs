//! The types of a sample of CSV.

use skein_error::Result;

use super::Layout;
use super::record::Record;
use crate::inferred::{Inferred, Shape};
use crate::input::Chunk;
use crate::value::{Guess, Guesser, is_any_of};

impl Layout {
    pub(crate) fn infer(&self, sample: &Chunk, guesser: Guesser) -> Result<Inferred> {
        let mut guesses = vec![Guess::default(); self.names.len()];
        sample.read(|text| {
            let end = text.trim_end().len();
            self.for_each_row(text, sample, |row| {
                let is_last = sample.is_last
                    && text.get(row.end..end).is_none_or(|rest| !rest.contains(char::is_alphanumeric));
                for (index, (guess, cell)) in guesses.iter_mut().zip(&row.cells).enumerate() {
                    // Such a label must not turn a column into text, or its row would be summed with the rest.
                    let is_label = index == 0 && is_last && is_total(row);
                    if *guess != Guess::TEXT
                        && row.len() == self.length
                        && !is_label
                        && !cell.is_null(&self.null, false)
                    {
                        *guess = guess.or(guesser.of_cell(&cell.text));
                    }
                }
                Ok(())
            })
        })?;
        let mut columns = Inferred::default();
        for (name, guess) in self.names.iter().zip(guesses) {
            let index = columns.add(name);
            columns.members[index].1 = Shape::Scalar(guess);
        }
        Ok(columns)
    }
}

pub(super) fn is_total(row: &Record) -> bool {
    let labels = ["total", "totals", "grand total", "sum"];
    row.cells.first().is_some_and(|cell| is_any_of(cell.text.trim().trim_end_matches(':'), &labels))
}
