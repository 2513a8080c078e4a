//! The fields of each row, into the columns that they pair with.

use std::collections::HashSet;

use arrow::datatypes::Fields;
use skein_error::{Error, Result};

use super::Layout;
use super::infer::is_total;
use super::layout::{EmptyRows, Header};
use super::record::Record;
use crate::Matching;
use crate::column::Rows;
use crate::fault::{Fault, Parsed, excerpt};
use crate::input::Chunk;
use crate::names::Names;
use crate::value::suggests_null;

pub(crate) struct Reader {
    pub(crate) layout: Layout,
    columns: Fields,
    /// The field that feeds each column. `None` if the file lacks it.
    sources: Vec<Option<usize>>,
}

impl Reader {
    pub(crate) fn new(mut layout: Layout, file: &str, columns: &Fields, matching: Matching) -> Result<Self> {
        let sources = match matching {
            Matching::Position => (0..columns.len()).map(Some).collect(),
            // An empty file has no header, and lacks nothing.
            Matching::Name { .. } if layout.names.is_empty() => vec![None; columns.len()],
            Matching::Name { allows_missing, allows_extra } => {
                pair_by_name(&layout, file, columns, allows_missing, allows_extra)?
            }
        };
        // No export of these columns could have a row of NULLs.
        if columns.iter().any(|column| !column.is_nullable()) && layout.empty_rows == EmptyRows::PaddingAtEnd
        {
            layout.empty_rows = EmptyRows::Padding;
        }
        Ok(Self { layout, columns: columns.clone(), sources })
    }

    pub(crate) fn read(&self, text: &str, chunk: &Chunk, rows: &mut Rows) -> Parsed {
        let mut is_first = chunk.is_first;
        self.layout.for_each_row(text, chunk, |row| {
            self.check_length(row, is_first)?;
            for (index, (column, source)) in rows.columns().iter_mut().zip(&self.sources).enumerate() {
                let Some(column) = column else { continue };
                let pushed = match source.and_then(|source| row.cells.get(source)) {
                    Some(cell) if !cell.is_null(&self.layout.null, column.is_text()) => {
                        column.push_text(&cell.text)
                    }
                    _ => column.push_null(),
                };
                pushed.map_err(|fault| self.explain(fault, row, index, is_first))?;
            }
            is_first = false;
            rows.end_row()
        })
    }

    #[inline]
    fn check_length(&self, row: &Record, is_first: bool) -> Parsed {
        let (length, width) = (self.layout.length, self.layout.names.len());
        if row.len() == length && (length == width || row.fits(width)) {
            return Ok(());
        }
        let (found, expected) = if row.len() == length { (row.extent(), width) } else { (row.len(), length) };
        let cells: Vec<&str> = row.cells.iter().map(|cell| &*cell.text).collect();
        let shown = excerpt(&cells.join(&self.layout.dialect.delimiter));
        let fields = if found == 1 { "field" } else { "fields" };
        let hint = match (is_first, found > expected) {
            (true, _) if found > 1 => {
                "Give the table the file's columns, or list them. If lines come before the table, set option skip."
            }
            (true, _) => {
                "If lines come before the table, give their number as option skip. Otherwise check option delimiter."
            }
            (false, true) => "Put quotes around each value that holds the delimiter.",
            (false, false) => {
                "Complete or remove the line, and put quotes around each value that holds a line end."
            }
        };
        Err(Fault::new(format!("The row {shown} has {found} {fields} instead of {expected}."))
            .with_hint(hint)
            .at(row.start()))
    }

    #[cold]
    fn explain(&self, fault: Fault, row: &Record, column: usize, is_first: bool) -> Fault {
        let cell = self.sources[column].and_then(|source| row.cells.get(source));
        let fault = match cell.map(|cell| cell.text.trim()) {
            Some(text) if suggests_null(text) => {
                fault.or_hint(&format!("If it stands for NULL, set option null to '{text}'."))
            }
            _ if is_total(row) => fault
                .or_hint("If the line holds totals, remove it. Otherwise set option types or all_varchar."),
            _ if is_first && self.layout.header != Header::Present => fault.or_hint(
                "If the line is a header, set option header to true. If it is a title, set option skip.",
            ),
            _ => fault,
        };
        fault.in_field(self.columns[column].name()).at(cell.map_or(row.start(), |cell| cell.offset))
    }
}

fn pair_by_name(
    layout: &Layout,
    file: &str,
    columns: &Fields,
    allows_missing: bool,
    allows_extra: bool,
) -> Result<Vec<Option<usize>>> {
    let wanted: Vec<&str> = columns.iter().map(|column| column.name().as_str()).collect();
    let sources = Names::of(layout.names.iter().map(String::as_str)).pair(&wanted);
    // If we have failed to see a header, rows of nothing but NULL would hide that.
    let is_unseen = layout.header == Header::NotFound && sources.iter().all(Option::is_none);
    if let Some(missing) = sources.iter().position(Option::is_none).filter(|_| !allows_missing || is_unseen) {
        let error = Error::bad_data(format!("file {file:?} has no column {:?}", wanted[missing]));
        return Err(match layout.header {
            Header::Present => error
                .with_detail(format!("Its header has {}.", excerpt(&layout.names.join(", "))))
                .with_hint("If files differ in their columns, set option union_by_name."),
            Header::NotFound | Header::Denied => error
                .with_detail("It has no header, so its columns are column1, column2 and so on.")
                .with_hint("If it does have one, set option header to true, and option skip if lines come before it."),
        });
    }
    let paired: HashSet<usize> = sources.iter().flatten().copied().collect();
    match layout.names.iter().enumerate().find(|&(index, _)| !allows_extra && !paired.contains(&index)) {
        Some((_, extra)) => Err(Error::bad_data(format!("file {file:?} has an unexpected column {extra:?}")).with_hint(
            "If files differ in their columns, set option union_by_name. To choose the columns to read, set option columns.",
        )),
        None => Ok(sources),
    }
}
