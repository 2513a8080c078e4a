//! Messages that are one value, of bytes or of text.

use crate::columns::{Column, Sink};
use crate::fault::Decoded;
use crate::value::{Put, Value};

pub(crate) fn decode_binary(message: &[u8], row: &mut Column) -> Decoded {
    if let Some(value) = row.field(Some(0)) {
        value.put(Value::Binary(message))?;
    }
    row.end_struct();
    Ok(())
}

pub(crate) fn decode_string(message: &[u8], row: &mut Column) -> Decoded {
    if let Some(value) = row.field(Some(0)) {
        value.put(Value::Text(String::from_utf8_lossy(message).as_bytes()))?;
    }
    row.end_struct();
    Ok(())
}
