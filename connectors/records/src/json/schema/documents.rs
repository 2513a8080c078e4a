//! A JSON Schema with those that it refers to, and what each `$ref` leads to.

use percent_encoding::percent_decode_str;
use serde_json::Value;
use skein_error::{Error, Result};
use url::Url;

use crate::RegisteredSchema;

/// The base of a document that has no absolute address. Nothing is ever fetched from one.
const NOWHERE: &str = "registry:///";

/// The schema itself comes first, under no name.
pub(super) struct Documents(Vec<(String, Value)>);

/// A document, or a schema within one that has an address of its own.
#[derive(Clone)]
pub(super) struct Resource<'a> {
    pub(super) root: &'a Value,
    address: Url,
}

pub(super) struct Resources<'a> {
    pub(super) main: Resource<'a>,
    /// With the name that the registry has for each, if any.
    all: Vec<(&'a str, Resource<'a>)>,
}

impl Documents {
    pub(super) fn parse(schema: &RegisteredSchema) -> Result<Self> {
        let references = schema.references.iter().map(|reference| (reference.name.as_str(), &reference.text));
        let documents = [("", &schema.text)].into_iter().chain(references).map(|(name, text)| {
            let json = serde_json::from_str(text).map_err(|error| match name {
                "" => invalid(error),
                _ => invalid(format!("{error} of reference {name:?}")),
            })?;
            Ok((name.to_owned(), json))
        });
        documents.collect::<Result<_>>().map(Self)
    }

    pub(super) fn resources(&self) -> Result<Resources<'_>> {
        let nowhere = Url::parse(NOWHERE).map_err(|error| Error::internal(error.to_string()))?;
        let mut all = Vec::new();
        for (name, root) in &self.0 {
            let named = Resource { root, address: nowhere.join(name).unwrap_or_else(|_| nowhere.clone()) };
            let document = named.enter(root).unwrap_or_else(|| named.clone());
            all.push((name.as_str(), document.clone()));
            // Other documents may know it by the registry's name, whatever it calls itself.
            all.push(("", named));
            document.collect(root, &mut all);
        }
        let main = all.first().ok_or_else(|| Error::internal("JSON Schema has no document"))?.1.clone();
        Ok(Resources { main, all })
    }
}

impl<'a> Resource<'a> {
    /// The resource that `schema` begins, if it has an address of its own.
    fn enter(&self, schema: &'a Value) -> Option<Self> {
        let id = schema.get("$id")?.as_str().filter(|id| !id.is_empty() && !id.starts_with('#'))?;
        let mut address = self.address.join(id).ok()?;
        address.set_fragment(None);
        Some(Self { root: schema, address })
    }

    fn collect(&self, within: &'a Value, all: &mut Vec<(&'a str, Self)>) {
        for child in children(within) {
            let inner = self.enter(child);
            all.extend(inner.clone().map(|inner| ("", inner)));
            inner.as_ref().unwrap_or(self).collect(child, all);
        }
    }
}

impl<'a> Resources<'a> {
    /// The schema that a `$ref` in `from` means, and the resource that holds it.
    pub(super) fn follow(&self, reference: &str, from: &Resource<'a>) -> Option<(&'a Value, Resource<'a>)> {
        let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let resource = if address.is_empty() { from } else { self.find(address, from)? };
        let fragment = percent_decode_str(fragment).decode_utf8().ok()?;
        let schema = match fragment.chars().next() {
            None | Some('/') => resource.root.pointer(&fragment)?,
            Some(_) => anchored(resource.root, &fragment)?,
        };
        Some((schema, resource.clone()))
    }

    fn find(&self, address: &str, from: &Resource) -> Option<&Resource<'a>> {
        let absolute = from.address.join(address).ok();
        let by_name = self.all.iter().find(|(name, _)| *name == address);
        let by_address =
            || self.all.iter().find(|(_, resource)| Some(&resource.address) == absolute.as_ref());
        by_name.or_else(by_address).map(|(_, resource)| resource)
    }
}

fn anchored<'a>(schema: &'a Value, anchor: &str) -> Option<&'a Value> {
    let by_id = schema["$id"].as_str().and_then(|id| id.strip_prefix('#'));
    if schema["$anchor"] == anchor || by_id == Some(anchor) {
        return Some(schema);
    }
    children(schema).find_map(|child| anchored(child, anchor))
}

fn children(json: &Value) -> impl Iterator<Item = &Value> {
    let values = json.as_object().into_iter().flat_map(|object| object.values());
    values.chain(json.as_array().into_iter().flatten())
}

pub(super) fn invalid(problem: impl std::fmt::Display) -> Error {
    Error::bad_data(format!("invalid JSON Schema: {problem}"))
}
