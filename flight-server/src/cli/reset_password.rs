//! `skein reset-password`

use std::path::PathBuf;

use skein_api::Result;
use skein_runtime::{ADMIN, ADMIN_PASSWORD_FILE, reset_admin_password};

use super::{DEFAULT_DATA_DIR, master_key, secret_variable};

#[derive(clap::Args)]
#[command(
    after_help = "The new password is SKEIN_ADMIN_PASSWORD. Without it a random one is saved in the data directory, as admin-password."
)]
pub(super) struct Arguments {
    /// The server's data directory.
    #[arg(long, env = "SKEIN_DATA_DIR", default_value = DEFAULT_DATA_DIR, value_name = "DIR")]
    data_dir: PathBuf,
    /// As for the server.
    #[arg(long, env = "SKEIN_KEY_FILE", value_name = "FILE")]
    key_file: Option<PathBuf>,
}

pub(super) fn run(Arguments { data_dir, key_file }: Arguments) -> Result<()> {
    let chosen = secret_variable("SKEIN_ADMIN_PASSWORD");
    reset_admin_password(&data_dir, &master_key(key_file), chosen.as_ref())?;
    match chosen {
        Some(_) => println!("The password of {ADMIN} is now that in SKEIN_ADMIN_PASSWORD."),
        None => println!("The new password of {ADMIN} is in {:?}.", data_dir.join(ADMIN_PASSWORD_FILE)),
    }
    Ok(())
}
