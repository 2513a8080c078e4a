//! Learning how a topic's values and keys are encoded, from the registry and from its records.

use skein_api::{Error, ErrorKind, Result};
use skein_records::{
    Format, JsonInference, Lookup, RegisteredSchema, Registry, SchemaKind, StructPolicy, Subject,
    split_prefix,
};

use crate::connector::Services;
use crate::history::{Link, Past, covers};
use crate::metadata::is_reserved;
use crate::options::{Decoding, SubjectChoice, TableOptions};
use crate::sample::{self, Sampled};
use crate::shape::TopicShape;

/// How many of a topic's newest offsets are looked at. The wider sample is for when the first holds
/// only tombstones, or aborted records.
const SAMPLE_OFFSETS: [u64; 2] = [1_000, 100_000];

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Value,
    Key,
}

pub(crate) struct Learner<'a> {
    services: &'a Services,
    options: &'a TableOptions,
    /// Until its history is first needed.
    link: Option<Link>,
    past: Option<Past>,
    /// Read once, for both sides, if either needs it.
    sample: Option<Vec<Sampled>>,
}

impl<'a> Learner<'a> {
    pub(crate) fn new(services: &'a Services, options: &'a TableOptions, link: Option<Link>) -> Self {
        Self { services, options, link, past: None, sample: None }
    }

    pub(crate) async fn shape(mut self) -> Result<TopicShape> {
        Ok(TopicShape::new(self.value().await?, self.key().await?))
    }

    pub(crate) async fn value(&mut self) -> Result<Format> {
        let format = self.format(&self.options.value, Side::Value).await?;
        refuse_reserved(&self.options.topic, format)
    }

    pub(crate) async fn key(&mut self) -> Result<Format> {
        let format = self.format(&self.options.key, Side::Key).await?;
        let unreadable = |error: Error| {
            error.context(format!("could not read the keys of topic {:?}", self.options.topic))
        };
        format.columns().map_err(unreadable)?;
        Ok(format)
    }

    async fn format(&mut self, decoding: &Decoding, side: Side) -> Result<Format> {
        let structs = self.options.structs.unwrap_or(StructPolicy::Compound);
        match decoding {
            Decoding::Binary => Ok(Format::Binary),
            Decoding::String => Ok(Format::String),
            Decoding::Json { declared: Some(columns) } => Ok(Format::Json(columns.clone())),
            Decoding::Json { declared: None } => {
                let (_, inferred) = infer(&self.sampled(side).await?, structs);
                let with_past = self.past(side).await?.and_then(|past| past.json(inferred.as_ref()));
                with_past.or(inferred).ok_or_else(|| no_json(&self.options.topic, side))
            }
            Decoding::Subject(choice) => {
                let versions = versions(self.services.registry()?, choice).await;
                self.subject(choice, versions.map_err(|error| with_subject_hint(error, side))?, side).await
            }
            Decoding::Detected(choice) => {
                let registered = self.registered(choice, side).await?;
                if self.past(side).await?.is_some_and(|past| past.has_whole_values(registered.as_ref())) {
                    return Ok(undecoded(&self.sampled(side).await?));
                }
                if let Some(format) = registered {
                    return Ok(format);
                }
                let detected = detect(&self.sampled(side).await?, structs, side);
                let inferred = Some(&detected).filter(|its| !its.is_undecoded());
                Ok(self.past(side).await?.and_then(|past| past.json(inferred)).unwrap_or(detected))
            }
        }
    }

    /// By the newest version of a subject, if there is one. By all, if the history has fields that it lacks.
    async fn registered(&mut self, choice: &SubjectChoice, side: Side) -> Result<Option<Format>> {
        let Some(registry) = &self.services.registry else { return Ok(None) };
        let newest = match versions(registry, choice).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            versions => self.subject(choice, versions?, side).await?,
        };
        let Some(stored) = self.past(side).await?.map(|past| past.columns.clone()) else {
            return Ok(Some(newest));
        };
        if covers(&newest, &stored) {
            return Ok(Some(newest));
        }
        let every = SubjectChoice { lookup: Lookup::SchemaId, ..choice.clone() };
        let merged = self.subject(&every, versions(registry, &every).await?, side).await?;
        Ok(Some(if covers(&merged, &stored) { merged } else { newest }))
    }

    /// The topic's history, which has a say in the columns of values only.
    async fn past(&mut self, side: Side) -> Result<Option<&Past>> {
        if side == Side::Key {
            return Ok(None);
        }
        if let Some(link) = self.link.take() {
            self.past = Past::find(&link).await?;
        }
        Ok(self.past.as_ref())
    }

    async fn subject(
        &mut self,
        choice: &SubjectChoice,
        versions: Vec<RegisteredSchema>,
        side: Side,
    ) -> Result<Format> {
        let message = match versions.last() {
            Some(newest) => self.message(choice, newest, side).await?,
            None => None,
        };
        let read_as = |structs| {
            let (versions, message) = (versions.clone(), message.clone());
            Format::Registered(Subject {
                versions,
                lookup: choice.lookup,
                structs,
                message,
                prefixed: choice.prefixed,
            })
        };
        Ok(match self.options.structs {
            Some(structs) => read_as(structs),
            None => [StructPolicy::Compound, StructPolicy::Json]
                .map(read_as)
                .into_iter()
                .find(|format| format.columns().is_ok())
                .unwrap_or_else(|| read_as(StructPolicy::Compound)),
        })
    }

    /// Which Protobuf message to read. `None` is the first.
    async fn message(
        &mut self,
        choice: &SubjectChoice,
        schema: &RegisteredSchema,
        side: Side,
    ) -> Result<Option<String>> {
        let subject = &choice.name;
        if choice.message.is_some() {
            return match schema.kind {
                SchemaKind::Protobuf => Ok(choice.message.clone()),
                kind => {
                    Err(Error::invalid(format!("subject {subject:?} is {kind}, and has no Protobuf message"))
                        .with_hint(format!("Leave {} out.", side.message_option())))
                }
            };
        }
        if self.options.is_discovered && choice.prefixed && schema.kind == SchemaKind::Protobuf {
            let named = |bytes: &&[u8]| {
                schema.message_of(split_prefix(bytes).ok().filter(|(id, _)| *id == schema.id)?.1)
            };
            if let Some(message) = self.sampled(side).await?.iter().rev().find_map(named) {
                return Ok(Some(message));
            }
        }
        match schema.messages()? {
            messages if messages.len() > 1 && side == Side::Value && !self.options.is_discovered => {
                Err(Error::invalid(format!("subject {subject:?} defines several messages"))
                    .with_hint(format!("Set {} to one of {}.", side.message_option(), messages.join(", "))))
            }
            _ => Ok(None),
        }
    }

    /// One side of the newest records, less the nulls.
    async fn sampled(&mut self, side: Side) -> Result<Vec<&[u8]>> {
        if self.sample.is_none() {
            for offsets in SAMPLE_OFFSETS {
                let records = sample::newest(&self.services.cluster, &self.options.topic, offsets).await?;
                if self.sample.insert(records).iter().any(|record| record.value.is_some()) {
                    break;
                }
            }
            if self.sample.as_ref().is_some_and(Vec::is_empty)
                && let Some(past) = self.past(Side::Value).await?
            {
                self.sample = Some(past.sample().await?);
            }
        }
        let records = self.sample.iter().flatten();
        Ok(records
            .filter_map(
                |record| if side == Side::Key { record.key.as_deref() } else { record.value.as_deref() },
            )
            .collect())
    }
}

impl Side {
    fn message_option(self) -> &'static str {
        match self {
            Self::Value => "output_schema_message_full_name",
            Self::Key => "key_schema_message_full_name",
        }
    }
}

async fn versions(registry: &Registry, choice: &SubjectChoice) -> Result<Vec<RegisteredSchema>> {
    match choice.lookup {
        Lookup::Latest => Ok(vec![registry.latest(&choice.name).await?]),
        Lookup::SchemaId => registry.versions(&choice.name).await,
    }
}

/// How many of the messages are JSON objects, and the format of those.
fn infer(messages: &[&[u8]], structs: StructPolicy) -> (usize, Option<Format>) {
    let mut inference = JsonInference::default();
    let objects = messages.iter().filter(|message| inference.observe(message)).count();
    (objects, inference.format(structs))
}

/// A few odd values among JSON are bad records, to be found. An odd key is as good as any other.
fn detect(messages: &[&[u8]], structs: StructPolicy, side: Side) -> Format {
    let needed = if side == Side::Key { messages.len() } else { messages.len() / 2 + 1 };
    match infer(messages, structs) {
        (objects, Some(format)) if objects >= needed => format,
        _ => undecoded(messages),
    }
}

fn undecoded(messages: &[&[u8]]) -> Format {
    let is_text = |message: &&[u8]| {
        let is_printed = |c: char| !c.is_control() || matches!(c, '\t' | '\n' | '\r' | '\x1b');
        std::str::from_utf8(message).is_ok_and(|text| text.chars().all(is_printed))
    };
    if !messages.is_empty() && messages.iter().all(is_text) { Format::String } else { Format::Binary }
}

pub(crate) fn refuse_reserved(topic: &str, values: Format) -> Result<Format> {
    match values.columns()?.fields().iter().find(|field| is_reserved(field.name())) {
        Some(field) => {
            Err(Error::invalid(format!("values of topic {topic:?} have a field named {:?}", field.name()))
                .with_detail("That name belongs to a metadata column of every topic table.")
                .with_hint("Read them whole, with value_decode_mode = 'string' or 'binary'."))
        }
        None => Ok(values),
    }
}

fn no_json(topic: &str, side: Side) -> Error {
    match side {
        Side::Value => Error::invalid(format!("could not infer columns for topic {topic:?}"))
            .with_detail("None of its newest records is a JSON object with a key.")
            .with_hint("Declare the columns after the table's name, or set value_decode_mode = 'string'."),
        Side::Key => Error::invalid(format!("could not infer fields for the keys of topic {topic:?}"))
            .with_detail("None of its newest keys is a JSON object with a member.")
            .with_hint("Set key_decode_mode = 'string'."),
    }
}

fn with_subject_hint(error: Error, side: Side) -> Error {
    match (error.kind(), side) {
        (ErrorKind::NotFound, Side::Value) => error.with_hint(
            "Name the subject with schema_subject or, if the topic has no schema, set value_decode_mode to \
             'json', 'string' or 'binary'.",
        ),
        (ErrorKind::NotFound, Side::Key) => error.with_hint(
            "Name the subject with key_schema_subject or, if the keys have no schema, set key_decode_mode to \
             'json', 'string' or 'binary'.",
        ),
        _ => error,
    }
}
