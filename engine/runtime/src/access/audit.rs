//! One log line for each login, each denial, and each change to who may do what.

use super::Origin;

/// The `tracing` target of the lines.
pub const AUDIT_TARGET: &str = "skein::audit";

/// `user` is `None` for a name that is no user's, since it may be a password in the wrong field.
/// Text is quoted and escaped, so that no name can forge a line.
pub(crate) fn audit(event: &'static str, user: Option<&str>, origin: Origin, detail: impl ToString) {
    if matches!(event, "denied" | "login_failed") {
        skein_api::metrics::denied(event);
    }
    tracing::info!(target: AUDIT_TARGET, event = %event, user, from = %origin, detail = ?detail.to_string());
}
