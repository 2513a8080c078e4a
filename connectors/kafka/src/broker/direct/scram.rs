//! The client's side of SCRAM (RFC 5802), with no I/O. Like Kafka, it does not normalise passwords.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ring::{digest, hmac, pbkdf2};
use secrecy::{ExposeSecret, SecretString};
use skein_api::{Error, Result};

/// Says that the login is not bound to the TLS channel.
const UNBOUND: &str = "n,,";

/// Fewer would help an impostor to guess the password, and more would let it keep a core busy.
const ITERATIONS: RangeInclusive<u32> = 4096..=1_000_000;

#[derive(Clone, Copy)]
pub(super) struct Hash(hmac::Algorithm, pbkdf2::Algorithm);

impl Hash {
    pub(super) fn of(mechanism: &str) -> Option<Self> {
        match mechanism {
            "SCRAM-SHA-256" => Some(Self(hmac::HMAC_SHA256, pbkdf2::PBKDF2_HMAC_SHA256)),
            "SCRAM-SHA-512" => Some(Self(hmac::HMAC_SHA512, pbkdf2::PBKDF2_HMAC_SHA512)),
            _ => None,
        }
    }

    fn sign(self, key: &[u8], text: &str) -> hmac::Tag {
        hmac::sign(&hmac::Key::new(self.0, key), text.as_bytes())
    }
}

pub(super) struct Scram {
    hash: Hash,
    password: SecretString,
    nonce: String,
    greeting: String,
}

/// The client's last message, and what the broker must answer if it knows the password too.
pub(super) struct Proof {
    pub(super) message: String,
    broker_key: hmac::Key,
    transcript: String,
}

impl Scram {
    pub(super) fn begin(hash: Hash, user: &str, password: SecretString, nonce: &str) -> Self {
        let greeting = format!("n={},r={nonce}", user.replace('=', "=3D").replace(',', "=2C"));
        Self { hash, password, nonce: nonce.to_owned(), greeting }
    }

    pub(super) fn first_message(&self) -> String {
        format!("{UNBOUND}{}", self.greeting)
    }

    pub(super) fn prove(self, challenge: &[u8]) -> Result<Proof> {
        let Self { hash, password, nonce, greeting } = self;
        let challenge = String::from_utf8_lossy(challenge);
        let nonce = attribute(&challenge, "r=").filter(|theirs| theirs.starts_with(&nonce));
        let salt = attribute(&challenge, "s=").and_then(|salt| BASE64.decode(salt).ok());
        let iterations = attribute(&challenge, "i=").and_then(|count| count.parse::<NonZeroU32>().ok());
        let (Some(nonce), Some(salt), Some(iterations)) = (nonce, salt, iterations) else {
            return Err(Error::permission_denied("the broker's SCRAM challenge is not valid"));
        };
        if !ITERATIONS.contains(&iterations.get()) {
            return Err(Error::permission_denied(format!(
                "the broker asks for {iterations} SCRAM iterations, outside {ITERATIONS:?}"
            )));
        }
        let algorithm = hash.0.digest_algorithm();
        let mut salted = vec![0; algorithm.output_len()];
        pbkdf2::derive(hash.1, iterations, &salt, password.expose_secret().as_bytes(), &mut salted);

        let unproven = format!("c={},r={nonce}", BASE64.encode(UNBOUND));
        let transcript = format!("{greeting},{challenge},{unproven}");
        let key = hash.sign(&salted, "Client Key");
        let signature = hash.sign(digest::digest(algorithm, key.as_ref()).as_ref(), &transcript);
        let proof: Vec<u8> = key.as_ref().iter().zip(signature.as_ref()).map(|(a, b)| a ^ b).collect();
        Ok(Proof {
            message: format!("{unproven},p={}", BASE64.encode(proof)),
            broker_key: hmac::Key::new(hash.0, hash.sign(&salted, "Server Key").as_ref()),
            transcript,
        })
    }
}

impl Proof {
    pub(super) fn check_broker(&self, answer: &[u8]) -> Result<()> {
        let answer = String::from_utf8_lossy(answer);
        if let Some(reason) = attribute(&answer, "e=") {
            return Err(Error::permission_denied(format!("SASL authentication error: {reason}")));
        }
        let signature = attribute(&answer, "v=").and_then(|signature| BASE64.decode(signature).ok());
        hmac::verify(&self.broker_key, self.transcript.as_bytes(), &signature.unwrap_or_default())
            .map_err(|_| Error::permission_denied("the broker did not prove that it knows the password"))
    }
}

fn attribute<'a>(message: &'a str, prefix: &str) -> Option<&'a str> {
    message.split(',').find_map(|attribute| attribute.strip_prefix(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    // The example in section 3 of RFC 7677.
    const NONCE: &str = "rOprNGfwEbeRWgbNEkqO";
    const CHALLENGE: &str =
        "r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096";
    const SIGNATURE: &str = "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=";

    fn scram(user: &str) -> Scram {
        Scram::begin(Hash::of("SCRAM-SHA-256").unwrap(), user, "pencil".into(), NONCE)
    }

    #[test]
    fn both_sides_must_prove_that_they_know_the_password() {
        let proof = scram("user").prove(CHALLENGE.as_bytes()).unwrap();
        assert!(proof.message.ends_with(",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="));
        proof.check_broker(SIGNATURE.as_bytes()).unwrap();
        for answer in [&SIGNATURE.replace("6rri", "7rri"), "v=", "", "e=invalid-proof"] {
            assert!(proof.check_broker(answer.as_bytes()).is_err(), "{answer}");
        }
    }

    #[test]
    fn a_replayed_or_weakened_challenge_gets_no_proof() {
        for (good, bad) in [("r=rO", "r=xx"), ("i=4096", "i=1"), ("i=4096", "i=4000000000"), ("s=W", "s=?")] {
            assert!(scram("user").prove(CHALLENGE.replace(good, bad).as_bytes()).is_err(), "{bad}");
        }
    }

    #[test]
    fn separators_in_a_name_are_escaped() {
        assert_eq!(scram("a=b,c").first_message(), format!("n,,n=a=3Db=2Cc,r={NONCE}"));
    }
}
