//! The addresses that no source may be given, and those that never leave the machine.

use std::net::{Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

use crate::{Error, Result};

const AWS_OVER_IPV6: Ipv6Addr = Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254);
const ALIBABA: Ipv4Addr = Ipv4Addr::new(100, 100, 100, 200);

/// Refuses a URL, or a list of `host:port`, that names a cloud's instance metadata service. That
/// service hands the machine's own credentials to whoever asks.
pub fn refuse_metadata_address(option: &str, value: &str) -> Result<()> {
    let is_metadata = |address: &str| {
        let address = address.trim();
        let rest = address.split_once("://").map_or(address, |(_, rest)| rest);
        // As an http URL, so that every spelling of an IP address is read as one.
        Url::parse(&format!("http://{rest}")).is_ok_and(|url| url.host().is_some_and(is_metadata_host))
    };
    if value.split(',').any(is_metadata) {
        return Err(Error::invalid(format!("option {option:?} names an instance metadata address"))
            .with_hint("Give the address of the source itself."));
    }
    Ok(())
}

/// Whether requests to `url` stay on this machine, where no proxy may take them and nobody can listen in.
pub fn is_loopback(url: &Url) -> bool {
    url.host().is_some_and(|host| match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.to_canonical().is_loopback(),
    })
}

fn is_metadata_host(host: Host<&str>) -> bool {
    match host {
        Host::Domain(name) => name.trim_end_matches('.') == "metadata.google.internal",
        Host::Ipv4(address) => address.is_link_local() || address == ALIBABA,
        Host::Ipv6(address) => {
            address == AWS_OVER_IPV6 || address.to_ipv4().is_some_and(|old| is_metadata_host(Host::Ipv4(old)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::refuse_metadata_address;

    #[test]
    fn every_spelling_of_a_metadata_address_is_refused() {
        for value in [
            "http://169.254.169.254/latest",
            "kafka:9092, 169.254.170.2:80",
            "https://2852039166",
            "0xa9.0xfe.0xa9.0xfe",
            "[::ffff:169.254.169.254]:80",
            "http://[fd00:ec2::254]",
            "Metadata.Google.Internal.",
        ] {
            assert!(refuse_metadata_address("endpoint", value).is_err(), "{value}");
        }
        for value in ["local:", "127.0.0.1:9000", "https://metadata.example.com", "[::1]:9092", "true"] {
            assert_eq!(refuse_metadata_address("endpoint", value), Ok(()), "{value}");
        }
    }
}
