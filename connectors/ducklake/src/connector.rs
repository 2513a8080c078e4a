//! `CREATE DUCKLAKE CATALOG` and its options.

use std::sync::Arc;

use skein_api::{
    Catalog, CatalogConfig, Connector, ConnectorSpec, Error, OptionSpec, Options, Result, ServerFiles,
    SplitReader, Storage, TableHome,
};
use skein_postgres::{Login, options as postgres};

use crate::catalog::DuckLakeCatalog;
use crate::database::{Database, Postgres, Sqlite};
use crate::lake::Lake;
use crate::reader::Reader;

pub(crate) const KEYWORD: &str = "DUCKLAKE";

const SECRET: OptionSpec =
    OptionSpec { name: "metadata_secret", ..OptionSpec::secret_name(postgres::SECRET_TYPE) };
const DEFAULT_DATABASE: OptionSpec =
    OptionSpec::text("default_database", "The PostgreSQL database to connect to, if the secret names none.");
const SCHEMA: OptionSpec =
    OptionSpec::text("metadata_schema", "The PostgreSQL schema that holds the metadata.").default("public");
const PATH: OptionSpec = OptionSpec::text("metadata_path", "The SQLite file that holds the metadata.");
const DATA_PATH: OptionSpec =
    OptionSpec::text("data_path", "Where the files lie, in place of the folder that the lake records.");

static SPEC: ConnectorSpec = ConnectorSpec {
    keywords: &[KEYWORD],
    needs_storage: true,
    links_to: None,
    catalog_options: &[
        SECRET,
        DEFAULT_DATABASE,
        SCHEMA,
        PATH,
        DATA_PATH,
        postgres::HOST,
        postgres::PORT,
        postgres::DATABASE,
        postgres::USERNAME,
        postgres::PASSWORD,
        postgres::TLS_MODE,
        postgres::TLS_CA,
    ],
    tables: TableHome::Source,
    external_options: &[],
};

#[derive(Clone, Copy, Debug, Default)]
pub struct DuckLakeConnector;

impl Connector for DuckLakeConnector {
    fn spec(&self) -> &'static ConnectorSpec {
        &SPEC
    }

    fn open(&self, config: CatalogConfig) -> Result<Arc<dyn Catalog>> {
        let CatalogConfig { name, options, storage, server_files, .. } = config;
        let storage = storage.ok_or_else(|| Error::invalid("a DuckLake catalog needs a storage"))?;
        let database = database(&options, server_files)?;
        let data_path = options.text(DATA_PATH.name).map(str::to_owned);
        data_path.as_deref().map(|folder| storage.locate(folder)).transpose()?;
        Ok(Arc::new(DuckLakeCatalog::new(Arc::new(Lake { name, database, storage, data_path }))))
    }

    fn storage_reader(&self, storage: Arc<dyn Storage>, recipe: &[u8]) -> Result<Arc<dyn SplitReader>> {
        Ok(Arc::new(Reader { files: skein_files::reader(recipe, storage)? }))
    }
}

fn database(options: &Options, files: Arc<dyn ServerFiles>) -> Result<Box<dyn Database>> {
    if let Some(path) = options.text(PATH.name) {
        let mut of_postgres = [SECRET, DEFAULT_DATABASE, SCHEMA].into_iter().chain(postgres::ALL);
        if let Some(other) = of_postgres.find(|spec| options.is_given(spec.name)) {
            return Err(Error::invalid(format!(
                "options {:?} and {:?} cannot both be given",
                PATH.name, other.name
            ))
            .with_detail("The first is for SQLite, and the second for PostgreSQL."));
        }
        return Ok(Box::new(Sqlite::new(path, files)?));
    }
    if !options.is_given(postgres::HOST.name) {
        return Err(Error::invalid(format!("option {:?} or {:?} is required", SECRET.name, PATH.name))
            .with_hint("Name a secret of type POSTGRESQL, or a SQLite file."));
    }
    let login = Login::new(options, options.text(DEFAULT_DATABASE.name))?;
    Ok(Box::new(Postgres::new(login, options.require(SCHEMA.name)?)))
}
