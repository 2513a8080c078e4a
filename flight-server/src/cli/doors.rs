//! The flags that say where a server listens.

use std::net::SocketAddr;

use super::{DEFAULT_ADDRESS, units};
use crate::server::Addresses;

#[derive(clap::Args)]
pub(super) struct Doors {
    /// The address to serve Flight SQL on.
    #[arg(long, env = "SKEIN_LISTEN", default_value = DEFAULT_ADDRESS, value_name = "ADDR", value_parser = units::address)]
    listen: SocketAddr,
    /// An address to serve PostgreSQL's protocol on, for psql and its kin.
    #[arg(long, env = "SKEIN_POSTGRES_LISTEN", value_name = "ADDR", value_parser = units::address)]
    postgres_listen: Option<SocketAddr>,
    /// An address to serve POST /q on, for curl.
    #[arg(long, env = "SKEIN_HTTP_LISTEN", value_name = "ADDR", value_parser = units::address)]
    http_listen: Option<SocketAddr>,
}

impl Doors {
    pub(super) fn addresses(&self) -> Addresses {
        Addresses { flight: self.listen, postgres: self.postgres_listen, http: self.http_listen }
    }
}
