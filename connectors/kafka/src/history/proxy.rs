//! Asking Redpanda's HTTP Proxy how far a topic has been copied into Iceberg.

use prost::Message;
use skein_api::{Error, Result};
use skein_proto::translation::{Request, Response, TopicState};
use skein_records::{Endpoint, EndpointConfig};

const ROUTE: &str = "/v1/redpanda/datalake/translation_state";

pub(crate) struct Proxy(Endpoint);

impl Proxy {
    pub(crate) fn new(config: EndpointConfig) -> Result<Self> {
        Endpoint::new("Redpanda's HTTP Proxy", "pandaproxy_url", config).map(Self)
    }

    /// `None` if the proxy leaves the topic out.
    pub(crate) async fn state(&self, topic: &str) -> Result<Option<TopicState>> {
        let request = Request { topics_filter: vec![topic.to_owned()] };
        let (status, body) = self.0.post(ROUTE, "application/proto", request.encode_to_vec()).await?;
        let failed = |detail: String| {
            let address = self.0.address();
            Error::unavailable(format!("Redpanda's HTTP Proxy at {address} gave no translation state"))
                .with_detail(detail)
                .with_hint("Check pandaproxy_url. For a broker that is not Redpanda, leave it out.")
        };
        match status.as_u16() {
            200 => match Response::decode(body.as_slice()) {
                Ok(mut response) => Ok(response.topic_states.remove(topic)),
                Err(_) => Err(failed("Its answer is something else.".to_owned())),
            },
            400 => {
                Err(failed(format!("It answered {status}, as it does when Iceberg is off for the cluster."))
                    .with_hint(
                        "Set iceberg_enabled in Redpanda, or unlink the catalog with USING CATALOG NULL.",
                    ))
            }
            _ => Err(failed(format!("It answered {status}."))),
        }
    }
}
