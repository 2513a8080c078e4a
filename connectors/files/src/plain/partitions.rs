//! Folders named `key=value`, as columns.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, StringArray};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use datafusion::common::DFSchema;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::physical_expr::create_physical_expr;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use skein_api::{Error, Result};

use super::listing::Listing;
use crate::read::unreadable;

/// As Hive, Spark and Arrow name the folder for NULL.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Adds `key=value/` to a path.
pub(crate) fn push_folder(path: &mut String, key: &str, value: Option<&str>) {
    path.extend(utf8_percent_encode(key, ESCAPED));
    path.push('=');
    path.extend(utf8_percent_encode(value.unwrap_or(NULL), ESCAPED));
    path.push('/');
}

/// One key, and its value for each file.
pub(super) struct Key {
    pub(super) name: String,
    values: StringArray,
}

impl Key {
    /// Those below the listing's folder and, with `own_too`, those that its own path ends in.
    pub(super) fn all_of(listing: &Listing, own_too: bool) -> Result<Vec<Self>> {
        let own =
            listing.folder.split_inclusive('/').rev().take_while(|folder| own_too && folder.contains('='));
        let start = listing.folder.len() - own.map(str::len).sum::<usize>();
        let paths: Vec<_> = listing.files.iter().map(|file| pairs(&file.location[start..])).collect();
        let Some(first) = paths.first() else { return Ok(Vec::new()) };
        let has_same_keys =
            |path: &Vec<(String, _)>| path.iter().map(|(key, _)| key).eq(first.iter().map(|(key, _)| key));
        let repeats = first
            .iter()
            .enumerate()
            .any(|(level, (key, _))| first[..level].iter().any(|(outer, _)| outer == key));
        if let Some(odd) = paths.iter().position(|path| repeats || !has_same_keys(path)) {
            let (odd, first) = (&listing.files[odd].location, &listing.files[0].location);
            return Err(Error::bad_data(format!(
                "the key=value folders of file {odd:?} do not make columns"
            ))
            .with_detail(format_args!("Every file must have the keys of {first:?}, and each key once."))
            .with_hint("Narrow the path, or set option hive_partitioning to false."));
        }
        let key = |(level, (name, _)): (usize, &(String, _))| Self {
            name: name.clone(),
            values: paths.iter().map(|path| path[level].1.as_deref()).collect(),
        };
        Ok(first.iter().enumerate().map(key).collect())
    }

    /// A number or a date only if each value is spelt just as that would be: `007` is text.
    pub(super) fn inferred(&self) -> FieldRef {
        let is_exact = |to: &DataType| {
            let respelt = cast(&self.values, to).and_then(|typed| cast(&typed, &DataType::Utf8));
            self.values.null_count() < self.values.len()
                && respelt.is_ok_and(|text| *text.as_string() == self.values)
        };
        let data_type = [DataType::Int64, DataType::Date32].into_iter().find(is_exact);
        Arc::new(Field::new(&self.name, data_type.unwrap_or(DataType::Utf8), true))
    }

    fn typed(&self, field: &Field) -> Result<ArrayRef> {
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        cast_with_options(&self.values, field.data_type(), &strict).map_err(|cause| {
            unreadable(cause).context(format!("could not read the folders of key {:?}", self.name))
        })
    }
}

fn pairs(path: &str) -> Vec<(String, Option<String>)> {
    let decode = |text| percent_decode_str(text).decode_utf8().map_or_else(|_| text.to_owned(), Into::into);
    let folders = path.split_inclusive('/').filter_map(|segment| segment.strip_suffix('/')?.split_once('='));
    let named = folders.filter(|(key, _)| !key.is_empty());
    named.map(|(key, value)| (decode(key), (value != NULL).then(|| decode(value)))).collect()
}

/// The values of a table's partition columns, with a row for each file.
pub struct Partitions(pub RecordBatch);

impl Partitions {
    pub(super) fn new(columns: &[(FieldRef, Key)], files: usize) -> Result<Self> {
        let schema = Schema::new(columns.iter().map(|(field, _)| Arc::clone(field)).collect::<Vec<_>>());
        let values = columns.iter().map(|(field, key)| key.typed(field)).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(files));
        RecordBatch::try_new_with_options(Arc::new(schema), values, &options).map(Self).map_err(unreadable)
    }

    /// Whether a filter has one value for all the rows of a file.
    pub fn decide(&self, filter: &Expr) -> bool {
        let columns = filter.column_refs();
        !filter.is_volatile()
            && !columns.is_empty()
            && columns.iter().all(|column| self.0.column_by_name(&column.name).is_some())
    }

    /// For each file, whether it may match. A filter that fails here rules nothing out: the engine
    /// may never apply it to the row that it fails on.
    pub fn may_match(&self, filters: &[Expr]) -> Vec<bool> {
        let evaluate = |filter: &Expr| {
            let (properties, context) = (ExecutionProps::new(), PhysicalPlanningContext::default());
            let filter =
                create_physical_expr(filter, &DFSchema::try_from(self.0.schema())?, &properties, &context)?;
            filter.evaluate(&self.0)?.into_array(self.0.num_rows())
        };
        let mut kept = vec![true; self.0.num_rows()];
        for verdicts in filters.iter().filter_map(|filter| evaluate(filter).ok()) {
            for (kept, verdict) in kept.iter_mut().zip(verdicts.as_boolean_opt().into_iter().flatten()) {
                *kept &= verdict == Some(true);
            }
        }
        kept
    }
}
