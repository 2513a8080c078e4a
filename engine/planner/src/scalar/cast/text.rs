//! Casts of text to bytes, and to the types that are text of a certain form.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryArray, StringArray};
use arrow::datatypes::DataType;
use datafusion::error::Result;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use skein_dialect::ast;
use uuid::Uuid;

use super::Caster;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum TextForm {
    Json,
    Uuid,
}

impl TextForm {
    pub(super) fn of(sql: &ast::DataType) -> Option<Self> {
        match sql {
            ast::DataType::JSON | ast::DataType::JSONB => Some(Self::Json),
            ast::DataType::Uuid => Some(Self::Uuid),
            _ => None,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Json => "JSON",
            Self::Uuid => "UUID",
        }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        [Self::Json, Self::Uuid].into_iter().find(|form| form.name() == name)
    }

    pub(super) fn apply(self, caster: &Caster, array: &ArrayRef) -> Result<ArrayRef> {
        let text = caster.cast(array, &DataType::Utf8)?;
        let text = text.as_string::<i32>();
        Ok(Arc::new(match self {
            Self::Json => StringArray::from(caster.each(text, self.name(), |text| {
                serde_json::from_str::<&RawValue>(text).is_ok().then_some(text)
            })?),
            Self::Uuid => {
                StringArray::from(caster.each(text, self.name(), |text| {
                    Uuid::try_parse(text).ok().map(|uuid| uuid.to_string())
                })?)
            }
        }))
    }
}

pub(super) fn to_bytes(caster: &Caster, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let text = caster.by_arrow(array, &DataType::Utf8View)?;
    let bytes = caster.each(text.as_string_view(), "BYTEA", |text| match text.strip_prefix("\\x") {
        Some(digits) => from_hex(digits),
        None => unescape(text),
    })?;
    caster.by_arrow(&(Arc::new(BinaryArray::from_iter(bytes)) as ArrayRef), to)
}

pub(in crate::scalar) fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digits: Vec<u8> = text.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
    digits.chunks(2).map(|pair| byte(pair, 16).filter(|_| pair.len() == 2)).collect()
}

/// A backslash is followed by another, or by three octal digits.
fn unescape(text: &str) -> Option<Vec<u8>> {
    let (mut bytes, mut rest) = (Vec::with_capacity(text.len()), text.as_bytes());
    loop {
        let (next, length) = match rest {
            [] => return Some(bytes),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', ..] => (byte(rest.get(1..4)?, 8)?, 4),
            [plain, ..] => (*plain, 1),
        };
        bytes.push(next);
        rest = &rest[length..];
    }
}

fn byte(digits: &[u8], radix: u32) -> Option<u8> {
    let value =
        digits.iter().try_fold(0, |value, digit| Some(value * radix + char::from(*digit).to_digit(radix)?));
    u8::try_from(value?).ok()
}
