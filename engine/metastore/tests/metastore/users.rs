use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use ring::{digest, hmac, pbkdf2};
use secrecy::ExposeSecret;
use skein_metastore::Verifier;

use crate::{CREDENTIAL, fresh, refusal, reopen};

/// The verifier behind the example exchange of RFC 7677, section 3.
const RFC_VERIFIER: &str = "SCRAM-SHA-256$4096:W22ZaJ0SNY7soEsUEjb6gQ==$WG5d8oPm3OtcPnkdi4Uo7BkeZkBFzpcXkuLmtbsT4qY=:wfPLwcE6nTWhTAmQ7tl2KeoiWGPlZqQxSrmfPwDl2dU=";

/// The salt, StoredKey and ServerKey of a verifier's text.
fn fields(text: &str) -> [Vec<u8>; 3] {
    let fields = text.split_once(':').unwrap().1.split(['$', ':']);
    fields.map(|field| BASE64_STANDARD.decode(field).unwrap()).collect::<Vec<_>>().try_into().unwrap()
}

fn sign(key: &[u8], message: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), message.as_bytes()).as_ref().to_vec()
}

#[test]
fn the_verifier_of_rfc_7677_matches_its_password_and_its_exchange() {
    let verifier = Verifier::decode(RFC_VERIFIER).unwrap();
    assert!(verifier.matches("pencil") && !verifier.matches("Pencil"));

    let [_, stored_key, server_key] = fields(verifier.encode().expose_secret());
    let nonce = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
    let exchange =
        format!("n=user,r=rOprNGfwEbeRWgbNEkqO,r={nonce},s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096,c=biws,r={nonce}");
    let proof = BASE64_STANDARD.decode("dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=").unwrap();
    let client_key: Vec<u8> = proof.iter().zip(sign(&stored_key, &exchange)).map(|(a, b)| a ^ b).collect();
    assert_eq!(digest::digest(&digest::SHA256, &client_key).as_ref(), stored_key);
    assert_eq!(
        BASE64_STANDARD.encode(sign(&server_key, &exchange)),
        "6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="
    );
}

#[test]
fn a_new_verifier_has_its_own_salt_and_the_key_that_a_scram_client_proves() {
    let [first, second] = [(); 2].map(|()| fields(Verifier::new("pencil").unwrap().encode().expose_secret()));
    assert_ne!(first[0], second[0]);
    let [salt, stored_key, _] = first;
    let mut salted = [0; 32];
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, 100_000.try_into().unwrap(), &salt, b"pencil", &mut salted);
    assert_eq!(digest::digest(&digest::SHA256, &sign(&salted, "Client Key")).as_ref(), stored_key);
}

#[test]
fn passwords_are_prepared_where_they_can_be() {
    assert!(Verifier::new("I\u{ad}X").unwrap().matches("\u{2168}"));
    assert!(Verifier::new("bell\u{7}").unwrap().matches("bell\u{7}"));
    assert!(!Verifier::new("\u{ad}").unwrap().matches(""));
    assert_eq!(refusal(Verifier::new("")), "Invalid: a password cannot be empty");
}

#[test]
fn a_malformed_verifier_is_not_decoded() {
    for text in ["", "md5abc", &RFC_VERIFIER.replace("4096", "0"), &RFC_VERIFIER[..RFC_VERIFIER.len() - 4]] {
        assert!(Verifier::decode(text).is_none(), "{text}");
    }
}

#[test]
fn only_the_right_name_and_password_authenticate() {
    let (directory, store) = fresh();
    drop(store);
    let store = reopen(&directory);
    let admin = store.authenticate("admin", CREDENTIAL).unwrap().unwrap();
    assert_eq!(
        format!("{admin:?}"),
        r#"User { name: "admin", superuser: true, verifier: Some(Verifier { .. }) }"#
    );
    for (name, password) in [("admin", "wrong"), ("admin", ""), ("Admin", CREDENTIAL)] {
        assert!(store.authenticate(name, password).unwrap().is_none());
    }
    assert_eq!(refusal(store.create_user(&admin)), "AlreadyExists: user \"admin\" already exists");
}
