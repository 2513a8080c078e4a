//! Finds each field of a table in a file, at any depth: by id, or by name.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::common::ScalarValue;
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use skein_api::{Error, Result};
use skein_proto::files as proto;

use super::convert::{Conversion, Source, constant};
use super::source::position_field;
use crate::mapping::named;
use crate::nested::{children, with_children, with_type};
use crate::plain::position_by_name;
use crate::wire::{self, Recipe, listed};
use crate::{FieldMapping, POSITION_ID, StoredNames};

/// What the decoder calls each row's position. It must be the name of no stored column.
pub(super) const POSITION: &str = "\0position";

/// How to get the requested columns out of one file.
pub(super) struct Resolution {
    /// All the file's columns, with the types to decode them as.
    pub(super) file_schema: SchemaRef,
    /// One for each requested column.
    pub(super) sources: Vec<Source>,
    /// Likewise, for the columns of each of the split's deleted keys.
    pub(super) key_sources: Vec<Vec<Source>>,
}

impl Resolution {
    pub(super) fn new(
        requested: &Schema,
        recipe: &Recipe,
        mut stored: Vec<FieldRef>,
        split: &proto::Split,
    ) -> Result<Self> {
        let (mapping, constants) = (&recipe.mapping, split.constants.iter());
        let constants =
            constants.map(|constant| Ok((constant.field_id, wire::decode_value(&constant.value)?)));
        let lookup = match (&recipe.layout, split.names) {
            (Some(_), _) => Lookup::TableName,
            (None, Some(position)) => Lookup::StoredName(listed(&recipe.names, position)?),
            (None, None) => Lookup::Id,
        };
        let resolver = Resolver { constants: constants.collect::<Result<_>>()?, lookup };

        let is_known = |field: &FieldRef| {
            id_of(field).is_some()
                || mapping.columns.iter().any(|column| column.aliases.contains(field.name()))
        };
        let reads_columns = !requested.fields().is_empty() || !split.deleted_keys.is_empty();
        if let Some(layout) = &recipe.layout {
            layout.check_columns(&stored)?;
        } else if matches!(lookup, Lookup::Id) && reads_columns && !stored.iter().any(is_known) {
            return Err(unidentified("its columns"));
        }
        let sources = resolver.fields(requested.fields(), &mapping.columns, &mut stored)?;
        let key_sources = split.deleted_keys.iter().map(|&position| {
            let keys = listed(&recipe.deleted_keys, position)?;
            resolver.fields(keys.columns.fields(), &keys.mapping.columns, &mut stored)
        });
        let key_sources = key_sources.collect::<Result<_>>()?;
        Ok(Self { file_schema: Arc::new(Schema::new(stored)), sources, key_sources })
    }

    /// The file's columns that are used, less the fields that are not, and then perhaps the position.
    pub(super) fn columns(&self) -> Vec<FieldRef> {
        let sources = Vec::from_iter(self.sources.iter().chain(self.key_sources.iter().flatten()));
        let stored = self.file_schema.fields().iter();
        let used = stored.filter_map(|field| Some(with_type(field, used_part(field, &sources)?)));
        used.chain(self.reads(POSITION).then(position_field)).collect()
    }

    pub(super) fn reads(&self, column: &str) -> bool {
        self.sources.iter().any(|source| matches!(source, Source::Stored(name, _) if name == column))
    }
}

struct Resolver<'a> {
    constants: HashMap<i32, ScalarValue>,
    lookup: Lookup<'a>,
}

/// What a field is found by.
#[derive(Clone, Copy)]
enum Lookup<'a> {
    Id,
    StoredName(&'a StoredNames),
    /// In a plain file.
    TableName,
}

impl Resolver<'_> {
    /// Resolves the fields of one struct, and gives each of `stored` the type to decode it as.
    fn fields(
        &self,
        wanted: &[FieldRef],
        mappings: &[FieldMapping],
        stored: &mut [FieldRef],
    ) -> Result<Vec<Source>> {
        let source = |field: &FieldRef| {
            let mapping = named(mappings, field)?;
            if let Some(value) = self.constants.get(&mapping.id) {
                return fill(field, Some(value));
            }
            if mapping.id == POSITION_ID {
                return Ok(Source::Stored(POSITION.to_owned(), Conversion::Cast));
            }
            let found = match self.lookup {
                Lookup::Id => find(mapping, stored)?,
                Lookup::StoredName(names) => names.get(&mapping.id).and_then(|name| find_named(name, stored)),
                Lookup::TableName => find_named(field.name(), stored),
            };
            match found {
                Some(stored) => {
                    Ok(Source::Stored(stored.name().clone(), self.field(field, mapping, stored)?))
                }
                None => fill(field, mapping.default.as_ref()),
            }
        };
        wanted.iter().map(source).collect()
    }

    fn field(&self, wanted: &Field, mapping: &FieldMapping, stored: &mut FieldRef) -> Result<Conversion> {
        use DataType::{FixedSizeList, LargeList, List, Map, Struct};
        let (from, to) = (stored.data_type(), wanted.data_type());
        let mut inner = children(from).to_vec();
        let (conversion, decoded) = match (from, to) {
            (Struct(_), Struct(fields)) => {
                let has_ids = inner.iter().any(|field| id_of(field).is_some());
                let has_aliases = mapping.children.iter().any(|child| !child.aliases.is_empty());
                if matches!(self.lookup, Lookup::Id) && !has_ids && !has_aliases {
                    return Err(unidentified(&format!("the fields of {:?}", stored.name())));
                }
                let sources = self.fields(fields, &mapping.children, &mut inner)?;
                (Conversion::Struct(sources), with_children(from, inner))
            }
            (List(_), List(_) | LargeList(_) | FixedSizeList(..)) | (Map(..), Map(..)) => {
                let entries = children(to).iter().zip(&mut inner).enumerate();
                let conversions = entries
                    .map(|(position, (child, stored))| {
                        self.field(child, mapping.child(to, position, child)?, stored)
                    })
                    .collect::<Result<_>>()?;
                (Conversion::Entries(conversions), with_children(from, inner))
            }
            _ => {
                let between = match self.lookup {
                    Lookup::TableName => Conversion::declared,
                    Lookup::Id | Lookup::StoredName(_) => Conversion::promoted,
                };
                let conversion = between(from, to).ok_or_else(|| {
                    let name = wanted.name();
                    Error::bad_data(format!(
                        "field {name:?} is stored as {from}, which cannot be read as {to}"
                    ))
                })?;
                (conversion, cheapest_decoding(from, to))
            }
        };
        *stored = with_type(stored, decoded);
        Ok(conversion)
    }
}

/// By its id, or else among the fields that have none, by an alias.
fn find<'a>(mapping: &FieldMapping, stored: &'a mut [FieldRef]) -> Result<Option<&'a mut FieldRef>> {
    let by_id = stored.iter().enumerate().find(|(_, field)| id_of(field) == Some(mapping.id));
    let by_alias = || {
        stored
            .iter()
            .enumerate()
            .find(|(_, field)| id_of(field).is_none() && mapping.aliases.contains(field.name()))
    };
    let Some((index, found)) = by_id.or_else(by_alias) else {
        return Ok(None);
    };
    let is_twin = |field: &&FieldRef| field.name() == found.name() || id_of(field) == Some(mapping.id);
    if stored.iter().filter(is_twin).count() > 1 {
        return Err(Error::bad_data(format!("another field has the name or the id of {:?}", found.name())));
    }
    Ok(stored.get_mut(index))
}

fn find_named<'a>(name: &str, stored: &'a mut [FieldRef]) -> Option<&'a mut FieldRef> {
    stored.get_mut(position_by_name(stored, name)?)
}

fn id_of(field: &Field) -> Option<i32> {
    field.metadata().get(PARQUET_FIELD_ID_META_KEY)?.parse().ok()
}

fn fill(field: &Field, value: Option<&ScalarValue>) -> Result<Source> {
    let value = value.unwrap_or(&ScalarValue::Null);
    if value.is_null() && !field.is_nullable() {
        return Err(Error::bad_data(format!("it has no values for required field {:?}", field.name())));
    }
    constant(value, field.data_type())
        .map(Source::Constant)
        .map_err(|error| error.context(format!("could not convert the value of field {:?}", field.name())))
}

fn unidentified(fields: &str) -> Error {
    Error::bad_data(format!("{fields} have no field ids, and the table has no name mapping for them"))
}

/// The decoder can lay out text and label a zone by itself, which spares a copy.
fn cheapest_decoding(from: &DataType, to: &DataType) -> DataType {
    use DataType::*;
    match (from, to) {
        (Utf8, Utf8View | LargeUtf8) | (Binary, BinaryView | LargeBinary) => to.clone(),
        // The decoder checks only annotated text, so the cast has to see the bytes.
        (Binary, Utf8View) => BinaryView,
        (Timestamp(unit, _), Timestamp(_, Some(zone))) => Timestamp(*unit, Some(Arc::clone(zone))),
        _ => from.clone(),
    }
}

/// The type of a stored field less what none of `sources` reads, if they read it at all.
fn used_part(stored: &Field, sources: &[&Source]) -> Option<DataType> {
    let uses = Vec::from_iter(sources.iter().filter_map(|source| match source {
        Source::Stored(name, conversion) if name == stored.name() => Some(conversion),
        _ => None,
    }));
    (!uses.is_empty()).then(|| narrow(stored.data_type(), &uses))
}

fn narrow(stored: &DataType, uses: &[&Conversion]) -> DataType {
    let (mut members, mut elements) = (Vec::new(), Vec::new());
    for conversion in uses {
        match conversion {
            Conversion::Struct(sources) => members.extend(sources),
            Conversion::Entries(conversions) => elements.extend(conversions),
            _ => return stored.clone(),
        }
    }
    let narrowed = match stored {
        DataType::Struct(fields) => {
            let used = fields.iter().filter_map(|field| Some(with_type(field, used_part(field, &members)?)));
            let used = Vec::from_iter(used);
            // Only a field can tell where the struct itself is NULL.
            if used.is_empty() { fields.iter().take(1).cloned().collect() } else { used }
        }
        DataType::List(element) => vec![with_type(element, narrow(element.data_type(), &elements))],
        // DataFusion reads a map whole.
        _ => return stored.clone(),
    };
    with_children(stored, narrowed)
}
