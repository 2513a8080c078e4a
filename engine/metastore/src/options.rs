//! The options of a definition, with each sensitive value encrypted.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use crate::failure::{Outcome, damaged};
use crate::key::Cipher;

#[derive(Clone, Debug)]
pub struct StoredOption {
    pub key: String,
    pub value: SecretString,
    /// Whether the value is encrypted at rest.
    pub sensitive: bool,
}

/// The stored form. A sensitive `value` is the base64 of what [`Cipher::seal`] gave.
#[derive(Serialize, Deserialize)]
struct Entry {
    key: String,
    value: String,
    sensitive: bool,
}

pub(crate) fn encode(options: &[StoredOption], cipher: &Cipher) -> Outcome<String> {
    let entry = |StoredOption { key, value, sensitive }: &StoredOption| {
        let value = value.expose_secret();
        let value =
            if *sensitive { BASE64_STANDARD.encode(cipher.seal(key, value)?) } else { value.to_owned() };
        Ok(Entry { key: key.clone(), value, sensitive: *sensitive })
    };
    Ok(serde_json::to_string(&options.iter().map(entry).collect::<Outcome<Vec<_>>>()?)?)
}

pub(crate) fn decode(stored: &str, cipher: &Cipher) -> Outcome<Vec<StoredOption>> {
    let option = |Entry { key, value, sensitive }| {
        let value = if sensitive {
            let opened = BASE64_STANDARD.decode(value).ok().and_then(|sealed| cipher.open(&key, sealed));
            opened.ok_or_else(|| damaged(&format!("the value of option {key:?}")))?
        } else {
            value.into()
        };
        Ok(StoredOption { key, value, sensitive })
    };
    serde_json::from_str::<Vec<Entry>>(stored)?.into_iter().map(option).collect()
}
