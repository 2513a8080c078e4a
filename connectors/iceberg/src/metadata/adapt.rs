//! Restates a metadata file so that the `iceberg` crate's parser takes it.
//!
//! That parser refuses tables that other engines write and a reader must accept: defaults before
//! version 3, transforms that it does not know, and some types. It also keeps the references private.

use std::collections::{BTreeMap, HashMap};

use iceberg::spec::{PrimitiveType, Transform, Type};
use serde::Deserialize;
use serde_json::{Value as Json, json};

const NEWEST_FORMAT_VERSION: u64 = 3;

/// Stands in for `geometry` and `geography`, which are stored as WKB. Their bounds are corners.
pub(crate) const SHAPE: PrimitiveType = PrimitiveType::Fixed(0);

#[derive(Clone, Default)]
pub(super) struct Extras {
    /// By the ids of a schema and a field.
    pub(super) initial_defaults: HashMap<(i32, i32), Json>,
    /// By the id of a schema, one type in it that was replaced.
    pub(super) stand_ins: HashMap<i32, String>,
    /// The snapshot of each branch and tag.
    pub(super) references: BTreeMap<String, i64>,
}

/// Fails with the name of a feature that cannot be read. What is malformed is left for the parser.
pub(super) fn adapt(metadata: &mut Json) -> Result<Extras, String> {
    if let Some(version) = metadata["format-version"].as_u64().filter(|its| *its > NEWEST_FORMAT_VERSION) {
        return Err(format!("Iceberg format version {version}"));
    }
    for snapshot in members(metadata, "snapshots").filter_map(Json::as_object_mut) {
        if snapshot.remove("manifests").is_some() && !snapshot.contains_key("manifest-list") {
            return Err("snapshots with no manifest list".to_owned());
        }
        // These are optional in version 1, whose snapshots outlive an upgrade.
        if let Some(summary) = snapshot.entry("summary").or_insert(json!({})).as_object_mut() {
            summary.entry("operation").or_insert("overwrite".into());
        }
        snapshot.entry("sequence-number").or_insert(0.into());
    }
    sign_snapshot_ids(metadata);
    fill_in_counters(metadata);
    for list in ["partition-specs", "sort-orders"] {
        members(metadata, list).flat_map(|spec| members(spec, "fields")).for_each(adapt_transform);
    }
    members(metadata, "partition-spec").for_each(adapt_transform);
    _ = adapt_dropped_sources(metadata);

    let mut extras = Extras::default();
    members(metadata, "schemas").try_for_each(|schema| extras.adapt_schema(schema))?;
    metadata.get_mut("schema").map(|schema| extras.adapt_schema(schema)).transpose()?;
    let references = metadata["refs"].as_object().into_iter().flatten();
    extras.references =
        references.filter_map(|(name, its)| Some((name.clone(), its["snapshot-id"].as_i64()?))).collect();
    Ok(extras)
}

/// Only a writer needs these, and some leave them out.
fn fill_in_counters(metadata: &mut Json) {
    let newest = members(metadata, "snapshots").filter_map(|its| its["sequence-number"].as_i64()).max();
    let Some(fields) = metadata.as_object_mut() else { return };
    fields.entry("last-sequence-number").or_insert(newest.unwrap_or(0).into());
    fields.entry("sort-orders").or_insert(json!([]));
    fields.entry("default-sort-order-id").or_insert(0.into());
}

/// Some writers take an id for unsigned. Its 64 bits are kept.
fn sign_snapshot_ids(json: &mut Json) {
    json.as_array_mut().into_iter().flatten().for_each(sign_snapshot_ids);
    for (key, value) in json.as_object_mut().into_iter().flatten() {
        match value.as_u64() {
            Some(id) if key.ends_with("snapshot-id") => *value = id.cast_signed().into(),
            _ => sign_snapshot_ids(value),
        }
    }
}

/// A transform that is unknown, or has several sources, prunes nothing.
fn adapt_transform(field: &mut Json) {
    let Some(field) = field.as_object_mut() else { return };
    let sources = field.get("source-ids").and_then(Json::as_array).cloned().unwrap_or_default();
    let name = field.get("transform").and_then(Json::as_str);
    if sources.len() > 1 || name.is_some_and(|name| name.parse::<Transform>().is_err()) {
        field.insert("transform".to_owned(), "unknown".into());
    }
    if let Some(first) = sources.into_iter().next() {
        field.entry("source-id").or_insert(first);
    }
}

/// Version 1 retires a partition field by making it `void`, and its column may then be dropped. The
/// parser wants a column for each field of the default spec, and for `void` any will do.
fn adapt_dropped_sources(metadata: &mut Json) -> Option<()> {
    fn ids_in(declared: &Json) -> Vec<i32> {
        let fields = declared["fields"].as_array().into_iter().flatten();
        fields.flat_map(|field| ids_in(&field["type"]).into_iter().chain(id(&field["id"]))).collect()
    }
    let mut schemas = metadata["schemas"].as_array()?.iter();
    let columns = ids_in(schemas.find(|schema| schema["schema-id"] == metadata["current-schema-id"])?);
    let default = metadata["default-spec-id"].clone();
    let spec = members(metadata, "partition-specs").find(|spec| spec["spec-id"] == default)?;
    for field in members(spec, "fields").filter(|field| field["transform"] == "void") {
        let source = field.get_mut("source-id")?;
        if !columns.contains(&id(source)?) {
            *source = (*columns.first()?).into();
        }
    }
    Some(())
}

impl Extras {
    fn adapt_schema(&mut self, schema: &mut Json) -> Result<(), String> {
        self.adapt_type(id(&schema["schema-id"]).unwrap_or(0), schema)
    }

    /// The JSON parser's own limit on nesting bounds the depth.
    fn adapt_type(&mut self, schema: i32, declared: &mut Json) -> Result<(), String> {
        if let Some(name) = declared.as_str() {
            let stand_in = match name.split('(').next() {
                Some("geometry" | "geography") => SHAPE,
                // No file stores such a field.
                Some("unknown") => PrimitiveType::String,
                _ => return Type::deserialize(&*declared).map(drop).map_err(|_| format!("the type {name}")),
            };
            self.stand_ins.insert(schema, name.to_owned());
            *declared = serde_json::to_value(Type::Primitive(stand_in)).unwrap_or_default();
        }
        for field in members(declared, "fields").filter_map(Json::as_object_mut) {
            if let Some((default, id)) = field.remove("initial-default").zip(field.get("id").and_then(id)) {
                self.initial_defaults.insert((schema, id), default);
            }
            field.get_mut("type").map(|inner| self.adapt_type(schema, inner)).transpose()?;
        }
        for part in ["element", "key", "value"] {
            declared.get_mut(part).map(|inner| self.adapt_type(schema, inner)).transpose()?;
        }
        Ok(())
    }
}

fn id(value: &Json) -> Option<i32> {
    value.as_i64()?.try_into().ok()
}

fn members<'a>(object: &'a mut Json, key: &str) -> impl Iterator<Item = &'a mut Json> + use<'a> {
    object.get_mut(key).and_then(Json::as_array_mut).into_iter().flatten()
}
