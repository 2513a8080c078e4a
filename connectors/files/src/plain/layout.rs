//! How the columns of plain files are matched with those of their table.

use arrow::datatypes::{DataType, FieldRef, SchemaRef};
use skein_api::{Error, Result};
use skein_text::Matching;

use crate::nested::children;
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
    /// Refuses a file whose columns are not the table's, at any depth, unless that was allowed.
    pub(crate) fn check_columns(&self, stored: &[FieldRef]) -> Result<()> {
        self.check_fields(self.columns.fields(), stored, "")
    }

    fn check_fields(&self, wanted: &[FieldRef], stored: &[FieldRef], parent: &str) -> Result<()> {
        let Matching::Name { allows_missing, allows_extra } = self.matching else { return Ok(()) };
        let refuse = |difference: String| {
            Err(Error::bad_data(difference)
                .with_hint("To read NULL where a file lacks a column, set option union_by_name."))
        };
        for field in wanted {
            let path = format!("{parent}{}", field.name());
            match position_by_name(stored, field.name()) {
                Some(position) => {
                    self.check_types(field.data_type(), stored[position].data_type(), &path)?;
                }
                None if allows_missing => {}
                None => return refuse(format!("it has no column {path:?}")),
            }
        }
        match stored.iter().find(|field| position_by_name(wanted, field.name()).is_none()) {
            Some(extra) if !allows_extra => {
                let path = format!("{parent}{}", extra.name());
                refuse(format!("it has column {path:?}, which the first file lacks"))
            }
            _ => Ok(()),
        }
    }

    fn check_types(&self, wanted: &DataType, stored: &DataType, path: &str) -> Result<()> {
        let is_declared = matches!(self.matching, Matching::Name { allows_extra: true, .. });
        match (wanted, stored) {
            (DataType::Struct(wanted), DataType::Struct(stored)) => {
                self.check_fields(wanted, stored, &format!("{path}."))
            }
            (DataType::Timestamp(_, None), DataType::Timestamp(_, Some(_))) if !is_declared => {
                Err(Error::bad_data(format!("column {path:?} has a time zone, which would be lost"))
                    .with_hint(
                        "Make it a TIMESTAMPTZ with option types. Times with no zone are then in UTC.",
                    ))
            }
            _ => (children(wanted).iter().zip(children(stored))).try_for_each(|(wanted, stored)| {
                self.check_types(wanted.data_type(), stored.data_type(), path)
            }),
        }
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
