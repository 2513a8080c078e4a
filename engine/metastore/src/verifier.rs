//! What is kept in place of a password: a SCRAM-SHA-256 verifier (RFC 5802, RFC 7677).

use std::borrow::Cow;
use std::fmt;
use std::num::NonZeroU32;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use ring::digest::{SHA256, SHA256_OUTPUT_LEN, digest};
use ring::{hmac, pbkdf2};
use secrecy::SecretString;
use skein_error::{Error, Result};

use crate::key::random;

const PREFIX: &str = "SCRAM-SHA-256$";
const ITERATIONS: NonZeroU32 = NonZeroU32::new(100_000).unwrap();
const SALT_LEN: usize = 16;
const CLIENT_KEY: &[u8] = b"Client Key";
const SERVER_KEY: &[u8] = b"Server Key";

/// Enough to check a password or a SCRAM exchange, and not enough to log in with.
#[derive(Clone, PartialEq, Eq)]
pub struct Verifier {
    iterations: NonZeroU32,
    salt: Vec<u8>,
    stored_key: Vec<u8>,
    server_key: Vec<u8>,
}

impl Verifier {
    /// Derives a verifier with a random salt. An empty password is refused.
    pub fn new(password: &str) -> Result<Self> {
        Self::beside(None, password)
    }

    /// With the salt of another, if there is one, so that one SCRAM exchange can try both.
    pub(crate) fn beside(other: Option<&Self>, password: &str) -> Result<Self> {
        if password.is_empty() {
            return Err(Error::invalid("a password cannot be empty"));
        }
        let (iterations, salt) = match other {
            Some(other) => (other.iterations, other.salt.clone()),
            None => (ITERATIONS, random::<SALT_LEN>()?.to_vec()),
        };
        let salted = salted_password(password, &salt, iterations);
        Ok(Self {
            iterations,
            salt,
            stored_key: digest(&SHA256, hmac::sign(&salted, CLIENT_KEY).as_ref()).as_ref().to_vec(),
            server_key: hmac::sign(&salted, SERVER_KEY).as_ref().to_vec(),
        })
    }

    /// Matches no password, and takes as long as any other verifier to say so. Its salt follows from `seed`.
    pub(crate) fn decoy(seed: &[u8]) -> Self {
        Self {
            iterations: ITERATIONS,
            salt: digest(&SHA256, seed).as_ref()[..SALT_LEN].to_vec(),
            stored_key: vec![0; SHA256_OUTPUT_LEN],
            server_key: vec![0; SHA256_OUTPUT_LEN],
        }
    }

    /// Slow on purpose, and no faster for a password that is nearly right.
    pub fn matches(&self, password: &str) -> bool {
        let salted = salted_password(password, &self.salt, self.iterations);
        hmac::verify(&salted, SERVER_KEY, &self.server_key).is_ok()
    }

    /// What a SCRAM client is told: the salt, and the number of iterations.
    pub fn parameters(&self) -> (&[u8], u32) {
        (&self.salt, self.iterations.get())
    }

    /// The server's signature of a SCRAM exchange, if the client's proof of it is right.
    pub fn countersign(&self, exchange: &[u8], proof: &[u8]) -> Option<Vec<u8>> {
        let sign = |key: &[u8]| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), exchange);
        let client_key: Vec<u8> =
            proof.iter().zip(sign(&self.stored_key).as_ref()).map(|(proof, mask)| proof ^ mask).collect();
        // The time that this takes tells only of a digest, which the client cannot steer.
        let is_right =
            proof.len() == SHA256_OUTPUT_LEN && digest(&SHA256, &client_key).as_ref() == self.stored_key;
        is_right.then(|| sign(&self.server_key).as_ref().to_vec())
    }

    /// PostgreSQL's text form: `SCRAM-SHA-256$<iterations>:<salt>$<StoredKey>:<ServerKey>`.
    pub fn encode(&self) -> SecretString {
        let [salt, stored_key, server_key] =
            [&self.salt, &self.stored_key, &self.server_key].map(|bytes| BASE64_STANDARD.encode(bytes));
        format!("{PREFIX}{}:{salt}${stored_key}:{server_key}", self.iterations).into()
    }

    /// The inverse of [`Verifier::encode`].
    pub fn decode(text: &str) -> Option<Self> {
        let (parameters, keys) = text.strip_prefix(PREFIX)?.split_once('$')?;
        let (iterations, salt) = parameters.split_once(':')?;
        let (stored_key, server_key) = keys.split_once(':')?;
        let key = |text| BASE64_STANDARD.decode(text).ok().filter(|key| key.len() == SHA256_OUTPUT_LEN);
        Some(Self {
            iterations: iterations.parse().ok()?,
            salt: BASE64_STANDARD.decode(salt).ok()?,
            stored_key: key(stored_key)?,
            server_key: key(server_key)?,
        })
    }
}

/// A verifier can be attacked by guessing, so it is no more printable than a password.
impl fmt::Debug for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Verifier").finish_non_exhaustive()
    }
}

fn salted_password(password: &str, salt: &[u8], iterations: NonZeroU32) -> hmac::Key {
    // Like PostgreSQL and its clients, take a password as it is if SASLprep refuses or empties it.
    let prepared = stringprep::saslprep(password).ok().filter(|prepared| !prepared.is_empty());
    let password = prepared.unwrap_or(Cow::Borrowed(password));
    let mut salted = [0; SHA256_OUTPUT_LEN];
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, iterations, salt, password.as_bytes(), &mut salted);
    hmac::Key::new(hmac::HMAC_SHA256, &salted)
}
