//! The options of a topic table, as defined and as one query overrides them.

use std::time::Duration;

use arrow::datatypes::{DataType, Fields};
use skein_api::{Error, OptionSpec, Options, Registration, Result};
use skein_proto::kafka::ErrorPolicy;
use skein_records::{Lookup, StructPolicy};
use skein_text::parse_interval;

use super::{declared_fields, topic_name};

pub(crate) const TABLE_OPTIONS: &[OptionSpec] = &[
    OptionSpec::text("topic", "The topic whose partitions form the table.").required(),
    OptionSpec::choice(
        "value_decode_mode",
        &["schema", "json", "binary", "string"],
        "How values become columns.",
    )
    .default("schema")
    .fixed(),
    OptionSpec::text("schema_subject", "The registry subject of values; by default, <topic>-value."),
    OptionSpec::choice("schema_lookup_policy", &["LATEST", "SCHEMA_ID"], "Which schemas shape the table.")
        .default("LATEST"),
    OptionSpec::text("output_schema_message_full_name", "The Protobuf message that values are."),
    OptionSpec::flag("confluent_wire_protocol", "Whether values begin with a magic byte and a schema id.")
        .default("true"),
    OptionSpec::choice(
        "error_handling_policy",
        &["FAIL", "FILL_NULL", "DROP_RECORD"],
        "What a record that cannot be decoded does.",
    )
    .default("FAIL"),
    OptionSpec::choice(
        "struct_mapping_policy",
        &["COMPOUND", "JSON", "FLATTEN", "VARIANT"],
        "What nested records become.",
    )
    .default("COMPOUND"),
    OptionSpec::choice(
        "key_decode_mode",
        &["binary", "string", "json", "schema_latest", "schema_id_prefix"],
        "How keys are read.",
    )
    .default("binary")
    .fixed(),
    OptionSpec::text("key_schema_subject", "The registry subject of keys; by default, <topic>-key."),
    OptionSpec::text("key_schema_message_full_name", "The Protobuf message that keys are."),
    OptionSpec::flag("key_confluent_wire_protocol", "Whether keys begin with a magic byte and a schema id.")
        .default("false"),
    OptionSpec::choice("header_value_type", &["binary", "string"], "How header values are read.")
        .default("binary")
        .fixed(),
    OptionSpec::text(
        "max_time_disorder",
        "How much older a record can be than one before it in its partition.",
    ),
    OptionSpec::text("iceberg_table", "The name of the table that has its history; by default, the topic's."),
    OptionSpec::text("archive_interval", "How often the server runs ARCHIVE on it."),
];

/// They say which rows a table has, which only its owner may.
const NOT_IN_QUERIES: [&str; 3] = ["topic", "iceberg_table", "archive_interval"];

/// The options that say how one half of a record is read.
struct Side {
    mode: &'static str,
    /// Those that only a mode with a registry subject takes.
    of_subject: &'static [&'static str],
}

const VALUE: Side = Side {
    mode: "value_decode_mode",
    of_subject: &[
        "schema_subject",
        "schema_lookup_policy",
        "output_schema_message_full_name",
        "confluent_wire_protocol",
    ],
};
const KEY: Side = Side {
    mode: "key_decode_mode",
    of_subject: &["key_schema_subject", "key_schema_message_full_name", "key_confluent_wire_protocol"],
};

/// A table's options, checked against each other.
pub(crate) struct TableOptions {
    pub(crate) topic: String,
    pub(crate) value: Decoding,
    pub(crate) key: Decoding,
    /// `None` lets a recursive schema have JSON, and others structs.
    pub(crate) structs: Option<StructPolicy>,
    pub(crate) error_policy: ErrorPolicy,
    pub(crate) header_value_type: DataType,
    /// In milliseconds.
    pub(crate) max_time_disorder: Option<i64>,
    pub(crate) iceberg_table: Option<String>,
    /// Whether the table has no definition.
    pub(crate) is_discovered: bool,
}

#[derive(PartialEq)]
pub(crate) enum Decoding {
    Binary,
    String,
    Json {
        declared: Option<Fields>,
    },
    Subject(SubjectChoice),
    /// By the subject if the registry has it, or else by what the newest records look like.
    Detected(SubjectChoice),
}

#[derive(Clone, PartialEq)]
pub(crate) struct SubjectChoice {
    pub(crate) name: String,
    pub(crate) lookup: Lookup,
    pub(crate) message: Option<String>,
    pub(crate) prefixed: bool,
}

impl TableOptions {
    pub(crate) fn of(registration: &Registration) -> Result<Self> {
        let declared = registration.declared_columns.as_deref().map(declared_fields);
        if declared.is_some() && registration.options.text(VALUE.mode) != Some("json") {
            return Err(Error::invalid("only a topic of plain JSON can have its columns declared")
                .with_hint("Leave the columns out, or set value_decode_mode = 'json'."));
        }
        Self::read(&registration.options, declared, false)
    }

    /// As one query has a defined table.
    pub(crate) fn overridden(registration: &Registration, overrides: &[(String, String)]) -> Result<Self> {
        let stored = &registration.options;
        let given = with_topic(stored.require("topic")?, overrides)?;
        let is_changed = |name| given.is_given(name) && given.text(name) != stored.text(name);
        let is_outdated = |name: &str| {
            given.is_given(name)
                || [VALUE, KEY].iter().any(|side| side.of_subject.contains(&name) && is_changed(side.mode))
                || name == "confluent_wire_protocol" && is_changed("schema_lookup_policy")
        };
        let merged: Vec<_> =
            stored.masked().filter(|(name, _)| !is_outdated(name)).chain(given.masked()).collect();
        let declared = registration.declared_columns.as_deref().map(declared_fields);
        Self::read(&Options::check(TABLE_OPTIONS, "a topic table", merged)?, declared, false)
    }

    /// As one query has a topic for which no table is defined.
    pub(crate) fn discovered(topic: &str, overrides: &[(String, String)]) -> Result<Self> {
        Self::read(&with_topic(topic, overrides)?, None, true)
    }

    pub(crate) fn has_json_structs(&self) -> bool {
        self.structs == Some(StructPolicy::Json)
    }

    fn read(options: &Options, declared: Option<Fields>, is_discovered: bool) -> Result<Self> {
        let topic = topic_name(options.require("topic")?)?;
        archive_interval(options)?;
        let is_open = |name| is_discovered && !options.is_given(name);
        let detects = |side: &Side| is_open(side.mode) && side.of_subject.iter().all(|name| is_open(name));
        let (mut value, mut key) = (value(options, topic, declared)?, key(options, topic)?);
        for (side, decoding, suffix) in [(VALUE, &mut value, "value"), (KEY, &mut key, "key")] {
            if detects(&side) {
                let name = format!("{topic}-{suffix}");
                let usual = SubjectChoice { name, lookup: Lookup::Latest, message: None, prefixed: true };
                *decoding = Decoding::Detected(usual);
            }
        }
        Ok(Self {
            topic: topic.to_owned(),
            value,
            key,
            structs: Some(structs(options)?).filter(|_| !is_open("struct_mapping_policy")),
            error_policy: match options.require("error_handling_policy")? {
                "FILL_NULL" => ErrorPolicy::FillNull,
                "DROP_RECORD" => ErrorPolicy::DropRecord,
                _ => ErrorPolicy::Fail,
            },
            header_value_type: match options.require("header_value_type")? {
                "string" => DataType::Utf8,
                _ => DataType::Binary,
            },
            max_time_disorder: milliseconds(options, "max_time_disorder")?,
            iceberg_table: options.text("iceberg_table").filter(|name| !name.is_empty()).map(str::to_owned),
            is_discovered,
        })
    }
}

fn with_topic(topic: &str, overrides: &[(String, String)]) -> Result<Options> {
    let is_given = |fixed: &&str| overrides.iter().any(|(name, _)| name.eq_ignore_ascii_case(fixed));
    if let Some(name) = NOT_IN_QUERIES.into_iter().find(is_given) {
        let hint = if name == "topic" {
            "Name the other topic as the table."
        } else {
            "Set it with CREATE TABLE or ALTER TABLE."
        };
        return Err(Error::invalid(format!("option {name:?} cannot be set in a query")).with_hint(hint));
    }
    let overrides = overrides.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    Options::check(TABLE_OPTIONS, "a topic table", overrides.chain([("topic", topic)]))
}

fn value(options: &Options, topic: &str, declared: Option<Fields>) -> Result<Decoding> {
    let mode = options.require(VALUE.mode)?;
    if mode != "schema" {
        return without_subject(options, &VALUE, declared);
    }
    let lookup = match options.require("schema_lookup_policy")? {
        "LATEST" => Lookup::Latest,
        _ if options.is_given("confluent_wire_protocol") => {
            return Err(inapplicable("confluent_wire_protocol", "schema_lookup_policy", "SCHEMA_ID"));
        }
        _ => Lookup::SchemaId,
    };
    Ok(Decoding::Subject(SubjectChoice {
        name: options.text("schema_subject").map_or_else(|| format!("{topic}-value"), str::to_owned),
        lookup,
        message: options.text("output_schema_message_full_name").map(str::to_owned),
        prefixed: options.flag("confluent_wire_protocol"),
    }))
}

fn key(options: &Options, topic: &str) -> Result<Decoding> {
    let (lookup, prefixed) = match options.require(KEY.mode)? {
        "schema_latest" => (Lookup::Latest, options.flag("key_confluent_wire_protocol")),
        mode @ "schema_id_prefix" if options.is_given("key_confluent_wire_protocol") => {
            return Err(inapplicable("key_confluent_wire_protocol", KEY.mode, mode));
        }
        "schema_id_prefix" => (Lookup::SchemaId, true),
        _ => return without_subject(options, &KEY, None),
    };
    let name = options.text("key_schema_subject").map_or_else(|| format!("{topic}-key"), str::to_owned);
    let message = options.text("key_schema_message_full_name").map(str::to_owned);
    Ok(Decoding::Subject(SubjectChoice { name, lookup, message, prefixed }))
}

fn without_subject(options: &Options, side: &Side, declared: Option<Fields>) -> Result<Decoding> {
    let mode = options.require(side.mode)?;
    // To say that values have no prefix, or to spell out the default policy, does no harm.
    let is_harmless = |name: &str| match name {
        "confluent_wire_protocol" => !options.flag(name),
        "schema_lookup_policy" => options.text(name) == Some("LATEST"),
        _ => false,
    };
    if let Some(name) = side.of_subject.iter().find(|name| options.is_given(name) && !is_harmless(name)) {
        return Err(inapplicable(name, side.mode, mode));
    }
    Ok(match mode {
        "json" => Decoding::Json { declared },
        "string" => Decoding::String,
        _ => Decoding::Binary,
    })
}

fn inapplicable(option: &str, other: &str, value: &str) -> Error {
    Error::invalid(format!("option {option:?} does not apply when {other} is '{value}'"))
}

fn structs(options: &Options) -> Result<StructPolicy> {
    match options.require("struct_mapping_policy")? {
        "COMPOUND" => Ok(StructPolicy::Compound),
        "JSON" => Ok(StructPolicy::Json),
        other => Err(Error::unsupported(format!("struct_mapping_policy = '{other}' is not supported"))
            .with_hint("Use 'COMPOUND' or 'JSON'.")),
    }
}

pub(crate) fn archive_interval(options: &Options) -> Result<Option<Duration>> {
    match milliseconds(options, "archive_interval")? {
        Some(..1000) => Err(Error::invalid("option \"archive_interval\" must be at least 1 second")
            .with_hint("To stop archiving the table, set it to NULL.")),
        interval => Ok(interval.map(|its| Duration::from_millis(its.unsigned_abs()))),
    }
}

fn milliseconds(options: &Options, name: &str) -> Result<Option<i64>> {
    const DAY: i64 = 86_400_000;
    let Some(interval) = options.text(name) else { return Ok(None) };
    let parts =
        parse_interval(interval).filter(|its| its.months >= 0 && its.days >= 0 && its.nanoseconds >= 0);
    let parts = parts.ok_or_else(|| {
        Error::invalid(format!("invalid value {interval:?} for option {name:?}"))
            .with_hint("Use an interval that is not negative, such as '5 minutes'.")
    })?;
    let days = i64::from(parts.months) * 31 + i64::from(parts.days);
    Ok(Some(days.saturating_mul(DAY).saturating_add(parts.nanoseconds / 1_000_000)))
}
