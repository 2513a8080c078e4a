//! Files that were added from outside the lake. They are read by name, and their paths may hold columns.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use datafusion::common::ScalarValue;
use percent_encoding::percent_decode_str;
use skein_api::{Error, Result};
use skein_files::StoredNames;

use crate::database::Transaction;
use crate::lake::unsupported;
use crate::metadata::{ListedFile, id_list};
use crate::schema::Column;
use crate::table::DuckLakeTable;
use crate::text;

/// By id.
pub(crate) struct NameMappings<'a>(HashMap<i64, NameMapping<'a>>);

#[derive(Default)]
struct NameMapping<'a> {
    stored: Arc<StoredNames>,
    /// Each column that a `key=value` folder holds, with its key.
    in_path: Vec<(&'a Column, String)>,
}

impl<'a> NameMappings<'a> {
    pub(crate) async fn load(
        transaction: &dyn Transaction,
        table: &'a DuckLakeTable,
        files: &BTreeMap<i64, ListedFile>,
    ) -> Result<Self> {
        let mut mappings = HashMap::<i64, NameMapping>::new();
        let ids = BTreeSet::from_iter(files.values().filter_map(|file| file.name_mapping));
        if ids.is_empty() {
            return Ok(Self(mappings));
        }
        let sql = format!(
            "SELECT m.mapping_id, m.type, n.target_field_id, n.source_name, n.is_partition \
             FROM ducklake_column_mapping m JOIN ducklake_name_mapping n ON n.mapping_id = m.mapping_id \
             WHERE m.mapping_id IN ({})",
            id_list(ids)
        );
        let rows: Vec<(i64, String, i32, String, Option<bool>)> = transaction.select(&sql, &[]).await?;
        for (id, kind, field, name, is_in_path) in rows {
            if kind != "map_by_name" {
                return Err(unsupported(&table.path, &format!("a column mapping of type {kind}")));
            }
            let mapping = mappings.entry(id).or_default();
            if is_in_path == Some(true) {
                let column =
                    table.columns.tree.iter().find(|column| column.id == field && column.is_readable);
                mapping.in_path.extend(column.map(|column| (column, name)));
            } else {
                Arc::make_mut(&mut mapping.stored).insert(field, name);
            }
        }
        Ok(Self(mappings))
    }

    pub(crate) fn apply(&self, ListedFile { data, name_mapping, .. }: &mut ListedFile) -> Result<()> {
        let Some(id) = name_mapping else { return Ok(()) };
        let in_file = |error: Error| error.context(format!("file {:?} cannot be mapped", data.location));
        let mapping =
            self.0.get(id).ok_or_else(|| in_file(Error::bad_data(format!("mapping {id} is missing"))))?;
        let constants = mapping
            .in_path
            .iter()
            .map(|(column, key)| Ok((column.id, in_path(&data.location, key, column)?)));
        data.constants = constants.collect::<Result<_>>().map_err(in_file)?;
        data.names = Some(Arc::clone(&mapping.stored));
        Ok(())
    }
}

/// As DuckDB reads Hive's folders. Of two with one key, the outer counts.
fn in_path(location: &str, key: &str, column: &Column) -> Result<ScalarValue> {
    let (folders, _) = location.rsplit_once('/').unwrap_or_default();
    let mut pairs = folders.split('/').filter_map(|folder| folder.split_once('='));
    let (_, value) = pairs
        .find(|(its, _)| *its == key || percent_decode_str(its).decode_utf8_lossy() == key)
        .ok_or_else(|| Error::bad_data(format!("its path has no folder for column {key:?}")))?;
    let is_null = value == "__HIVE_DEFAULT_PARTITION__"
        || value.eq_ignore_ascii_case("NULL")
        || value.is_empty() && column.declared != "varchar";
    if is_null {
        return Ok(ScalarValue::Null);
    }
    text::value(&percent_decode_str(value).decode_utf8_lossy(), column)
}
