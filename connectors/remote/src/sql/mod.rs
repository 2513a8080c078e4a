//! SQL that a database must answer as Skein would. All of it is pure, and gives `None` when in doubt.

mod aggregate;
mod condition;
mod constant;
mod dialect;
mod expression;
mod join;
mod number;
mod select;
mod term;

pub(crate) use self::constant::{Constant, hex, quoted};
pub(crate) use self::dialect::{Abilities, Dialect, Number};
pub(crate) use self::expression::Scope;
pub(crate) use self::select::{Select, assemble};
pub(crate) use self::term::{Accepts, Kind, LONGEST_SORTED, Native, Term};
