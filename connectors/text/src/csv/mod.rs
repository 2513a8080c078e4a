//! CSV: which delimiter a file has, where its table begins, and how its fields pair with columns.

mod delimiter;
mod dialect;
mod header;
mod infer;
mod layout;
mod read;
mod record;

pub(crate) use self::dialect::Dialect;
pub(crate) use self::layout::Layout;
pub(crate) use self::read::Reader;
