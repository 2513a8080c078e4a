//! The built-in superuser, and its first password.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::rand::{SecureRandom, SystemRandom};
use secrecy::{ExposeSecret, SecretString};
use skein_api::{Error, Result};
use skein_metastore::{MasterKey, Metastore, User, Verifier};

use super::{Origin, audit};

pub const ADMIN: &str = "admin";

/// In the data directory: the first password of [`ADMIN`], if the operator chose none.
pub const ADMIN_PASSWORD_FILE: &str = "admin-password";

/// Creates the user on the first start. Later starts leave its password alone.
pub(crate) fn ensure_admin(
    metastore: &Metastore,
    data_dir: &Path,
    chosen: Option<&SecretString>,
) -> Result<()> {
    if let Some(admin) = metastore.user(ADMIN)? {
        if chosen
            .zip(admin.verifier)
            .is_some_and(|(password, verifier)| !verifier.matches(password.expose_secret()))
        {
            tracing::warn!(
                "SKEIN_ADMIN_PASSWORD is ignored: it sets only the first password of a data directory"
            );
        }
        return Ok(());
    }
    let verifier = Some(verifier(metastore, data_dir, chosen)?);
    metastore.create_user(&User { name: ADMIN.to_owned(), superuser: true, verifier })
}

/// For an operator who is locked out. The server must be stopped. With no password chosen, a random
/// one is saved as [`ADMIN_PASSWORD_FILE`].
pub fn reset_admin_password(data_dir: &Path, key: &MasterKey, chosen: Option<&SecretString>) -> Result<()> {
    if !Metastore::exists_in(data_dir) {
        return Err(Error::not_found(format!("{data_dir:?} is not a data directory"))
            .with_hint("Name it with --data-dir."));
    }
    let metastore = Metastore::open(data_dir, key)?;
    metastore.alter_user(ADMIN, Some(verifier(&metastore, data_dir, chosen)?), None)?;
    if chosen.is_some() {
        forget_first_password(data_dir);
    }
    audit("password_reset", Some(ADMIN), Origin::default(), "by the operator");
    Ok(())
}

/// Once the password has changed, the file would only mislead `skein sql`.
pub(crate) fn forget_first_password(data_dir: &Path) {
    let file = data_dir.join(ADMIN_PASSWORD_FILE);
    if let Err(error) = std::fs::remove_file(&file)
        && error.kind() != std::io::ErrorKind::NotFound
    {
        tracing::warn!(?file, %error, "could not delete an old password");
    }
}

fn verifier(metastore: &Metastore, data_dir: &Path, chosen: Option<&SecretString>) -> Result<Verifier> {
    let password =
        chosen.cloned().map_or_else(|| generate_password(&data_dir.join(ADMIN_PASSWORD_FILE)), Ok)?;
    metastore.new_verifier(ADMIN, password.expose_secret())
}

/// The file is durable before the user exists, so a crash cannot lock the operator out.
fn generate_password(file: &Path) -> Result<SecretString> {
    let password = random_secret()?;
    let save = || {
        let mut saved = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(file)?;
        writeln!(saved, "{}", password.expose_secret())?;
        saved.sync_all()
    };
    save().map_err(|error| Error::internal(format!("could not write {file:?}")).with_detail(error))?;
    tracing::info!(?file, "saved a random password for admin");
    Ok(password)
}

/// 192 random bits, in characters that need no quoting in a URL, a header or a shell.
pub fn random_secret() -> Result<SecretString> {
    let mut bytes = [0; 24];
    SystemRandom::new()
        .fill(&mut bytes)
        .map_err(|_| Error::internal("the system has no source of randomness"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes).into())
}
