//! The column types of a JSON Schema. Only what bears on a type is read: records are not validated.

mod documents;

use std::collections::{HashMap, HashSet};
use std::{mem, ptr};

use serde_json::Value;
use skein_error::{Error, Result};

use self::documents::{Documents, Resource, Resources, invalid};
use super::connect::{is_stored_as, primitive_type};
use crate::columns::MAX_DEPTH;
use crate::shape::{MAX_SIZE, OnConflict, Row, Scalar, Shape, recursion_error};
use crate::value::Logical;
use crate::{RegisteredSchema, StructPolicy};

/// Of schemas within schemas, by way of references and combinations too.
const MAX_NESTING: usize = 128;

pub(crate) fn row(schema: &RegisteredSchema, structs: StructPolicy) -> Result<Row> {
    let documents = Documents::parse(schema)?;
    let resources = documents.resources()?;
    let mut mapper = Mapper {
        resources: &resources,
        structs,
        entered: Vec::new(),
        followed: HashMap::new(),
        path: Vec::new(),
        depth: 0,
        size: 0,
    };
    if !matches!(resources.main.root, Value::Object(_) | Value::Bool(_)) {
        return Err(invalid("it is not an object"));
    }
    mapper.shape(resources.main.root, &resources.main).map(Row::of)
}

struct Mapper<'a> {
    resources: &'a Resources<'a>,
    structs: StructPolicy,
    /// The schemas being mapped, outermost first.
    entered: Vec<&'a Value>,
    /// Where each `$ref` has led, since finding out may take a search.
    followed: HashMap<*const Value, (&'a Value, Resource<'a>)>,
    path: Vec<&'a str>,
    /// Levels of Arrow nesting around the schema being mapped.
    depth: usize,
    size: usize,
}

impl<'a> Mapper<'a> {
    /// JSON stands for any value, so it gives way to whatever else the schema says.
    fn shape(&mut self, schema: &'a Value, resource: &Resource<'a>) -> Result<Shape> {
        self.size += 1;
        if self.size > MAX_SIZE || self.entered.len() > MAX_NESTING {
            return Err(Error::limit_exceeded(format!(
                "JSON Schema expands to more than {MAX_SIZE} types, or nests more than {MAX_NESTING} deep"
            )));
        }
        self.entered.push(schema);
        let mut shape = self.own_shape(schema, resource)?;
        if let Some(reference) = schema["$ref"].as_str() {
            shape = intersect(self.referred(schema, reference, resource)?, shape);
        }
        for part in schema["allOf"].as_array().into_iter().flatten() {
            shape = intersect(shape, self.shape(part, resource)?);
        }
        if let Some(branches) = schema["oneOf"].as_array().or(schema["anyOf"].as_array())
            && shape == Shape::JSON
        {
            shape = self.one_of(branches, resource)?;
        }
        self.entered.pop();
        Ok(shape)
    }

    fn referred(&mut self, schema: &'a Value, reference: &str, resource: &Resource<'a>) -> Result<Shape> {
        let known = self.followed.get(&ptr::from_ref(schema)).cloned();
        let Some((target, resource)) = known.or_else(|| self.resources.follow(reference, resource)) else {
            return Err(invalid(format!("$ref {reference:?} leads nowhere"))
                .with_hint("Register the schema that it names, and list it among this one's references."));
        };
        self.followed.insert(schema, (target, resource.clone()));
        match self.structs {
            _ if !self.entered.iter().any(|entered| ptr::eq(*entered, target)) => {
                self.shape(target, &resource)
            }
            StructPolicy::Json => Ok(Shape::JSON),
            StructPolicy::Compound => Err(recursion_error(&self.path, reference)),
        }
    }

    fn one_of(&mut self, branches: &'a [Value], resource: &Resource<'a>) -> Result<Shape> {
        let branches: Vec<_> = branches.iter().filter(|branch| branch["type"] != "null").collect();
        if let [only] = branches[..] {
            return self.shape(only, resource);
        }
        // Only scalars can share a column, so what lies within the others is of no account.
        let outer_depth = mem::replace(&mut self.depth, MAX_DEPTH);
        let outer_structs = mem::replace(&mut self.structs, StructPolicy::Json);
        let shapes: Result<Vec<_>> =
            branches.into_iter().map(|branch| self.shape(branch, resource)).collect();
        (self.depth, self.structs) = (outer_depth, outer_structs);
        Ok(any_of(shapes?))
    }

    fn own_shape(&mut self, schema: &'a Value, resource: &Resource<'a>) -> Result<Shape> {
        let names = type_names(schema);
        match names[..] {
            [] => Ok(Shape::JSON),
            [only] | [only, "null"] | ["null", only] => self.of_type(only, schema, resource),
            _ => Ok(any_of(names.into_iter().map(|name| scalar(name, schema).unwrap_or(Shape::JSON)))),
        }
    }

    fn of_type(&mut self, name: &str, schema: &'a Value, resource: &Resource<'a>) -> Result<Shape> {
        if let Some(scalar) = scalar(name, schema) {
            return Ok(scalar);
        }
        let properties = schema["properties"].as_object().filter(|properties| !properties.is_empty());
        let values = schema["additionalProperties"].as_object().filter(|values| !values.is_empty());
        Ok(match (name, properties) {
            _ if self.depth + 2 > MAX_DEPTH => Shape::JSON,
            ("array", _) if schema["items"].is_object() && schema["prefixItems"].is_null() => {
                Shape::List(self.part(1, &schema["items"], resource)?.into())
            }
            ("object", Some(_)) if self.depth > 0 && self.structs == StructPolicy::Json => Shape::JSON,
            ("object", Some(properties)) => {
                let mut properties: Vec<_> = properties.iter().collect();
                // Connect's converter writes them in the order of a hash table, and says which it meant.
                properties
                    .sort_by_key(|(_, property)| property["connect.index"].as_u64().unwrap_or(u64::MAX));
                let members = properties.into_iter().map(|(name, property)| {
                    self.size += name.len() / 64;
                    self.path.push(name);
                    let shape = self.part(1, property, resource)?;
                    self.path.pop();
                    Ok((name.clone(), shape))
                });
                Shape::Struct(members.collect::<Result<_>>()?)
            }
            ("object", None) if values.is_some() && schema["patternProperties"].is_null() => Shape::map(
                Shape::Scalar(Scalar::Text),
                self.part(2, &schema["additionalProperties"], resource)?,
            ),
            _ => Shape::JSON,
        })
    }

    fn part(&mut self, levels: usize, schema: &'a Value, resource: &Resource<'a>) -> Result<Shape> {
        self.depth += levels;
        let shape = self.shape(schema, resource)?;
        self.depth -= levels;
        Ok(shape)
    }
}

/// Those that the schema states, or else those that its other keywords imply.
fn type_names(schema: &Value) -> Vec<&str> {
    let mut names: Vec<&str> = match &schema["type"] {
        Value::String(name) => vec![name],
        Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
        _ if schema["properties"].is_object() => vec!["object"],
        _ if schema["items"].is_object() => vec!["array"],
        _ => {
            schema["enum"].as_array().into_iter().flatten().chain(schema.get("const")).map(type_of).collect()
        }
    };
    names.sort_unstable();
    names.dedup();
    names
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_i64() => "integer",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

fn scalar(type_name: &str, schema: &Value) -> Option<Shape> {
    let connect_type = schema["connect.type"].as_str();
    let connect_name = schema["connect.name"].as_str().or(schema["title"].as_str());
    let logical = connect_name.and_then(|name| Logical::of_connect(name, &schema["connect.parameters"]));
    if let Some(logical) = logical.filter(|&logical| is_stored_as(logical, connect_type.unwrap_or(type_name)))
    {
        return Some(Shape::Logical(logical));
    }
    let plain = match (type_name, schema["format"].as_str()) {
        ("string", Some("date-time")) => return Some(Shape::Logical(Logical::IsoTimestamp { zoned: true })),
        ("string", Some("date")) => return Some(Shape::Logical(Logical::IsoDate)),
        ("string", Some("time")) => return Some(Shape::Logical(Logical::IsoTime)),
        ("string", Some("uuid")) => return Some(Shape::Logical(Logical::Uuid)),
        ("string", _) => Scalar::Text,
        ("integer", _) => Scalar::Int64,
        ("number", _) => Scalar::Float64,
        ("boolean", _) => Scalar::Boolean,
        ("null", _) => Scalar::Null,
        _ => return None,
    };
    Some(Shape::Scalar(connect_type.and_then(primitive_type).unwrap_or(plain)))
}

/// The type of a value that is one of several scalars.
fn any_of(shapes: impl IntoIterator<Item = Shape>) -> Shape {
    // Two ways to write one type cannot be told apart in a record.
    let is_ambiguous = |shape: &Shape| match shape {
        Shape::Logical(logical) => !logical.is_text(),
        shape => *shape == Shape::Scalar(Scalar::Binary),
    };
    shapes.into_iter().fold(Shape::Scalar(Scalar::Null), |mut all, shape| {
        let clashes = all != shape && [&all, &shape].iter().all(|one| one.scalar() != Some(Scalar::Null));
        if clashes && (is_ambiguous(&all) || is_ambiguous(&shape)) {
            return Shape::JSON;
        }
        all.merge(shape, OnConflict::Json).map_or(Shape::JSON, |()| all)
    })
}

/// The type of a value that is both.
fn intersect(one: Shape, other: Shape) -> Shape {
    match (one, other) {
        (Shape::Scalar(Scalar::Json), other) => other,
        (Shape::Scalar(Scalar::Text), Shape::Logical(format)) if format.is_text() => Shape::Logical(format),
        (Shape::Struct(members), Shape::Struct(more)) => {
            let known: HashSet<String> = members.iter().map(|(name, _)| name.clone()).collect();
            let (shared, added): (Vec<_>, Vec<_>) =
                more.into_iter().partition(|(name, _)| known.contains(name));
            let mut shared: HashMap<_, _> = shared.into_iter().collect();
            let members = members.into_iter().map(|(name, shape)| {
                let shape = intersect(shape, shared.remove(&name).unwrap_or(Shape::JSON));
                (name, shape)
            });
            Shape::Struct(members.chain(added).collect())
        }
        (one, _) => one,
    }
}
