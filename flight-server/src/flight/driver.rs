//! Telling clients apart.

use tonic::metadata::MetadataMap;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Driver {
    /// From 19.0.
    Jdbc,
    /// Up to 18.3 the driver does not name itself, so this is any other Java client too.
    OldJdbc,
    Other,
}

impl Driver {
    pub(super) fn of(headers: &MetadataMap) -> Self {
        match headers.get("user-agent").and_then(|agent| agent.to_str().ok()) {
            Some(agent) if agent.starts_with("JDBC Flight SQL Driver") => Self::Jdbc,
            Some(agent) if agent.starts_with("grpc-java") => Self::OldJdbc,
            _ => Self::Other,
        }
    }
}
