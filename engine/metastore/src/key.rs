//! The master key, and encryption under it.

use std::fs;
use std::path::{Path, PathBuf};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};
use rusqlite::{Connection, OptionalExtension};
use secrecy::zeroize::Zeroizing;
use secrecy::{ExposeSecret, SecretString};
use skein_error::{Error, Result};

use crate::directory::Directory;
use crate::failure::{Outcome, file_error};

const KEY_LEN: usize = 32;
pub(crate) const KEY_FILE: &str = "key";
const KEY_CHECK: &str = "key check";
const RIGHT_KEY_HINT: &str =
    "Give the key that this data directory was created with, in SKEIN_KEY or with --key-file.";

/// Where the key that encrypts credentials comes from. As text, it is 32 bytes in base64 or hex.
#[derive(Clone, Debug, Default)]
pub enum MasterKey {
    Text(SecretString),
    /// A file that holds the text.
    File(PathBuf),
    /// The file `key` in the data directory, generated together with the metastore.
    #[default]
    InDataDirectory,
}

/// AES-256-GCM under the master key.
#[derive(Debug)]
pub(crate) struct Cipher(LessSafeKey);

impl Cipher {
    /// Loads the key, and checks that it is the one this database has always had.
    pub(crate) fn unlock(key: &MasterKey, directory: &Directory, db: &Connection) -> Outcome<Self> {
        let check: Option<Vec<u8>> =
            db.query_row("SELECT sealed FROM key_check", [], |row| row.get(0)).optional()?;
        let cipher = match key {
            MasterKey::Text(text) => Self::from_text(text.expose_secret())?,
            MasterKey::File(path) => Self::from_file(path)?,
            MasterKey::InDataDirectory => Self::from_directory(directory, check.is_none())?,
        };
        if let Some(sealed) = check {
            let wrong = || Error::invalid("the master key is wrong").with_hint(RIGHT_KEY_HINT);
            cipher.open(KEY_CHECK, sealed).ok_or_else(wrong)?;
        } else {
            db.execute("INSERT INTO key_check VALUES (1, ?)", [cipher.seal(KEY_CHECK, KEY_CHECK)?])?;
        }
        Ok(cipher)
    }

    fn from_directory(directory: &Directory, may_generate: bool) -> Result<Self> {
        let path = directory.file(KEY_FILE);
        if !path.try_exists().map_err(|error| file_error("read key file", &path, &error))? {
            if !may_generate {
                return Err(Error::not_found("the master key is missing")
                    .with_detail(format_args!("There is no file {path:?}."))
                    .with_hint(RIGHT_KEY_HINT));
            }
            let text = Zeroizing::new(BASE64_STANDARD.encode(random::<KEY_LEN>()?) + "\n");
            directory.write(KEY_FILE, text.as_bytes())?;
        }
        Self::from_file(&path)
    }

    fn from_file(path: &Path) -> Result<Self> {
        let text = fs::read(path).map_err(|error| file_error("read key file", path, &error))?;
        Self::from_text(&String::from_utf8_lossy(&Zeroizing::new(text)))
            .map_err(|error| error.context(format!("could not read key file {path:?}")))
    }

    fn from_text(text: &str) -> Result<Self> {
        let text = text.trim();
        let bytes =
            if text.len() == 2 * KEY_LEN { decode_hex(text) } else { BASE64_STANDARD.decode(text).ok() };
        let key = bytes.and_then(|bytes| UnboundKey::new(&AES_256_GCM, &Zeroizing::new(bytes)).ok());
        key.map(|key| Self(LessSafeKey::new(key))).ok_or_else(|| {
            Error::invalid(format!("the master key is not {KEY_LEN} bytes in base64 or hex"))
                .with_hint(format!("Make one with: openssl rand -base64 {KEY_LEN}"))
        })
    }

    /// Gives nonce, ciphertext and tag. They open only under the same `label`, so a credential
    /// cannot be moved to an option that would send it elsewhere.
    pub(crate) fn seal(&self, label: &str, text: &str) -> Result<Vec<u8>> {
        let nonce = random::<NONCE_LEN>()?;
        let mut body = text.as_bytes().to_vec();
        let tag = self
            .0
            .seal_in_place_separate_tag(Nonce::assume_unique_for_key(nonce), Aad::from(label), &mut body)
            .map_err(|_| Error::internal("could not encrypt a value"))?;
        Ok([&nonce, body.as_slice(), tag.as_ref()].concat())
    }

    /// `None` unless `sealed` came from [`Cipher::seal`] with this key and label.
    pub(crate) fn open(&self, label: &str, sealed: Vec<u8>) -> Option<SecretString> {
        let mut sealed = Zeroizing::new(sealed);
        let (nonce, body) = sealed.split_first_chunk_mut()?;
        let text = self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(label), body).ok()?;
        Some(str::from_utf8(text).ok()?.into())
    }
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).map_err(|_| Error::internal("the system gave no random bytes"))?;
    Ok(bytes)
}

fn decode_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let (pairs, _) = text.as_bytes().as_chunks();
    pairs.iter().map(|&[high, low]| u8::try_from(digit(high)? * 16 + digit(low)?).ok()).collect()
}
