//! How brokers, the registry and the proxy are reached, and logged in to.

use std::sync::Arc;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use skein_api::metrics::{self, Callee};
use skein_api::{Error, Options, Result, is_loopback};
use skein_records::{BasicLogin, EndpointConfig, Registry};
use skein_storage::{AwsChain, AwsKeys};
use url::Url;

use super::is_name_byte;
use crate::broker::{Connection, Login, MskSigner, Reader, Security, Tls};
use crate::history::{LakeSettings, Proxy};

const MSK: &str = "AWS_MSK_IAM";
const PASSWORD_OPTIONS: [&str; 2] = ["sasl_user", "sasl_password"];
const AWS_OPTIONS: [&str; 5] =
    ["aws_region", "aws_access_key_id", "aws_secret_access_key", "aws_session_token", "aws_role_arn"];

/// Reaches the brokers that the option `list` names.
pub(crate) fn connection(options: &Options, list: &str, allows_ambient: bool) -> Result<Connection> {
    let brokers = broker_list(list, options.require(list)?)?;
    let login = login(options, &brokers, allows_ambient)?;
    let security = Security { tls: tls(options)?, login };
    let milliseconds = options.integer("connection_timeout").unwrap_or_default();
    let timeout = Duration::from_millis(milliseconds.unsigned_abs());
    let reader = match options.text("record_reader") {
        Some("librdkafka") => Reader::Librdkafka,
        _ => Reader::Direct,
    };
    Ok(Connection { brokers, timeout, security: Arc::new(security), reader, debug: None })
}

pub(crate) fn registry(options: &Options, timeout: Duration) -> Result<Option<Registry>> {
    endpoint(options, "schema_registry_url", timeout, || metrics::retried(Callee::Registry))?
        .map(Registry::new)
        .transpose()
}

pub(crate) fn lake(options: &Options, timeout: Duration) -> Result<LakeSettings> {
    let namespace: Vec<_> = options.require("iceberg_namespace")?.split('.').map(str::to_owned).collect();
    if namespace.iter().any(String::is_empty) {
        return Err(Error::invalid("invalid value for option \"iceberg_namespace\"")
            .with_hint("Name a namespace, with dots between its levels."));
    }
    let proxy = endpoint(options, "pandaproxy_url", timeout, || metrics::retried(Callee::Redpanda))?
        .map(Proxy::new)
        .transpose()?;
    Ok(LakeSettings { namespace, proxy, ..LakeSettings::default() })
}

/// The service whose address is in the option `name`.
fn endpoint(
    options: &Options,
    name: &str,
    timeout: Duration,
    on_retry: fn(),
) -> Result<Option<EndpointConfig>> {
    let own = pair(options, "schema_registry_user", "schema_registry_password")?;
    let Some(url) = options.text(name) else { return Ok(None) };
    let brokers = pair(options, "sasl_user", "sasl_password")?.filter(|_| keeps_secrets(url));
    let login = own.or(brokers).map(|(user, password)| BasicLogin { user, password });
    let ca_pem = options.text("truststore").map(str::to_owned);
    let is_loopback = Url::parse(url).is_ok_and(|url| is_loopback(&url));
    Ok(Some(EndpointConfig { url: url.to_owned(), is_loopback, login, ca_pem, timeout, on_retry }))
}

/// Whether a password that is sent to `url` cannot be read on the way.
fn keeps_secrets(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| url.scheme() == "https" || is_loopback(&url))
}

fn tls(options: &Options) -> Result<Option<Tls>> {
    let identity = pair(options, "key_store_cert", "key_store_key")?;
    for name in ["truststore", "key_store_cert", "key_store_key"] {
        if options.secret(name).is_some_and(|text| !text.expose_secret().contains("-----BEGIN ")) {
            return Err(Error::invalid(format!("option {name:?} is not PEM text"))
                .with_hint("Give the contents of the file, from -----BEGIN on, and not its path."));
        }
    }
    let (authorities, mechanism) = (options.text("truststore"), options.text("sasl_mechanism"));
    let is_wanted = match options.text("security_protocol") {
        None => authorities.is_some() || identity.is_some() || matches!(mechanism, Some("PLAIN" | MSK)),
        Some(protocol) => {
            let needs = |what| Err(Error::invalid(format!("security_protocol = '{protocol}' {what}")));
            match (protocol.starts_with("SASL"), protocol.ends_with("SSL")) {
                (true, _) if mechanism.is_none() => return needs("needs option \"sasl_mechanism\""),
                (false, _) if mechanism.is_some() => {
                    return needs("cannot go with option \"sasl_mechanism\"");
                }
                (_, false) if identity.is_some() => return needs("cannot go with option \"key_store_cert\""),
                (_, is_tls) => is_tls,
            }
        }
    };
    Ok(is_wanted.then(|| Tls { authorities: authorities.map(str::to_owned), identity }))
}

fn login(options: &Options, brokers: &str, allows_ambient: bool) -> Result<Option<Login>> {
    let mechanism = options.text("sasl_mechanism");
    let given = |names: &[&'static str]| names.iter().copied().find(|name| options.is_given(name));
    if let Some(name) = given(&AWS_OPTIONS).filter(|_| mechanism != Some(MSK)) {
        return Err(Error::invalid(format!("option {name:?} needs sasl_mechanism = '{MSK}'")));
    }
    if let Some(name) = given(&PASSWORD_OPTIONS).filter(|_| matches!(mechanism, None | Some(MSK))) {
        return Err(Error::invalid(format!("option {name:?} needs a sasl_mechanism that takes a password"))
            .with_hint("Set sasl_mechanism to 'SCRAM-SHA-256', 'SCRAM-SHA-512' or 'PLAIN'."));
    }
    match (mechanism, pair(options, "sasl_user", "sasl_password")?) {
        (None, _) => Ok(None),
        (Some(MSK), _) => Ok(Some(Login::Msk(Box::new(msk(options, brokers, allows_ambient)?)))),
        (Some(mechanism), Some((user, password))) => {
            Ok(Some(Login::Password { mechanism: mechanism.to_owned(), user, password }))
        }
        (Some(mechanism), None) => Err(Error::invalid(format!(
            "sasl_mechanism = '{mechanism}' needs options \"sasl_user\" and \"sasl_password\""
        ))),
    }
}

fn msk(options: &Options, brokers: &str, allows_ambient: bool) -> Result<MskSigner> {
    let is_region =
        |name: &&str| !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-');
    let region = options.text("aws_region").or_else(|| region_in(brokers)).filter(is_region);
    let region = region.ok_or_else(|| {
        Error::invalid(format!("sasl_mechanism = '{MSK}' needs the cluster's region"))
            .with_hint("Set aws_region, for example to 'eu-west-1'.")
    })?;
    let key = pair(options, "aws_access_key_id", "aws_secret_access_key")?;
    if key.is_none() && !allows_ambient {
        return Err(Error::invalid(format!("sasl_mechanism = '{MSK}' needs AWS credentials")).with_hint(
            "Set aws_access_key_id and aws_secret_access_key. The server's own are used only for a \
             superuser's source, under --ambient-credentials.",
        ));
    }
    let token = options.secret("aws_session_token").map(ExposeSecret::expose_secret);
    let keys = key.as_ref().map(|(id, secret)| AwsKeys { id, secret: secret.expose_secret(), token });
    MskSigner::new(AwsChain::new(keys, options.text("aws_role_arn"), region)?, region)
}

/// MSK's brokers are named `<...>.kafka.<region>.amazonaws.com`.
fn region_in(brokers: &str) -> Option<&str> {
    brokers.split_once(".amazonaws.com")?.0.rsplit_once('.').map(|(_, region)| region)
}

/// Two options that are given together, or not at all.
fn pair(options: &Options, public: &str, private: &str) -> Result<Option<(String, SecretString)>> {
    let lacks = |given, missing| Err(Error::invalid(format!("option {given:?} needs option {missing:?}")));
    match (options.secret(public), options.secret(private)) {
        (Some(public), Some(private)) => Ok(Some((public.expose_secret().to_owned(), private.clone()))),
        (Some(_), None) => lacks(public, private),
        (None, Some(_)) => lacks(private, public),
        (None, None) => Ok(None),
    }
}

/// Checks a list of `host:port`, and takes the blanks out.
pub(crate) fn broker_list(option: &str, list: &str) -> Result<String> {
    let addresses: Vec<_> = list.split(',').map(str::trim).collect();
    let Some(address) = addresses.iter().find(|address| !is_address(address)) else {
        return Ok(addresses.join(","));
    };
    // Whatever precedes an `@` may be a password.
    let shown =
        address.rsplit_once('@').map_or_else(|| (*address).to_owned(), |(_, rest)| format!("...@{rest}"));
    Err(Error::invalid(format!("invalid address {shown:?} in option {option:?}"))
        .with_hint("Use a comma-separated list of host:port, such as 'kafka-1:9092,kafka-2:9092'."))
}

fn is_address(address: &str) -> bool {
    let is_name = |host: &str| !host.is_empty() && host.bytes().all(is_name_byte);
    let is_ipv6 = |host: &str| {
        let inner = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        inner.is_some_and(|inner| inner.parse::<std::net::Ipv6Addr>().is_ok())
    };
    let is_port = |port: &str| !port.starts_with('+') && port.parse::<std::num::NonZeroU16>().is_ok();
    address.rsplit_once(':').is_some_and(|(host, port)| (is_name(host) || is_ipv6(host)) && is_port(port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broker_password_goes_to_a_registry_only_over_tls_or_loopback() {
        for url in ["https://registry.example", "http://localhost:8081", "http://127.0.0.2", "http://[::1]:1"]
        {
            assert!(keeps_secrets(url), "{url}");
        }
        for url in ["http://registry.example", "http://localhost.example", "http://10.0.0.1", "nonsense"] {
            assert!(!keeps_secrets(url), "{url}");
        }
    }

    #[test]
    fn the_region_is_read_from_the_names_of_msk_brokers() {
        let provisioned = "b-1.shop.abc123.c2.kafka.eu-west-1.amazonaws.com:9098,b-2:9098";
        assert_eq!(region_in(provisioned), Some("eu-west-1"));
        assert_eq!(region_in("boot-x.c1.kafka-serverless.us-east-2.amazonaws.com:9098"), Some("us-east-2"));
        assert_eq!(region_in("kafka.example:9098"), None);
    }
}
