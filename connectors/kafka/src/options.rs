//! The options of catalogs and tables, and the checks that their declarations cannot express.

use std::time::Duration;

use arrow::datatypes::DataType;
use skein_api::{Error, OptionSpec, Options, Registration, Result};
use skein_proto::kafka::ErrorPolicy;
use skein_records::{Registry, RegistryConfig};

use crate::broker::Connection;

pub(crate) const CATALOG_OPTIONS: &[OptionSpec] = &[
    OptionSpec::text(
        "initial_brokers",
        "The brokers to contact first, as a comma-separated list of host:port.",
    )
    .required()
    .address(),
    OptionSpec::text("schema_registry_url", "The http:// or https:// address of the Schema Registry.")
        .address(),
    OptionSpec::integer(
        "connection_timeout",
        1,
        3_600_000,
        "Milliseconds to wait for a broker or the registry.",
    )
    .default("5000"),
];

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
    OptionSpec::choice("schema_lookup_policy", &["LATEST", "SCHEMA_ID"], "Which schema shapes the table.")
        .default("LATEST"),
    OptionSpec::flag("confluent_wire_protocol", "Whether values begin with a magic byte and a schema id.")
        .default("true"),
    OptionSpec::choice(
        "error_handling_policy",
        &["FAIL", "FILL_NULL", "DROP_RECORD"],
        "What a value that cannot be decoded does.",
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
        &["binary", "string", "schema_latest", "schema_id_prefix"],
        "How keys are read.",
    )
    .default("binary")
    .fixed(),
    OptionSpec::choice("header_value_type", &["binary", "string"], "How header values are read.")
        .default("binary")
        .fixed(),
];

pub(crate) fn connection(options: &Options) -> Result<Connection> {
    let brokers =
        options.require("initial_brokers")?.split(',').map(|address| broker_address(address.trim()));
    let brokers = brokers.collect::<Result<Vec<_>>>()?.join(",");
    let milliseconds = options.integer("connection_timeout").unwrap_or_default();
    Ok(Connection { brokers, timeout: Duration::from_millis(milliseconds.unsigned_abs()) })
}

pub(crate) fn registry(options: &Options, timeout: Duration) -> Result<Option<Registry>> {
    let config = |url: &str| RegistryConfig { url: url.to_owned(), login: None, ca_pem: None, timeout };
    options.text("schema_registry_url").map(config).map(Registry::new).transpose()
}

fn broker_address(address: &str) -> Result<&str> {
    let is_name = |host: &str| !host.is_empty() && host.bytes().all(is_name_byte);
    let is_ipv6 = |host: &str| {
        let inner = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        inner.is_some_and(|inner| inner.parse::<std::net::Ipv6Addr>().is_ok())
    };
    let is_port = |port: &str| !port.starts_with('+') && port.parse::<std::num::NonZeroU16>().is_ok();
    if address.rsplit_once(':').is_some_and(|(host, port)| (is_name(host) || is_ipv6(host)) && is_port(port))
    {
        return Ok(address);
    }
    // Whatever precedes an `@` may be a password.
    let shown =
        address.rsplit_once('@').map_or_else(|| address.to_owned(), |(_, rest)| format!("...@{rest}"));
    Err(Error::invalid(format!("invalid address {shown:?} in option \"initial_brokers\""))
        .with_hint("Use a comma-separated list of host:port, such as 'kafka-1:9092,kafka-2:9092'."))
}

/// Host names and topic names share an alphabet.
fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b'-')
}

/// A table's options, checked against each other.
pub(crate) struct TableOptions {
    pub(crate) topic: String,
    pub(crate) values: ValueMode,
    pub(crate) error_policy: ErrorPolicy,
    pub(crate) key_type: DataType,
    pub(crate) header_value_type: DataType,
}

pub(crate) enum ValueMode {
    Schema { subject: String, prefixed: bool },
    Json,
    Binary,
    String,
}

impl TableOptions {
    pub(crate) fn of(registration: &Registration) -> Result<Self> {
        let options = &registration.options;
        let topic = topic_name(options.require("topic")?)?;
        supported(options, "schema_lookup_policy", &["LATEST"])?;
        supported(options, "struct_mapping_policy", &["COMPOUND"])?;
        let bytes_or_text = |name| match supported(options, name, &["binary", "string"])? {
            "string" => Ok::<_, Error>(DataType::Utf8),
            _ => Ok(DataType::Binary),
        };
        Ok(Self {
            topic: topic.to_owned(),
            values: value_mode(registration, topic)?,
            error_policy: match options.require("error_handling_policy")? {
                "FILL_NULL" => ErrorPolicy::FillNull,
                "DROP_RECORD" => ErrorPolicy::DropRecord,
                _ => ErrorPolicy::Fail,
            },
            key_type: bytes_or_text("key_decode_mode")?,
            header_value_type: bytes_or_text("header_value_type")?,
        })
    }
}

fn value_mode(registration: &Registration, topic: &str) -> Result<ValueMode> {
    let options = &registration.options;
    let name = options.require("value_decode_mode")?;
    if registration.declared_columns.is_some() && name != "json" {
        return Err(Error::invalid("only a topic of plain JSON can have its columns declared")
            .with_hint("Leave the columns out, or set value_decode_mode = 'json'."));
    }
    let prefixed = options.flag("confluent_wire_protocol");
    let mode = match name {
        "json" => ValueMode::Json,
        "binary" => ValueMode::Binary,
        "string" => ValueMode::String,
        _ => {
            let subject =
                options.text("schema_subject").map_or_else(|| format!("{topic}-value"), str::to_owned);
            return Ok(ValueMode::Schema { subject, prefixed });
        }
    };
    let refuse = |option: &str| {
        Err(Error::invalid(format!("option {option:?} does not apply when value_decode_mode is '{name}'")))
    };
    if options.is_given("schema_subject") {
        return refuse("schema_subject");
    }
    if options.is_given("confluent_wire_protocol") && prefixed {
        return refuse("confluent_wire_protocol");
    }
    Ok(mode)
}

fn topic_name(name: &str) -> Result<&str> {
    if name.len() <= 249 && name.bytes().all(is_name_byte) {
        return Ok(name);
    }
    Err(Error::invalid(format!("invalid topic name {name:?}"))
        .with_hint("A topic's name has up to 249 letters, digits, dots, underscores and hyphens."))
}

fn supported<'a>(options: &'a Options, name: &str, values: &[&str]) -> Result<&'a str> {
    match options.require(name)? {
        value if values.contains(&value) => Ok(value),
        value => Err(Error::unsupported(format!("{name} = '{value}' is not supported"))
            .with_hint(format!("Use '{}'.", values.join("' or '")))),
    }
}
