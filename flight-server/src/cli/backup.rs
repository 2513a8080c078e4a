//! `skein backup`

use std::path::PathBuf;

use skein_api::Result;
use skein_runtime::{ADMIN, ADMIN_PASSWORD_FILE, Backup};

use super::DEFAULT_DATA_DIR;

#[derive(clap::Args)]
#[command(after_help = "The backup is itself a data directory. To restore, serve a copy of it.")]
pub(super) struct Arguments {
    /// The server's data directory.
    #[arg(long, env = "SKEIN_DATA_DIR", default_value = DEFAULT_DATA_DIR, value_name = "DIR")]
    data_dir: PathBuf,
    /// Leave out the generated key, with which the backup's reader could decrypt its credentials.
    #[arg(long)]
    without_key: bool,
    /// A directory that is new or empty.
    target: PathBuf,
}

pub(super) fn run(Arguments { data_dir, without_key, target }: Arguments) -> Result<()> {
    let Backup { table_files, table_bytes, has_key, embedded_catalogs } =
        Backup::take(&data_dir, &target, !without_key)?;
    println!("Backed up to {target:?}, with {table_files} table file(s) of {table_bytes} bytes.");
    if has_key {
        println!("It holds the key to its stored credentials, so keep it as you would a password.");
    } else {
        println!("It does not hold the key, and cannot be served without it. Keep a copy of the key apart.");
    }
    if data_dir.join(ADMIN_PASSWORD_FILE).exists() {
        println!("It does not hold the file {ADMIN_PASSWORD_FILE}, but {ADMIN} keeps that password.");
    }
    for catalog in embedded_catalogs {
        println!("It holds only the names of the tables of catalog {catalog:?}. Copy their storage now.");
    }
    Ok(())
}
