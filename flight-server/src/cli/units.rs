//! Flag values that are more than plain text.

use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

pub(super) fn address(text: &str) -> Result<SocketAddr, String> {
    let addresses: Vec<SocketAddr> =
        text.to_socket_addrs().map_err(|error| format!("{error}; write host:port"))?.collect();
    let preferred = addresses.iter().find(|address| address.is_ipv4()).or(addresses.first());
    preferred.copied().ok_or_else(|| "the host has no address".to_owned())
}

pub(super) fn bytes(text: &str) -> Result<usize, String> {
    const UNITS: &[(&str, u64)] = &[
        ("", 1),
        ("b", 1),
        ("kb", 1_000),
        ("mb", 1_000_000),
        ("gb", 1_000_000_000),
        ("kib", 1 << 10),
        ("mib", 1 << 20),
        ("gib", 1 << 30),
        ("tib", 1 << 40),
    ];
    quantity(text, UNITS)
        .and_then(|bytes| usize::try_from(bytes).ok())
        .ok_or_else(|| "write a size such as 512MiB or 4GiB".to_owned())
}

pub(super) fn bytes_or_zero(text: &str) -> Result<usize, String> {
    if text.trim() == "0" { Ok(0) } else { bytes(text) }
}

pub(super) fn duration(text: &str) -> Result<Duration, String> {
    const UNITS: &[(&str, u64)] =
        &[("ms", 1), ("s", 1_000), ("m", 60_000), ("h", 3_600_000), ("d", 86_400_000)];
    quantity(text, UNITS)
        .map(Duration::from_millis)
        .ok_or_else(|| "write a time such as 30s, 15m or 8h".to_owned())
}

/// `0` is none.
pub(super) fn timeout(text: &str) -> Result<Timeout, String> {
    if text.trim() == "0" { Ok(Timeout(None)) } else { duration(text).map(Some).map(Timeout) }
}

/// clap would take a bare `Option` for a flag that may be left out.
#[derive(Clone, Copy)]
pub(super) struct Timeout(pub(super) Option<Duration>);

/// A whole number above zero, times its unit.
fn quantity(text: &str, units: &[(&str, u64)]) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let (_, scale) = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit.trim()))?;
    number.parse::<u64>().ok()?.checked_mul(*scale).filter(|quantity| *quantity > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_times_take_units() {
        assert_eq!(bytes("4GiB"), Ok(4 << 30));
        assert_eq!(bytes("500 mb"), Ok(500_000_000));
        assert_eq!(duration("15m"), Ok(Duration::from_secs(900)));
        for wrong in ["", "GiB", "0", "-1", "1.5GiB", "99999999999TiB"] {
            assert!(bytes(wrong).is_err(), "{wrong:?}");
        }
        assert!(duration("30").is_err());
    }
}
