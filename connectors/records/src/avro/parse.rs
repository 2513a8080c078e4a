//! From a schema's JSON text to a [`Schema`].
//!
//! This is not left to `apache-avro`, whose parser panics on some bad names, forgets whether a
//! `uuid` is a string or a fixed, and refuses defaults that registries accept.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::rc::Rc;

use serde_json::Value;
use skein_error::{Error, Result};

use super::logical;
use super::schema::{Definition, Document, Field, Kind, Name, Schema};
use crate::RegisteredSchema;
use crate::columns::MAX_DEPTH;
use crate::shape::MAX_SIZE;

pub(super) fn parse(registered: &RegisteredSchema) -> Result<Document> {
    let mut parser = Parser::default();
    let mut document = |text: &str| {
        let json = serde_json::from_str(text).map_err(|error| parser.invalid(error))?;
        parser.schema(&json, "")
    };
    for reference in &registered.references {
        document(&reference.text)?;
    }
    let root = document(&registered.text)?;
    Ok(Document { root, _definitions: parser.definitions })
}

#[derive(Default)]
struct Parser {
    /// By full name. While a type's definition is being parsed, it is a [`Kind::Recursive`].
    named: HashMap<String, Rc<Schema>>,
    definitions: Vec<Rc<Schema>>,
    /// The fields that lead to the type being parsed.
    path: Vec<String>,
}

impl Parser {
    fn schema(&mut self, json: &Value, namespace: &str) -> Result<Rc<Schema>> {
        match json {
            Value::String(name) => self.by_name(name, json, namespace),
            Value::Array(branches) => self.union(branches, namespace),
            _ => match self.attribute(json, "type")? {
                Value::String(name) => match name.as_str() {
                    "record" | "error" => self.define(json, namespace, Self::record),
                    "enum" => self.define(json, namespace, Self::enumeration),
                    "fixed" => self.define(json, namespace, Self::fixed),
                    "array" => self.collection(json, "items", namespace, Kind::Array),
                    "map" => self.collection(json, "values", namespace, Kind::Map),
                    name => self.by_name(name, json, namespace),
                },
                wrapped => self.schema(wrapped, namespace),
            },
        }
    }

    fn by_name(&self, name: &str, json: &Value, namespace: &str) -> Result<Rc<Schema>> {
        let primitive = match name {
            "null" => Kind::Null,
            "boolean" => Kind::Boolean,
            "int" => Kind::Int,
            "long" => Kind::Long,
            "float" => Kind::Float,
            "double" => Kind::Double,
            "bytes" => Kind::Bytes,
            "string" => Kind::String,
            _ => return self.reference(name, namespace),
        };
        self.build(primitive, json)
    }

    fn reference(&self, name: &str, namespace: &str) -> Result<Rc<Schema>> {
        match self.named.get(&qualify(name, namespace)).or_else(|| self.named.get(name)) {
            Some(schema) => Ok(schema.clone()),
            None => Err(self.invalid(format!("type {name:?} is not defined"))),
        }
    }

    fn define(
        &mut self,
        json: &Value,
        namespace: &str,
        body: fn(&mut Self, Name, &Value) -> Result<Kind>,
    ) -> Result<Rc<Schema>> {
        let namespace = json.get("namespace").and_then(Value::as_str).unwrap_or(namespace);
        let full = qualify(self.text(json, "name")?, namespace);
        // References often repeat a shared type, so a later definition replaces an earlier one.
        let (name, definition) = (Name::new(full.clone(), &aliases(json)), Definition::default());
        let recursive = Kind::Recursive { name: name.clone(), definition: definition.clone() };
        self.named.insert(full.clone(), Schema::new(recursive, None).into());
        let kind = body(self, name, json)?;
        let schema = self.build(kind, json)?;
        definition.get_or_init(|| Rc::downgrade(&schema));
        self.definitions.push(schema.clone());
        self.named.insert(full, schema.clone());
        Ok(schema)
    }

    fn record(&mut self, name: Name, json: &Value) -> Result<Kind> {
        let namespace = name.full.rsplit_once('.').map_or("", |(namespace, _)| namespace);
        let fields = self.list(json, "fields")?.iter().map(|field| self.field(field, namespace));
        let fields = fields.collect::<Result<Vec<_>>>()?;
        self.check_distinct("field", fields.iter().map(|field| field.name.as_str()))?;
        Ok(Kind::Record { name, fields })
    }

    fn field(&mut self, json: &Value, namespace: &str) -> Result<Field> {
        let name = self.text(json, "name")?.to_owned();
        self.path.push(name.clone());
        let schema = self.schema(self.attribute(json, "type")?, namespace)?;
        self.path.pop();
        Ok(Field { name, aliases: aliases(json), schema, default: json.get("default").cloned() })
    }

    fn enumeration(&mut self, name: Name, json: &Value) -> Result<Kind> {
        let symbols = self.list(json, "symbols")?.iter().map(|symbol| symbol.as_str().map(str::to_owned));
        let symbols: Vec<_> =
            symbols.collect::<Option<_>>().ok_or_else(|| self.invalid("a symbol is not a string"))?;
        let default = symbols.iter().find(|symbol| json.get("default").is_some_and(|json| json == *symbol));
        Ok(Kind::Enum { name, default: default.cloned(), symbols })
    }

    fn fixed(&mut self, name: Name, json: &Value) -> Result<Kind> {
        let size = self.attribute(json, "size")?.as_u64().and_then(|size| usize::try_from(size).ok());
        Ok(Kind::Fixed { name, size: size.ok_or_else(|| self.invalid(r#""size" is not a count of bytes"#))? })
    }

    fn collection(
        &mut self,
        json: &Value,
        attribute: &str,
        namespace: &str,
        kind: fn(Rc<Schema>) -> Kind,
    ) -> Result<Rc<Schema>> {
        let item = self.schema(self.attribute(json, attribute)?, namespace)?;
        self.build(kind(item), json)
    }

    fn union(&mut self, branches: &[Value], namespace: &str) -> Result<Rc<Schema>> {
        let branches = branches.iter().map(|branch| self.schema(branch, namespace));
        let branches = branches.collect::<Result<Vec<_>>>()?;
        if branches.iter().any(|branch| matches!(branch.kind, Kind::Union(_))) {
            return Err(self.invalid("a union holds a union"));
        }
        self.check_distinct("union branch", branches.iter().map(|branch| branch.type_name()))?;
        self.build(Kind::Union(branches), &Value::Null)
    }

    fn build(&self, kind: Kind, json: &Value) -> Result<Rc<Schema>> {
        let logical = logical::parse(json, &kind);
        let schema = Schema::new(kind, logical);
        if schema.extent.depth > MAX_DEPTH {
            return Err(Error::limit_exceeded(format!("Avro schema is more than {MAX_DEPTH} levels deep")));
        }
        if schema.extent.size > MAX_SIZE {
            return Err(Error::limit_exceeded(format!(
                "Avro schema expands to more than {MAX_SIZE} types and symbols"
            )));
        }
        Ok(Rc::new(schema))
    }

    fn check_distinct<'a>(&self, noun: &str, mut names: impl Iterator<Item = &'a str>) -> Result<()> {
        let mut seen = HashSet::new();
        match names.find(|name| !seen.insert(*name)) {
            Some(name) => Err(self.invalid(format!("{noun} {name:?} appears twice"))),
            None => Ok(()),
        }
    }

    fn attribute<'a>(&self, json: &'a Value, name: &str) -> Result<&'a Value> {
        json.get(name).ok_or_else(|| self.invalid(format!("{name:?} is missing")))
    }

    fn text<'a>(&self, json: &'a Value, name: &str) -> Result<&'a str> {
        self.attribute(json, name)?.as_str().ok_or_else(|| self.invalid(format!("{name:?} is not a string")))
    }

    fn list<'a>(&self, json: &'a Value, name: &str) -> Result<&'a Vec<Value>> {
        self.attribute(json, name)?.as_array().ok_or_else(|| self.invalid(format!("{name:?} is not a list")))
    }

    fn invalid(&self, problem: impl Display) -> Error {
        Error::bad_data(match self.path.as_slice() {
            [] => format!("invalid Avro schema: {problem}"),
            path => format!("invalid Avro schema at field {:?}: {problem}", path.join(".")),
        })
    }
}

fn qualify(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() {
        name.trim_start_matches('.').to_owned()
    } else {
        format!("{namespace}.{name}")
    }
}

fn aliases(json: &Value) -> Vec<String> {
    let aliases = json.get("aliases").and_then(Value::as_array).into_iter().flatten();
    aliases.filter_map(Value::as_str).map(str::to_owned).collect()
}
