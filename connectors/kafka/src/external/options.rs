//! The options of an external table.

use arrow::datatypes::Fields;
use secrecy::ExposeSecret;
use skein_api::{Error, OptionSpec, Options, Result, TablePath};
use skein_records::Format;

use crate::options::{broker_list, topic_name, with_login};

const SUBJECT: &str = "a Kafka external table";

pub(crate) const EXTERNAL_OPTIONS: &[OptionSpec] = with_login![
    OptionSpec::text("brokers", "The brokers to contact first, as a comma-separated list of host:port.")
        .required()
        .address(),
    OptionSpec::text("topic", "The topic to read.").required(),
    OptionSpec::integer("partition", 0, i32::MAX as i64, "The one partition to read.").default("0"),
    OptionSpec::flag("autocommit", "Whether the group's offset is committed after a read, and not before.")
        .default("false"),
    OptionSpec::text("group", "The consumer group whose offset is committed."),
    OptionSpec::choice("format", &["csv", "jsonl"], "What each message is.").default("csv"),
    OptionSpec::text("separator", "The character between the fields of CSV.").default(","),
];

/// The options to keep: those written, and the defaults of the table's own.
pub(crate) fn define(table: &TablePath, written: &[(&str, &str)]) -> Result<Options> {
    let is_verbatim = |name: &str| {
        let is_named = |spec: &OptionSpec| spec.name.eq_ignore_ascii_case(name);
        EXTERNAL_OPTIONS.iter().any(|spec| is_named(spec) && (spec.sensitive || spec.name == "separator"))
    };
    let trimmed =
        written.iter().map(|&(name, value)| (name, if is_verbatim(name) { value } else { value.trim() }));
    let given = Options::check(EXTERNAL_OPTIONS, SUBJECT, trimmed)?;
    if let Some((spec, _)) = given.given().find(|(_, value)| value.expose_secret().is_empty()) {
        return Err(Error::invalid(format!("option {:?} cannot be empty", spec.name)));
    }
    let brokers = broker_list("brokers", given.require("brokers")?)?;
    topic_name(given.require("topic")?)?;
    let is_csv = matches!(format(&given, Fields::empty())?, Format::DeclaredCsv { .. });
    let group = format!("mo_kafka_{}_{}", table.namespace.join("_"), table.name);

    let kept = |spec: &'static OptionSpec| {
        let value = match spec.name {
            "brokers" => Some(brokers.as_str()),
            "group" => given.exposed(spec).or(Some(&group)),
            "separator" => given.exposed(spec).filter(|_| is_csv),
            "connection_timeout" | "record_reader" => {
                given.exposed(spec).filter(|_| given.is_given(spec.name))
            }
            _ => given.exposed(spec),
        };
        Some((spec.name, value?))
    };
    Options::check(EXTERNAL_OPTIONS, SUBJECT, EXTERNAL_OPTIONS.iter().filter_map(kept))
}

pub(super) fn format(options: &Options, columns: Fields) -> Result<Format> {
    let text = options.require("separator")?;
    match (options.require("format")?, text.parse()) {
        ("jsonl", _) if options.is_given("separator") => {
            Err(Error::invalid("option \"separator\" does not apply when format is 'jsonl'"))
        }
        ("jsonl", _) => Ok(Format::DeclaredJson(columns)),
        (_, Ok('"' | '\r' | '\n') | Err(_)) => {
            Err(Error::invalid(format!("invalid value {text:?} for option \"separator\""))
                .with_hint("Use exactly one character, other than a double quote or a line end."))
        }
        (_, Ok(separator)) => Ok(Format::DeclaredCsv { columns, separator }),
    }
}
