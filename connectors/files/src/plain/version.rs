//! One listing of plain files, with its columns settled.

use std::sync::Arc;

use arrow::datatypes::{FieldRef, Fields, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;
use skein_api::{Error, FilterSupport, PinnedTable, Result, Scan, ScanRequest, from_datafusion};
use skein_text::Matching;

use super::partitions::{Key, Partitions};
use super::{Found, Layout, position_by_name};
use crate::mapping::named;
use crate::nested::with_type;
use crate::plan::plan;
use crate::{DataFile, Format, Mapping, with_text_views};

pub(super) struct Version {
    pub(super) schema: SchemaRef,
    mapping: Mapping,
    layout: Layout,
    files: Vec<DataFile>,
    partitions: Partitions,
}

impl Found {
    /// The columns of the files, then the keys of their folders.
    pub(super) async fn inferred(self, given: &Fields) -> Result<Version> {
        let mut columns = self.infer(given).await?;
        // A column that is in the files too is read from them.
        let keys = self.keys(true)?.into_iter().filter(|key| position_by_name(&columns, &key.name).is_none());
        let typed = |key: Key| match position_by_name(given, &key.name) {
            Some(position) => (with_type(&key.inferred(), given[position].data_type().clone()), key),
            None => (key.inferred(), key),
        };
        let keys: Vec<_> = keys.map(typed).collect();
        columns.extend(keys.iter().map(|(field, _)| Arc::clone(field)));
        if let Some(unknown) = given.iter().find(|field| position_by_name(&columns, field.name()).is_none()) {
            return Err(Error::invalid(format!("the files have no column {:?}", unknown.name()))
                .suggest(unknown.name(), columns.iter().map(|column| column.name())));
        }
        let schema = Arc::new(with_text_views(&Schema::new(columns)));
        let matching = Matching::Name { allows_missing: self.unites(), allows_extra: false };
        self.version(schema, keys.into_iter().map(|(_, key)| key).collect(), matching)
    }

    pub(super) fn declared(self, columns: &SchemaRef) -> Result<Version> {
        let (keys, matching) = (self.keys(false)?, self.declared_matching(true));
        self.version(Arc::clone(columns), keys, matching)
    }

    pub(super) fn declared_matching(&self, allows_extra: bool) -> Matching {
        match self.format {
            Format::Csv if !self.unites() => Matching::Position,
            _ => Matching::Name { allows_missing: self.unites(), allows_extra },
        }
    }

    /// See [`Key::all_of`] for `own_too`.
    pub(super) fn keys(&self, own_too: bool) -> Result<Vec<Key>> {
        if self.set.options.given.flag("hive_partitioning") {
            Key::all_of(&self.listing, own_too)
        } else {
            Ok(Vec::new())
        }
    }

    pub(super) fn unites(&self) -> bool {
        self.set.options.given.flag("union_by_name")
    }

    /// Each key that names a column fills it.
    pub(super) fn version(self, schema: SchemaRef, keys: Vec<Key>, matching: Matching) -> Result<Version> {
        let fields = schema.fields();
        let column_of = |key: Key| Some((Arc::clone(&fields[position_by_name(fields, &key.name)?]), key));
        let keys: Vec<(FieldRef, Key)> = keys.into_iter().filter_map(column_of).collect();
        let stored = fields.iter().filter(|field| keys.iter().all(|(filled, _)| filled != *field));
        let columns = Arc::new(Schema::new(stored.cloned().collect::<Fields>()));
        Ok(Version {
            mapping: Mapping::fresh(&schema),
            layout: Layout { format: self.format, options: self.set.options, columns, matching },
            partitions: Partitions::new(&keys, self.listing.files.len())?,
            files: self.listing.files,
            schema,
        })
    }
}

impl Version {
    fn with_partition_values(&self, position: usize) -> Result<DataFile> {
        let values = &self.partitions.0;
        let constant = |(field, column): (&FieldRef, _)| {
            let value = ScalarValue::try_from_array(column, position).map_err(from_datafusion)?;
            Ok((named(&self.mapping.columns, field)?.id, value))
        };
        let columns = values.schema_ref().fields().iter().zip(values.columns().iter().map(AsRef::as_ref));
        Ok(DataFile {
            constants: columns.map(constant).collect::<Result<_>>()?,
            ..self.files[position].clone()
        })
    }
}

#[async_trait]
impl PinnedTable for Version {
    fn version(&self) -> String {
        format!("{} {} files", self.files.len(), self.layout.format)
    }

    fn filter_support(&self, filter: &Expr) -> FilterSupport {
        if self.partitions.decide(filter) { FilterSupport::Superset } else { FilterSupport::NotTaken }
    }

    async fn plan_scan(&self, request: &ScanRequest) -> Result<Scan> {
        let may_match = self.partitions.may_match(&request.filters);
        let kept = (0..self.files.len()).filter(|position| may_match[*position]);
        let files: Vec<_> =
            kept.map(|position| self.with_partition_values(position)).collect::<Result<_>>()?;
        let kept = files.len();
        let mut scan = plan(&self.mapping, Some(&self.layout), files, request)?;
        crate::note_pruning(&mut scan, self.files.len(), kept);
        Ok(scan)
    }
}
