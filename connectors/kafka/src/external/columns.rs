//! The hidden columns of an external table.

use arrow::datatypes::{DataType, Field, Schema};

use super::controls::{Controls, SIZE, START_ID, TIMEOUT};
use crate::metadata::{Part, time_type};

const ERROR_MESSAGE: &str = "__mo_error_message";
const ERROR_TEXT: &str = "__mo_error_text";

/// Each with what it holds during a read with these controls.
pub(super) fn hidden(controls: Controls) -> [(Field, Part); 10] {
    let number = |name| Field::new(name, DataType::Int64, true);
    let text = |name| Field::new(name, DataType::Utf8, true);
    [
        (number("__mo_message_id").with_nullable(false), Part::Offset),
        (Field::new("__mo_message_ts", time_type(), true), Part::Timestamp),
        (text("__mo_message_key"), Part::Key),
        (text("__mo_message_value"), Part::Value),
        (number(START_ID), Part::Constant(controls.start_id)),
        (number(SIZE), Part::Constant(Some(controls.size))),
        (number(TIMEOUT), Part::Constant(controls.timeout)),
        (number("__mo_file_line"), Part::Constant(None)),
        (text(ERROR_MESSAGE), Part::Fault),
        (text(ERROR_TEXT), Part::BadValue),
    ]
}

/// Whether a statement that uses these columns gets a row for a bad message.
pub(super) fn asks_for_errors(used: &Schema) -> bool {
    [ERROR_MESSAGE, ERROR_TEXT].iter().any(|name| used.fields().find(name).is_some())
}
