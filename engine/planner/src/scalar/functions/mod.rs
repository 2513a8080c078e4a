//! The functions that DataFusion lacks, and those that take the place of its own.

pub(super) mod add_interval;
pub(super) mod arithmetic;
pub(super) mod at_time_zone;
pub(super) mod byte_length;
pub(super) mod bytes;
pub(super) mod contains_in_order;
pub(super) mod date_trunc;
pub(super) mod decimal_arithmetic;
pub(super) mod growing;
pub(super) mod json;
pub(super) mod list_beside;
pub(super) mod max_by;
pub(super) mod min_max;
pub(super) mod named_cast;
mod narrow_decimals;
pub(super) mod session;
pub(super) mod similar_to;
pub(super) mod sought;
pub(super) mod sum;
