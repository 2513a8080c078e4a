//! Learning the columns of plain files.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Fields};
use futures::{StreamExt, TryStreamExt, stream};
use skein_api::{Error, Result};
use skein_text::{Inferred, Syntax};

use super::{Found, position_by_name};
use crate::nested::{children, with_type};
use crate::read::{in_file, open_orc, open_text, parquet_columns};
use crate::types::plain_fields;
use crate::{DataFile, Format};

pub(super) const CONCURRENT_SAMPLES: usize = 8;
/// So that a column is not typed by one small file in which it is empty, or whole.
const FILES_SAMPLED: usize = 8;

impl Found {
    /// Those of the first file, or of them all with `union_by_name`. Some have their types `given`.
    pub(super) async fn infer(&self, given: &Fields) -> Result<Vec<FieldRef>> {
        let columns = match self.format.syntax() {
            Some(syntax) => self.infer_text(syntax, given).await?,
            None => self.infer_typed().await?,
        };
        if columns.is_empty() {
            return Err(Error::bad_data(format!(
                "{:?} is empty, so its columns are not known",
                self.set.location
            ))
            .with_hint("Declare the columns."));
        }
        let retyped = |column: &FieldRef| match position_by_name(given, column.name()) {
            Some(position) => with_type(column, given[position].data_type().clone()),
            None => Arc::clone(column),
        };
        Ok(columns.iter().map(retyped).collect())
    }

    fn sampled(&self) -> usize {
        if self.unites() { usize::MAX } else { FILES_SAMPLED }
    }

    async fn infer_text(&self, syntax: Syntax, given: &Fields) -> Result<Fields> {
        let sample = async |file: &DataFile| {
            let text = open_text(file, self.set.storage.as_ref(), syntax, &self.set.options)?;
            in_file(&file.location, text.infer(given)).await
        };
        let files = self.listing.files.iter().filter(|file| file.size > 0);
        let samples: Vec<_> = files.take(self.sampled()).map(sample).collect();
        let (mut samples, mut columns) =
            (stream::iter(samples).buffered(CONCURRENT_SAMPLES), Inferred::default());
        while let Some(sample) = samples.try_next().await? {
            // An object need not have every key.
            let adds = self.unites() || syntax == Syntax::Json || columns.fields().is_empty();
            columns.merge(sample, adds);
        }
        Ok(columns.fields())
    }

    /// Looks past the first file only for columns that it leaves untyped.
    async fn infer_typed(&self) -> Result<Fields> {
        let samples: Vec<_> =
            self.listing.files.iter().take(self.sampled()).map(|file| self.columns_of(file)).collect();
        let at_once = if self.unites() { CONCURRENT_SAMPLES } else { 1 };
        let (mut samples, mut columns) = (stream::iter(samples).buffered(at_once), Vec::new());
        while let Some(sample) = samples.try_next().await? {
            let adds = self.unites() || columns.is_empty();
            merge(&mut columns, &sample, adds);
            if !self.unites() && !columns.iter().any(is_untyped) {
                break;
            }
        }
        plain_fields(&columns.into(), "", |of| matches!(of, DataType::Duration(_)).then(|| of.clone()))
    }

    /// Of a Parquet or an ORC file. A column that its writer saw only NULLs in may have no type.
    pub(super) async fn columns_of(&self, file: &DataFile) -> Result<Fields> {
        let storage = self.set.storage.as_ref();
        let columns = async {
            match self.format {
                Format::Orc => plain_fields(open_orc(file, storage).await?.schema().fields(), "", |_| None),
                _ => parquet_columns(file, storage, &self.set.task).await,
            }
        };
        let columns = in_file(&file.location, columns).await?;
        Ok(columns.iter().map(|column| column.as_ref().clone().with_nullable(true)).collect())
    }
}

fn is_untyped(field: &FieldRef) -> bool {
    field.data_type().is_null() || children(field.data_type()).iter().any(is_untyped)
}

fn merge(fields: &mut Vec<FieldRef>, more: &Fields, adds: bool) {
    let known = fields.len();
    for field in more {
        match position_by_name(&fields[..known], field.name()) {
            Some(same) => {
                fields[same] = with_type(&fields[same], wider(fields[same].data_type(), field.data_type()))
            }
            None if adds => fields.push(Arc::clone(field)),
            None => {}
        }
    }
}

/// A type for the values of both. One that does not fit after all is an error when it is read.
fn wider(one: &DataType, other: &DataType) -> DataType {
    use DataType::*;
    match (one, other) {
        _ if one == other => one.clone(),
        (Null, known) | (known, Null) => known.clone(),
        (Struct(fields), Struct(more)) => {
            let mut fields = fields.to_vec();
            merge(&mut fields, more, true);
            Struct(fields.into())
        }
        (List(one), List(other)) => DataType::new_list(wider(one.data_type(), other.data_type()), true),
        (Decimal128(_, one), Decimal128(_, other)) => Decimal128(38, *one.max(other)),
        (Decimal128(_, scale), integer) | (integer, Decimal128(_, scale)) if integer.is_integer() => {
            Decimal128(38, *scale)
        }
        _ if one.is_integer() && other.is_integer() => Int64,
        _ if one.is_numeric() && other.is_numeric() => Float64,
        (Timestamp(one, zone), Timestamp(other, other_zone)) => {
            Timestamp(*one.max(other), zone.clone().or_else(|| other_zone.clone()))
        }
        (Date32, moment @ Timestamp(..)) | (moment @ Timestamp(..), Date32) => moment.clone(),
        _ => Utf8,
    }
}
