//! Learning the columns of plain files.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Fields};
use futures::{StreamExt, TryStreamExt, stream};
use skein_api::{Error, Result};

use super::{Found, position_by_name};
use crate::nested::with_type;
use crate::read::{in_file, open_orc, open_text, parquet_columns};
use crate::types::plain_fields;
use crate::{DataFile, Format};

const CONCURRENT_SAMPLES: usize = 8;
/// So that a column of text files is not typed by one small file in which it is empty, or whole.
const TEXT_FILES_SAMPLED: usize = 8;

impl Found {
    /// Those of the first file, or of them all with `union_by_name`. Some have their types `given`.
    pub(super) async fn infer(&self, given: &Fields) -> Result<Vec<FieldRef>> {
        let unites = self.set.options.given.flag("union_by_name");
        let sampled = match self.format.syntax() {
            _ if unites => usize::MAX,
            Some(_) => TEXT_FILES_SAMPLED,
            None => 1,
        };
        let files = self.listing.files.iter().filter(|file| file.size > 0 || self.format.syntax().is_none());
        let samples: Vec<_> = files.take(sampled).map(|file| self.columns_of(file, given)).collect();
        let mut samples = stream::iter(samples).buffered(CONCURRENT_SAMPLES);
        let mut columns: Vec<FieldRef> = Vec::new();
        while let Some(sample) = samples.try_next().await? {
            // An object need not have every key.
            let adds = columns.is_empty() || unites || self.format == Format::Json;
            merge(&mut columns, &sample, adds);
        }
        if columns.is_empty() {
            return Err(Error::bad_data(format!(
                "{:?} is empty, so its columns are not known",
                self.set.location
            ))
            .with_hint("Declare the columns."));
        }
        let retyped = |column: FieldRef| match position_by_name(given, column.name()) {
            Some(position) => with_type(&column, given[position].data_type().clone()),
            None => column,
        };
        Ok(columns.into_iter().map(retyped).collect())
    }

    async fn columns_of(&self, file: &DataFile, given: &Fields) -> Result<Fields> {
        let (storage, options) = (self.set.storage.as_ref(), &self.set.options);
        let columns = async {
            match (self.format, self.format.syntax()) {
                (_, Some(syntax)) => {
                    Ok(open_text(file, storage, syntax, options)?.infer(given).await?.fields)
                }
                (Format::Orc, _) => {
                    plain_fields(open_orc(file, storage).await?.schema().fields(), "", |_| None)
                }
                _ => parquet_columns(file, storage, &self.set.task).await,
            }
        };
        let columns = in_file(&file.location, columns).await?;
        Ok(columns.iter().map(|column| column.as_ref().clone().with_nullable(true)).collect())
    }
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
        (Timestamp(one, zone), Timestamp(other, _)) => Timestamp(*one.max(other), zone.clone()),
        (Date32, moment @ Timestamp(..)) | (moment @ Timestamp(..), Date32) => moment.clone(),
        _ => Utf8,
    }
}
