//! A client of the Confluent Schema Registry API.

mod http;
mod schema;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Deserialize;
use skein_error::{Error, Result};

pub use self::schema::{Reference, RegisteredSchema, SchemaKind};
use crate::{Endpoint, EndpointConfig};

const MAX_VERSIONS: usize = 1000;
const MAX_REFERENCES: usize = 256;
/// Of one schema's text and that of its references together.
const MAX_SCHEMA_BYTES: usize = 16 << 20;
const MAX_CACHE_BYTES: usize = 64 << 20;

/// One registry. Share it, since it keeps connections and the schemas that it has fetched by id.
///
/// A call fails with `NotFound` only if the registry itself says that it lacks the subject or id
/// asked for, `PermissionDenied` if it refuses the login, and `Unavailable` if it cannot be reached,
/// fails, is late or does not answer as a registry does.
pub struct Registry {
    endpoint: Endpoint,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    schemas: HashMap<u32, Arc<RegisteredSchema>>,
    bytes: usize,
}

/// What the registry says of a schema, whether asked by id or by subject.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    id: Option<u32>,
    schema: String,
    schema_type: Option<SchemaKind>,
    references: Option<Vec<Link>>,
}

#[derive(Clone, Deserialize, PartialEq, Eq, Hash)]
struct Link {
    name: String,
    subject: String,
    version: i32,
}

impl Registry {
    /// Checks the configuration. Nothing is dialled until a schema is asked for.
    pub fn new(config: EndpointConfig) -> Result<Self> {
        let endpoint = Endpoint::new("schema registry", "schema_registry_url", config)?;
        Ok(Self { endpoint, cache: Mutex::default() })
    }

    /// Whether it answers as a registry does, and admits us.
    pub async fn ping(&self) -> Result<()> {
        // A subject that is not there has a short answer, where the list of all may be huge.
        self.endpoint.within_deadline(self.version("skein-access-test", "latest")).await.map(drop)
    }

    /// The newest version of a subject. Always asks the registry.
    pub async fn latest(&self, subject: &str) -> Result<RegisteredSchema> {
        self.endpoint
            .within_deadline(async {
                let Some(answer) = self.version(subject, "latest").await? else {
                    return Err(no_subject(subject));
                };
                self.complete(answer).await
            })
            .await
    }

    /// Every version of a subject, oldest first. Always asks the registry, and each version has a
    /// deadline of its own.
    pub async fn versions(&self, subject: &str) -> Result<Vec<RegisteredSchema>> {
        let too_many = || {
            Error::limit_exceeded(format!(
                "subject {subject:?} has more than {MAX_VERSIONS} versions, or {} MiB of them",
                MAX_CACHE_BYTES >> 20
            ))
            .with_hint("Use schema_lookup_policy = 'LATEST', or delete old versions.")
        };
        let path = ["subjects", subject, "versions"];
        let numbers = self.endpoint.within_deadline(self.get::<BTreeSet<i32>>(&path)).await?;
        let numbers = numbers.unwrap_or_default();
        if numbers.len() > MAX_VERSIONS {
            return Err(too_many());
        }
        let (mut versions, mut bytes) = (Vec::new(), 0);
        for number in numbers {
            let fetch = async {
                match self.version(subject, &number.to_string()).await? {
                    Some(answer) => self.complete(answer).await.map(Some),
                    // It has been deleted since it was listed.
                    None => Ok(None),
                }
            };
            let version = self.endpoint.within_deadline(fetch).await?;
            bytes += version.as_ref().map_or(0, RegisteredSchema::bytes);
            if bytes > MAX_CACHE_BYTES {
                return Err(too_many());
            }
            versions.extend(version);
        }
        if versions.is_empty() { Err(no_subject(subject)) } else { Ok(versions) }
    }

    async fn complete(&self, version: Answer) -> Result<RegisteredSchema> {
        let id = version.id.ok_or_else(|| self.not_a_registry("The schema has no id."))?;
        self.follow_references(id, version).await
    }

    /// The schema with an id. Ids are never reused, so the answer is cached.
    pub async fn by_id(&self, id: u32) -> Result<Arc<RegisteredSchema>> {
        if let Some(schema) = self.cache.lock().schemas.get(&id) {
            return Ok(schema.clone());
        }
        let fetch = async {
            let Some(answer) = self.get(&["schemas", "ids", &id.to_string()]).await? else {
                return Err(Error::not_found(format!("schema {id} was not found in the registry"))
                    .with_hint("Check that the catalog points at the registry the producer uses."));
            };
            self.follow_references(id, answer).await
        };
        let schema = Arc::new(self.endpoint.within_deadline(fetch).await?);
        self.cache.lock().insert(schema.clone());
        Ok(schema)
    }

    async fn version(&self, subject: &str, version: &str) -> Result<Option<Answer>> {
        self.get(&["subjects", subject, "versions", version]).await
    }

    /// Walks the references depth first, so that each is listed after those that it needs.
    async fn follow_references(&self, id: u32, answer: Answer) -> Result<RegisteredSchema> {
        enum Visit {
            Enter(Link),
            Leave(Reference),
        }
        let enter = |links: Option<Vec<Link>>| links.into_iter().flatten().rev().map(Visit::Enter);

        let mut pending: Vec<Visit> = enter(answer.references).collect();
        let mut seen = HashSet::new();
        let mut bytes = answer.schema.len();
        let mut references = Vec::new();
        while let Some(visit) = pending.pop() {
            match visit {
                Visit::Leave(reference) => references.push(reference),
                Visit::Enter(link) if !seen.insert(link.clone()) => {}
                Visit::Enter(Link { name, subject, version }) => {
                    let Some(target) = self.version(&subject, &version.to_string()).await? else {
                        return Err(Error::bad_data(format!(
                            "schema {id} refers to version {version} of subject {subject:?}, \
                             which was not found in the registry"
                        )));
                    };
                    bytes += target.schema.len();
                    if seen.len() > MAX_REFERENCES || bytes > MAX_SCHEMA_BYTES {
                        return Err(Error::limit_exceeded(format!(
                            "schema {id} has more than {MAX_REFERENCES} references, or {} MiB of them",
                            MAX_SCHEMA_BYTES >> 20
                        )));
                    }
                    pending.push(Visit::Leave(Reference { name, text: target.schema }));
                    pending.extend(enter(target.references));
                }
            }
        }
        Ok(RegisteredSchema {
            id,
            kind: answer.schema_type.unwrap_or_default(),
            text: answer.schema,
            references,
        })
    }
}

fn no_subject(subject: &str) -> Error {
    Error::not_found(format!("subject {subject:?} was not found in the registry"))
}

impl Cache {
    fn insert(&mut self, schema: Arc<RegisteredSchema>) {
        let bytes = schema.bytes();
        // So many schemas are rare enough that starting afresh will do for eviction.
        if self.bytes + bytes > MAX_CACHE_BYTES {
            *self = Self::default();
        }
        self.bytes += bytes;
        self.schemas.insert(schema.id, schema);
    }
}
