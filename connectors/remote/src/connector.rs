//! `CREATE POSTGRES | MYSQL | SQLITE CATALOG`, and their options.

use std::sync::Arc;
use std::time::Duration;

use skein_api::{
    Catalog, CatalogConfig, Connector, ConnectorSpec, Issuer, OptionSpec, Options, Result, TableHome,
};
use skein_postgres::options::{self as login, DATABASE, HOST, PASSWORD, PORT, TLS_CA, TLS_MODE, USERNAME};

use crate::catalog::RemoteCatalog;
use crate::driver::Driver;
use crate::mysql::Mysql;
use crate::pool::Pool;
use crate::postgres::Postgres;
use crate::sqlite::Sqlite;
use crate::url::{self, URL};

const POOL_SIZE: OptionSpec =
    OptionSpec::integer("pool_size", 1, 1000, "How many statements may use the database at once.")
        .default("16");
const READ_TIMEOUT: OptionSpec =
    OptionSpec::integer("read_timeout", 1, 86_400, "The seconds for which the database may send nothing.")
        .default("600");
const NUMERIC_SCALE: OptionSpec = OptionSpec::integer(
    "numeric_scale",
    0,
    38,
    "The digits after the point of a numeric that declares none.",
)
.default("20");

const fn spec(keywords: &'static [&'static str], catalog_options: &'static [OptionSpec]) -> ConnectorSpec {
    ConnectorSpec {
        keywords,
        needs_storage: false,
        links_to: None,
        catalog_options,
        tables: TableHome::Source,
        external_options: &[],
    }
}

static POSTGRES: ConnectorSpec = spec(
    &["POSTGRES", "POSTGRESQL"],
    &[
        OptionSpec::url(URL, &["postgresql", "postgres"], "The server, the login and the database.")
            .address(),
        OptionSpec::secret_name(login::SECRET_TYPE),
        HOST,
        PORT,
        DATABASE,
        USERNAME,
        PASSWORD,
        TLS_MODE,
        TLS_CA,
        POOL_SIZE,
        READ_TIMEOUT,
        NUMERIC_SCALE,
    ],
);

static MYSQL: ConnectorSpec = spec(
    &["MYSQL"],
    &[
        OptionSpec::url(URL, &["mysql", "mariadb"], "The server, the login and the database.").address(),
        OptionSpec::secret_name("MYSQL"),
        OptionSpec { description: "The name or IP address of the MySQL server.", ..HOST },
        PORT.default("3306"),
        DATABASE,
        USERNAME,
        PASSWORD,
        TLS_MODE,
        TLS_CA,
        POOL_SIZE,
        READ_TIMEOUT,
    ],
);

static SQLITE: ConnectorSpec = spec(
    &["SQLITE"],
    &[
        OptionSpec::url(URL, &["sqlite"], "The file, as sqlite://path.").required(),
        POOL_SIZE,
        READ_TIMEOUT,
        NUMERIC_SCALE,
    ],
);

#[derive(Clone, Copy, Debug)]
pub enum RemoteConnector {
    Postgres,
    Mysql,
    Sqlite,
}

impl Connector for RemoteConnector {
    fn spec(&self) -> &'static ConnectorSpec {
        match self {
            Self::Postgres => &POSTGRES,
            Self::Mysql => &MYSQL,
            Self::Sqlite => &SQLITE,
        }
    }

    fn open(&self, config: CatalogConfig) -> Result<Arc<dyn Catalog>> {
        // The others cannot show two processes the same moment.
        let is_shared = matches!(self, Self::Postgres);
        let issuer = Issuer::of_catalog(POSTGRES.keywords[0], &config).filter(|_| is_shared);
        let CatalogConfig { name, options, server_files, .. } = config;
        let driver: Box<dyn Driver> = match self {
            Self::Postgres => {
                Box::new(Postgres::new(&url::login(&options)?, number(&options, NUMERIC_SCALE))?)
            }
            Self::Mysql => Box::new(Mysql::new(&url::login(&options)?)?),
            Self::Sqlite => {
                Box::new(Sqlite::new(url::path(&options)?, server_files, number(&options, NUMERIC_SCALE))?)
            }
        };
        let read_timeout = Duration::from_secs(number(&options, READ_TIMEOUT));
        let pool = Pool::new(name, driver, number(&options, POOL_SIZE), read_timeout);
        Ok(Arc::new(RemoteCatalog::new(Arc::new(pool), issuer)))
    }
}

/// Of an option that has a default, and whose range suits the type.
fn number<T: TryFrom<i64> + Default>(options: &Options, spec: OptionSpec) -> T {
    options.integer(spec.name).and_then(|number| number.try_into().ok()).unwrap_or_default()
}
