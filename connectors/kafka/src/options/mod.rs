//! The options of catalogs and tables, and the checks that their declarations cannot express.

mod connection;
mod table;

use arrow::datatypes::{Field, FieldRef, Fields, Schema};
use skein_api::{Error, OptionSpec, Result, SQL_TYPE_KEY};

pub(crate) use self::connection::{broker_list, connection, lake, registry};
pub(crate) use self::table::{Decoding, SubjectChoice, TABLE_OPTIONS, TableOptions, archive_interval};

/// The options given, and then those that say how to reach brokers and log in to them.
macro_rules! with_login {
    ($($spec:expr),* $(,)?) => {&[
        $($spec,)*
        OptionSpec::integer("connection_timeout", 1, 3_600_000, "Milliseconds to wait for an answer.")
            .default("5000"),
        OptionSpec::choice("record_reader", &["direct", "librdkafka"], "Which client fetches the records.")
            .default("direct"),
        // These two decide how a password travels.
        OptionSpec::choice(
            "security_protocol",
            &["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"],
            "Whether brokers are reached over TLS, and with a login.",
        )
        .address(),
        OptionSpec::choice(
            "sasl_mechanism",
            &["SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN", "AWS_MSK_IAM"],
            "How to log in to brokers.",
        )
        .address()
        .in_secret_as("sasl_mechanism"),
        OptionSpec::text("sasl_user", "The name to log in with.").in_secret_as("sasl_user"),
        OptionSpec::secret("sasl_password", "The password to log in with.").in_secret_as("sasl_password"),
        OptionSpec::text("truststore", "PEM text of the certificate authorities to trust.")
            .in_secret_as("truststore"),
        OptionSpec::secret("key_store_key", "PEM text of the private key for mutual TLS.")
            .in_secret_as("key_store_key"),
        OptionSpec::text("key_store_cert", "PEM text of the certificate for mutual TLS.")
            .in_secret_as("key_store_cert"),
        OptionSpec::text("aws_region", "The region of an MSK cluster."),
        OptionSpec::secret("aws_access_key_id", "The id of an AWS access key.")
            .in_secret_as("aws_access_key_id"),
        OptionSpec::secret("aws_secret_access_key", "The secret of an AWS access key.")
            .in_secret_as("aws_secret_access_key"),
        OptionSpec::secret("aws_session_token", "The token of temporary AWS credentials.")
            .in_secret_as("aws_session_token"),
        OptionSpec::text("aws_role_arn", "An AWS role to assume."),
        OptionSpec::secret_name("KAFKA"),
    ]};
}
pub(crate) use with_login;

pub(crate) const CATALOG_OPTIONS: &[OptionSpec] = with_login![
    OptionSpec::text(
        "initial_brokers",
        "The brokers to contact first, as a comma-separated list of host:port."
    )
    .required()
    .address(),
    OptionSpec::text("schema_registry_url", "The http:// or https:// address of the Schema Registry.")
        .address(),
    OptionSpec::text("schema_registry_user", "The name to log in to the registry with.")
        .in_secret_as("schema_registry_user"),
    OptionSpec::secret("schema_registry_password", "The password to log in to the registry with.")
        .in_secret_as("schema_registry_password"),
    OptionSpec::text("pandaproxy_url", "The http:// or https:// address of Redpanda's HTTP Proxy.").address(),
    OptionSpec::text("iceberg_namespace", "The namespace of the linked catalog that has the topics' tables.")
        .default("redpanda"),
    OptionSpec::flag("discover_topics", "Whether every topic is a table with no CREATE TABLE.")
        .default("true"),
    OptionSpec::text("rd_kafka_debug", "The debug contexts of librdkafka to log, such as 'broker,security'."),
];

/// Declared columns, with those that are JSON or UUID marked as the decoders expect.
pub(crate) fn declared_fields(columns: &Schema) -> Fields {
    let marked = |field: &FieldRef| {
        let mark = field
            .metadata()
            .get(SQL_TYPE_KEY)
            .map(|name| (skein_records::SQL_TYPE_KEY.to_owned(), name.clone()));
        Field::clone(field).with_metadata(mark.into_iter().collect())
    };
    columns.fields().iter().map(marked).collect()
}

/// Host names and topic names share an alphabet.
fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b'-')
}

pub(crate) fn topic_name(name: &str) -> Result<&str> {
    if (1..=249).contains(&name.len()) && name.bytes().all(is_name_byte) {
        return Ok(name);
    }
    Err(Error::invalid(format!("invalid topic name {name:?}"))
        .with_hint("A topic's name has up to 249 letters, digits, dots, underscores and hyphens."))
}
