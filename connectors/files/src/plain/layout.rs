//! How the columns of plain files are matched with those of their table.

use arrow::datatypes::{FieldRef, SchemaRef};
use skein_api::{Error, Result};
use skein_text::Matching;

use crate::{FileOptions, Format};

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub(crate) format: Format,
    pub(crate) options: FileOptions,
    /// Those that are in the files, and not in their paths.
    pub(crate) columns: SchemaRef,
    pub(crate) matching: Matching,
}

impl Layout {
    /// Refuses a file whose columns are not the table's, unless that was allowed.
    pub(crate) fn check_columns(&self, stored: &[FieldRef]) -> Result<()> {
        let Matching::Name { allows_missing, allows_extra } = self.matching else { return Ok(()) };
        let unmatched = |these: &[FieldRef], among: &[FieldRef]| {
            these
                .iter()
                .map(|field| field.name())
                .find(|name| position_by_name(among, name).is_none())
                .cloned()
        };
        let wanted = self.columns.fields();
        let difference = match (unmatched(wanted, stored), unmatched(stored, wanted)) {
            (Some(name), _) if !allows_missing => format!("it has no column {name:?}"),
            (_, Some(name)) if !allows_extra => format!("it has column {name:?}, which the first file lacks"),
            _ => return Ok(()),
        };
        Err(Error::bad_data(difference)
            .with_hint("To read NULL where a file lacks a column, set option union_by_name."))
    }
}

/// The field that is spelt exactly so, or else the only one that differs just in case.
pub(crate) fn position_by_name(fields: &[FieldRef], name: &str) -> Option<usize> {
    fields.iter().position(|field| field.name() == name).or_else(|| {
        let mut alike =
            (0..fields.len()).filter(|position| fields[*position].name().eq_ignore_ascii_case(name));
        alike.next().filter(|_| alike.next().is_none())
    })
}
