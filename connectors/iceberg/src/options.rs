//! The options of `CREATE ICEBERG CATALOG`.

use skein_api::{Error, OptionSpec, Options, Result};

/// Those that the embedded catalog takes too.
const COMMON: [&str; 4] = ["uri", "writable", "read_only", "allowed_namespaces"];

pub(crate) const OPTIONS: &[OptionSpec] = &[
    OptionSpec::text("uri", "The address of a REST catalog, or 'local:' for the embedded one.")
        .required()
        .address(),
    OptionSpec::text("warehouse", "The warehouse to ask a REST catalog for, by name or location."),
    OptionSpec::flag("writable", "Whether rows may be added to its tables.").default("false"),
    OptionSpec::flag("read_only", "Whether to refuse CREATE and DROP within it too.").default("false"),
    OptionSpec::flag("flat_namespaces", "Whether its namespaces have only one level."),
    OptionSpec::text("allowed_namespaces", "The only namespaces to use, with commas between."),
    OptionSpec::flag("vended_credentials", "Whether to ask it for the keys to each table.").default("true"),
    OptionSpec::choice("auth_type", &["oauth2", "bearer", "basic", "aws_sigv4", "gcp"], "How to log in."),
    OptionSpec::secret_name("ICEBERG_OAUTH2"),
    OptionSpec::text("oauth2_client_id", "The client that logs in.").in_secret_as("client_id"),
    OptionSpec::secret("oauth2_client_secret", "Its secret.").in_secret_as("client_secret"),
    OptionSpec::text("oauth2_scope", "The scope to ask for. Empty asks for none.")
        .default("PRINCIPAL_ROLE:ALL"),
    OptionSpec::text("oauth2_token_endpoint_url", "Where tokens come from, if not from the catalog.")
        .address()
        .in_secret_as("token_endpoint"),
    OptionSpec::integer(
        "oauth2_token_refresh_margin_seconds",
        0,
        i32::MAX as i64,
        "How long before its end a token is renewed.",
    ),
    OptionSpec::secret("bearer_token", "A token to send as it is.").in_secret_as("bearer_token"),
    OptionSpec::text("username", "The user of a basic login."),
    OptionSpec::secret("password", "That user's password."),
    OptionSpec::text("aws_region", "The region to sign for."),
    OptionSpec::text("aws_service_name", "The service to sign for.").default("glue"),
    OptionSpec::secret("aws_access_key_id", "The access key to sign with."),
    OptionSpec::secret("aws_secret_access_key", "The secret of the access key."),
    OptionSpec::secret("aws_session_token", "The token of a temporary access key."),
    OptionSpec::text("aws_role_arn", "A role to assume, with the keys or with the server's own credentials."),
    OptionSpec::text("gcp_project_id", "The project that requests are billed to."),
    OptionSpec::flag("ssl_verify", "Whether to check the catalog's certificate.").default("true"),
    OptionSpec::text("ssl_ca_info", "A PEM file, on the server, of the authorities to trust."),
    OptionSpec::text("ssl_ca_path", "A folder of such files."),
    OptionSpec::text("ssl_crl_file", "A PEM file, on the server, of revocation lists."),
];

pub(crate) fn check_embedded(options: &Options) -> Result<()> {
    match options.given().find(|(spec, _)| !COMMON.contains(&spec.name)) {
        Some((spec, _)) => {
            Err(Error::invalid(format!("option {:?} does not apply to the embedded catalog", spec.name))
                .with_detail("It needs no service, and its tables lie under the url of its storage."))
        }
        None => Ok(()),
    }
}
