//! Turns any chunk of one file into batches.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Fields, Schema, SchemaRef};
use skein_error::{Error, Result};

use crate::column::{Blueprint, Column, Padding, Rows};
use crate::fault::Parsed;
use crate::input::{Chunk, Framing};
use crate::value::{Calendar, Evidence, Spelling};
use crate::{Matching, csv, json};

/// What is detected of a file before any column is asked for.
pub(crate) enum Layout {
    Csv(csv::Layout),
    Json(json::Layout),
}

/// A file, as far as it is known from its sample and its options.
pub(crate) struct Source {
    pub(crate) name: String,
    pub(crate) layout: Layout,
    pub(crate) calendar: Arc<Calendar>,
    pub(crate) decimal_separator: Option<char>,
}

enum Reader {
    Csv(csv::Reader),
    Json(json::Layout),
}

pub(crate) struct Decoder {
    reader: Reader,
    calendar: Arc<Calendar>,
    matching: Matching,
    columns: Fields,
    /// For each column, those of its scalars.
    spellings: Vec<Vec<Spelling>>,
    projection: Vec<usize>,
    output: SchemaRef,
}

impl Decoder {
    pub(crate) fn new(
        source: Source,
        sample: &Chunk,
        columns: &Schema,
        matching: Matching,
        projection: Vec<usize>,
    ) -> Result<Self> {
        let Source { name, layout, calendar, decimal_separator } = source;
        let output = columns
            .project(&projection)
            .map_err(|error| Error::internal("invalid projection").with_detail(error))?;
        let columns = columns.fields().clone();
        let (has_semicolons, reader) = match layout {
            Layout::Csv(layout) => {
                (layout.has_semicolons, Reader::Csv(csv::Reader::new(layout, &name, &columns, matching)?))
            }
            Layout::Json(layout) => (false, Reader::Json(layout)),
        };
        let mut this = Self {
            reader,
            calendar,
            matching,
            columns,
            spellings: vec![],
            projection,
            output: output.into(),
        };
        let evidence = this.survey(sample)?;
        let is_doubtful = Evidence::casts_doubt(&evidence.concat(), has_semicolons);
        let settle = |scalar: &Evidence| scalar.spelling(decimal_separator, is_doubtful);
        this.spellings = evidence.iter().map(|scalars| scalars.iter().map(settle).collect()).collect();
        Ok(this)
    }

    pub(crate) fn decode(&self, chunk: &Chunk) -> Result<Vec<RecordBatch>> {
        let mut columns: Vec<Option<Column>> = self.columns.iter().map(|_| None).collect();
        let padding = Padding::default();
        for &index in &self.projection {
            let mut spellings = self.spellings[index].iter().copied();
            columns[index] =
                Some(Column::new(&self.columns[index], &mut self.blueprint(&padding, Some(&mut spellings)))?);
        }
        let mut rows =
            Rows::new(&self.columns, columns, self.allows_extra(), Some((&self.output, &self.projection)));
        chunk.read(|text| {
            self.read(text, chunk, &mut rows).map_err(|fault| fault.or_hint(self.usual_hint()))?;
            rows.finish()
        })
    }

    /// Looks at columns that are not projected too, so that no projection changes a value.
    fn survey(&self, sample: &Chunk) -> Result<Vec<Vec<Evidence>>> {
        let is_needed = self.output.fields().iter().any(|field| !field.data_type().is_string());
        if !is_needed {
            return Ok(vec![vec![]; self.columns.len()]);
        }
        let padding = Padding::default();
        let columns = self
            .columns
            .iter()
            .map(|field| Column::new(field, &mut self.blueprint(&padding, None)).map(Some));
        let mut rows = Rows::new(&self.columns, columns.collect::<Result<_>>()?, self.allows_extra(), None);
        // Decoding will meet the same fault, unless it lies in a column that the query does not use.
        let _cut_short = sample.read(|text| self.read(text, sample, &mut rows));
        Ok(rows.columns().iter_mut().flatten().map(Column::evidence).collect())
    }

    fn read(&self, text: &str, chunk: &Chunk, rows: &mut Rows) -> Parsed {
        match &self.reader {
            Reader::Csv(reader) => reader.read(text, chunk, rows),
            Reader::Json(layout) => layout.for_each_object(text, chunk, |scanner| rows.push_object(scanner)),
        }
    }

    fn blueprint<'a>(
        &'a self,
        padding: &'a Padding,
        spellings: Option<&'a mut dyn Iterator<Item = Spelling>>,
    ) -> Blueprint<'a> {
        Blueprint { calendar: &self.calendar, allows_extra: self.allows_extra(), padding, spellings }
    }

    fn allows_extra(&self) -> bool {
        matches!(self.matching, Matching::Name { allows_extra: true, .. })
    }

    fn usual_hint(&self) -> &'static str {
        match self.matching {
            Matching::Position => "Correct the value, or read it into a column of another type.",
            Matching::Name { .. } => {
                "Correct the value, or give the column another type. If types are inferred, set option types or all_varchar."
            }
        }
    }
}

impl Framing for Decoder {
    fn last_boundary(&self, text: &[u8]) -> Option<usize> {
        match &self.reader {
            Reader::Csv(reader) => reader.layout.dialect.last_boundary(text),
            Reader::Json(layout) => layout.last_boundary(text),
        }
    }
}
