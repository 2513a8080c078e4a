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
use skein_metastore::{Metastore, User, Verifier};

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
        if chosen.is_some_and(|password| !admin.verifier.matches(password.expose_secret())) {
            tracing::warn!(
                "SKEIN_ADMIN_PASSWORD is ignored: it sets only the first password of a data directory"
            );
        }
        return Ok(());
    }
    let password = match chosen {
        Some(password) => password.clone(),
        None => generate_password(&data_dir.join(ADMIN_PASSWORD_FILE))?,
    };
    let verifier = Verifier::new(password.expose_secret())?;
    metastore.create_user(&User { name: ADMIN.to_owned(), superuser: true, verifier })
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
