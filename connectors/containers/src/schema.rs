//! A file's schema, cut down to what says where its values lie.

use apache_avro::Schema;
use apache_avro::schema::{Name, NamesRef, Namespace, ResolvedSchema};
use serde_json::Value as Json;
use skein_error::{Error, Result};

use crate::malformed;

const MAX_SCHEMA_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 32;
/// With each named type counted wherever it is used.
const MAX_TYPES: usize = 100_000;

pub(crate) enum Layout {
    Fixed(usize),
    Integer,
    Sized,
    /// Decoding copies a symbol, or the name of every field, for each value. `text` is their length.
    Enum {
        text: usize,
    },
    Record {
        fields: Vec<Layout>,
        text: usize,
    },
    Union(Vec<Layout>),
    Array(Box<Layout>),
    Map(Box<Layout>),
}

/// The text to give `apache-avro`, and the layout that it will read by.
pub(crate) fn restate(text: &[u8]) -> Result<(Vec<u8>, Layout)> {
    if text.len() > MAX_SCHEMA_BYTES {
        return Err(Error::limit_exceeded(format!(
            "its schema is longer than {} MiB",
            MAX_SCHEMA_BYTES >> 20
        )));
    }
    let invalid = |cause: String| malformed("its schema is not valid").with_detail(cause);
    let mut json = serde_json::from_slice(text).map_err(|error| invalid(error.to_string()))?;
    strip(&mut json).map_err(|error| invalid(error.to_string()))?;
    let schema = Schema::parse(&json).map_err(|error| invalid(error.to_string()))?;
    let resolved = ResolvedSchema::try_from(&schema).map_err(|error| invalid(error.to_string()))?;
    let layout = Expansion { names: resolved.get_names(), types: 0 }.layout(&schema, &None, 0)?;
    Ok((json.to_string().into_bytes(), layout))
}

/// Defaults and aliases matter only in a reader's schema. With its logical type, `apache-avro` would
/// decode a fixed-width UUID as if it had a length.
fn strip(json: &mut Json) -> apache_avro::AvroResult<()> {
    match json {
        Json::Array(items) => items.iter_mut().try_for_each(strip),
        Json::Object(members) => {
            members.retain(|key, _| !matches!(key.as_str(), "logicalType" | "default" | "aliases"));
            members.get("name").and_then(Json::as_str).map(Name::new).transpose()?;
            members.values_mut().try_for_each(strip)
        }
        _ => Ok(()),
    }
}

struct Expansion<'a> {
    names: &'a NamesRef<'a>,
    types: usize,
}

impl Expansion<'_> {
    fn layout(&mut self, schema: &Schema, namespace: &Namespace, depth: usize) -> Result<Layout> {
        self.types += 1;
        if depth > MAX_DEPTH || self.types > MAX_TYPES {
            return Err(Error::limit_exceeded(format!(
                "its schema is more than {MAX_DEPTH} levels deep, or expands to more than {MAX_TYPES} types"
            )));
        }
        let names = self.names;
        let mut inner = |schema, namespace| self.layout(schema, namespace, depth + 1);
        Ok(match schema {
            Schema::Null => Layout::Fixed(0),
            Schema::Boolean => Layout::Fixed(1),
            Schema::Float => Layout::Fixed(4),
            Schema::Double => Layout::Fixed(8),
            Schema::Fixed(fixed) => Layout::Fixed(fixed.size),
            Schema::Int | Schema::Long => Layout::Integer,
            Schema::Bytes | Schema::String => Layout::Sized,
            Schema::Enum(its) => {
                Layout::Enum { text: its.symbols.iter().map(String::len).max().unwrap_or(0) }
            }
            Schema::Array(array) => Layout::Array(inner(&array.items, namespace)?.into()),
            Schema::Map(map) => Layout::Map(inner(&map.types, namespace)?.into()),
            Schema::Union(union) => Layout::Union(
                union.variants().iter().map(|variant| inner(variant, namespace)).collect::<Result<_>>()?,
            ),
            Schema::Record(record) => {
                let namespace = record.name.fully_qualified_name(namespace).namespace;
                let fields = record.fields.iter().map(|field| inner(&field.schema, &namespace));
                let text = record.fields.iter().map(|field| field.name.len()).sum();
                Layout::Record { fields: fields.collect::<Result<_>>()?, text }
            }
            Schema::Ref { name } => {
                let name = name.fully_qualified_name(namespace);
                let named =
                    names.get(&name).ok_or_else(|| malformed(format!("type {name} is not defined")))?;
                inner(named, &name.namespace)?
            }
            _ => return Err(malformed("its schema has an unknown type")),
        })
    }
}
