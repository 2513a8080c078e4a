//! The options that [`Login::new`](crate::Login::new) reads. A connector declares them all, and a
//! secret of [`SECRET_TYPE`] can supply each.

use skein_api::OptionSpec;

pub const SECRET_TYPE: &str = "POSTGRESQL";

pub const HOST: OptionSpec = OptionSpec::text("host", "The name or IP address of the PostgreSQL server.")
    .address()
    .in_secret_as("host");
pub const PORT: OptionSpec =
    OptionSpec::integer("port", 1, 65535, "Its port.").default("5432").address().in_secret_as("port");
pub const DATABASE: OptionSpec =
    OptionSpec::text("database", "The database to connect to.").address().in_secret_as("database");
pub const USERNAME: OptionSpec =
    OptionSpec::text("username", "The user to log in as.").address().in_secret_as("username");
pub const PASSWORD: OptionSpec =
    OptionSpec::secret("password", "That user's password.").in_secret_as("password");

// These two count as addresses because they decide who can pass for the server.
pub const TLS_MODE: OptionSpec = OptionSpec::choice(
    "tls_mode",
    &["DISABLE", "REQUIRE", "VERIFY_CA", "VERIFY_FULL"],
    "Whether to encrypt, and how much of the server's certificate to check.",
)
.address()
.in_secret_as("tls_mode");
pub const TLS_CA: OptionSpec =
    OptionSpec::text("tls_ca", "The authorities to trust in place of the system's, as PEM text.")
        .address()
        .in_secret_as("pem");

pub const ALL: [OptionSpec; 7] = [HOST, PORT, DATABASE, USERNAME, PASSWORD, TLS_MODE, TLS_CA];
