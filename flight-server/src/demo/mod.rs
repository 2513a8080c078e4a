//! `skein demo`: the whole product on one machine, with nothing else installed.
//!
//! Only the broker is special, in that it runs inside this process. Everything else is the ordinary
//! server, set up through its front door by the SQL in `setup.sql`.

mod orders;

use std::path::Path;

use secrecy::ExposeSecret;
use skein_api::{Error, Result};
use skein_runtime::{ADMIN, Engine, EngineConfig, random_secret};

use self::orders::Orders;
use crate::Client;
use crate::cli::{secret_variable, stop_requested};
use crate::server::{Addresses, Server, ServerConfig};
use crate::shell::print;

const SETUP: &str = include_str!("setup.sql");
const JOIN: &str = include_str!("join.sql");
const ARCHIVE: &str = "ARCHIVE bus=>orders;";
const HISTORY: &str = include_str!("history.sql");
const SCHEDULE: &str = "ALTER TABLE bus=>orders WITH (archive_interval = '30 seconds');";

pub(crate) async fn run(addresses: Addresses, exit: bool) -> Result<()> {
    let all = [Some(addresses.flight), addresses.postgres, addresses.http];
    if let Some(listen) = all.into_iter().flatten().find(|address| !address.ip().is_loopback()) {
        return Err(Error::invalid(format!("the demo does not serve {listen}"))
            .with_hint("Listen on 127.0.0.1, or use `skein serve`."));
    }
    let server = Server::bind(ServerConfig::new(addresses)).await?;
    let addresses = server.addresses();
    let stop = stop_requested()?;

    let folder = tempfile::Builder::new().prefix("skein-demo-").tempdir();
    let folder =
        folder.map_err(|error| Error::internal("could not create a temporary folder").with_detail(error))?;
    let lake = folder.path().join("lake");
    std::fs::create_dir(&lake)
        .map_err(|error| Error::internal(format!("could not create {lake:?}")).with_detail(error))?;
    let password = secret_variable("SKEIN_ADMIN_PASSWORD").map_or_else(random_secret, Ok)?;
    let engine = Engine::open(EngineConfig {
        data_dir: folder.path().join("data"),
        admin_password: Some(password.clone()),
        allowed_paths: vec![lake.clone()],
        connectors: crate::connectors(),
        ..EngineConfig::default()
    })?;
    let orders = Orders::start()?;

    let tour = async {
        let mut client = Client::connect(&format!("grpc://{}", addresses.flight)).await?;
        client.log_in(ADMIN, &password).await?;
        client.run(&setup(orders.brokers(), &lake)).await?;
        println!("Joining a live Kafka topic, an Iceberg table and a native table:\n\n{JOIN}");
        print(client.run(JOIN).await?).await?;
        client.run(ARCHIVE).await?;
        tokio::time::sleep(3 * orders::INTERVAL).await;
        println!("\nArchiving the topic, and reading its Iceberg history and newer orders as one table:");
        println!("\n{ARCHIVE}\n{HISTORY}");
        print(client.run(HISTORY).await?).await?;
        client.run(SCHEDULE).await?;
        println!("\nThe server keeps archiving it, as system.archives shows:\n\n{SCHEDULE}");
        println!("\n{}", how_to_connect(addresses, password.expose_secret()));
        if !exit {
            println!(
                "Orders keep arriving, so run the join again to see it move. Ctrl-C stops the demo and deletes its data."
            );
            stop.await;
        }
        Ok(())
    };
    tokio::select! {
        outcome = tour => outcome,
        outcome = server.serve(engine, std::future::pending()) => outcome,
    }
}

fn setup(brokers: &str, lake: &Path) -> String {
    let lake = lake.to_string_lossy().replace('\'', "''");
    SETUP
        .replace("{brokers}", brokers)
        .replace("{customers}", &orders::CUSTOMERS.to_string())
        .replace("{lake}", &lake)
}

fn how_to_connect(Addresses { flight: address, postgres, http }: Addresses, password: &str) -> String {
    let in_python = serde_json::Value::from(password);
    let in_shell = password.replace('\'', r"'\''");
    let psql = postgres.map(|address| {
        format!("    PGPASSWORD='{in_shell}' psql postgresql://{ADMIN}@{address} -c 'SELECT count(*) FROM bus=>orders'\n")
    });
    let curl = http.map(|address| {
        format!("    curl -u '{ADMIN}:{in_shell}' http://{address}/q -d '{{\"query\": \"SELECT count(*) FROM bus=>orders\"}}'\n")
    });
    let others = String::from_iter(psql.into_iter().chain(curl));
    format!(
        r#"Python (pip install adbc-driver-flightsql pyarrow):

    from adbc_driver_flightsql.dbapi import connect
    db = connect("grpc://{address}", db_kwargs={{"username": "{ADMIN}", "password": {in_python}}}, autocommit=True)
    with db.cursor() as cursor:
        cursor.execute("SELECT * FROM bus=>orders LIMIT 5")
        print(cursor.fetch_arrow_table())

JDBC (org.apache.arrow:flight-sql-jdbc-driver):

    URL       jdbc:arrow-flight-sql://{address}?useEncryption=false
    User      {ADMIN}
    Password  {password}

DBeaver: in Database > Driver Manager > New, add that driver's jar and the class
org.apache.arrow.driver.jdbc.ArrowFlightJdbcDriver, then connect with the same URL, user and password.

Terminal:

    SKEIN_PASSWORD='{in_shell}' skein sql --url grpc://{address} -c 'SELECT count(*) FROM bus=>orders'
{others}"#
    )
}
