//! Who is behind a call, and what the reply must tell them.

use std::time::Duration;

use secrecy::ExposeSecret;
use skein_api::Result;
use skein_runtime::{Origin, Session};
use tonic::Response;
use tonic::metadata::{AsciiMetadataValue, MetadataMap};

use super::driver::Driver;
use super::wire_types::WireTypes;
use crate::logins::{Habits, LoginId, Logins, Visit};

const COOKIE: &str = "arrow_flight_session_id=";
/// Long enough for a client that keeps no token to redeem the ticket that it was given.
const UNCLAIMED_GRACE: Duration = Duration::from_secs(5);

pub(super) struct Caller {
    pub(super) visit: Visit,
    pub(super) wire_types: WireTypes,
}

impl Caller {
    pub(super) async fn identify(logins: &Logins, headers: &MetadataMap, origin: Origin) -> Result<Self> {
        let wire_types = WireTypes::for_client(headers)?;
        // DBeaver scrolls by running the query again and skipping what it has shown.
        let needs_stable_order = Driver::of(headers) != Driver::Other;
        let habits = Habits { cookie: COOKIE, unclaimed_grace: UNCLAIMED_GRACE, needs_stable_order };
        Ok(Self { visit: logins.identify(headers.as_ref(), origin, habits).await?, wire_types })
    }

    pub(super) fn session(&self) -> &Session {
        self.visit.session()
    }

    pub(super) fn login(&self) -> LoginId {
        self.visit.login()
    }

    pub(super) fn reply<T>(&self, message: T) -> Response<T> {
        let mut response = Response::new(message);
        if let Some(token) = self.visit.token_to_tell() {
            let token = token.expose_secret();
            for (name, value) in
                [("authorization", format!("Bearer {token}")), ("set-cookie", format!("{COOKIE}{token}"))]
            {
                if let Ok(mut value) = value.parse::<AsciiMetadataValue>() {
                    value.set_sensitive(true);
                    response.metadata_mut().insert(name, value);
                }
            }
        }
        response
    }
}
