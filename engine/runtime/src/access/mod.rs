//! Who is asking, and what they may do.

mod admin;
mod audit;
mod login;
mod needs;
mod rights;
mod throttle;
pub(crate) mod tokens;

pub use self::admin::{ADMIN, ADMIN_PASSWORD_FILE, random_secret, reset_admin_password};
pub(crate) use self::admin::{ensure_admin, forget_first_password};
pub use self::audit::AUDIT_TARGET;
pub(crate) use self::audit::audit;
pub use self::login::{Challenge, Origin};
pub(crate) use self::login::{Credential, Gate, Login};
pub(crate) use self::needs::Needs;
pub(crate) use self::rights::{Rights, denied};

/// Of a user, in characters.
pub(crate) const LONGEST_NAME: usize = 128;
