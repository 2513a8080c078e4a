//! Limits on how deep a schema nests.
//!
//! The compiler has none of its own: it recurses on brackets, and its work grows with the square of
//! their depth. An overflowed stack would end the whole process.

use prost_reflect::prost_types::{DescriptorProto, FileDescriptorProto};
use prost_reflect::{DynamicMessage, ReflectMessage, Value};
use skein_error::{Error, Result};

use super::compile::invalid;

const MAX_NESTING: usize = 64;
/// Of the opening brackets in one option's value.
const MAX_OPTION_BRACKETS: usize = 128;

/// The compiler reads on past a malformed string or comment, in ways that could hide braces from
/// this count. So those are refused here.
pub(super) fn check_source(name: &str, source: &str) -> Result<()> {
    let (mut rest, mut depth) = (source.as_bytes(), 0_usize);
    while let [first, after @ ..] = rest {
        let passed = match (first, after) {
            (b'"' | b'\'', _) => after_string(*first, after),
            (b'/', [b'*', comment @ ..]) => after_comment(comment),
            (b'#', _) | (b'/', [b'/', ..]) => {
                Some(after.splitn(2, |&byte| byte == b'\n').nth(1).unwrap_or_default())
            }
            _ => Some(after),
        };
        rest = passed.ok_or_else(|| {
            let line =
                1 + source.bytes().take(source.len() - rest.len()).filter(|&byte| byte == b'\n').count();
            invalid(format!("{name}:{line}: malformed string or comment"))
        })?;
        depth = (depth + usize::from(*first == b'{')).saturating_sub((*first == b'}').into());
        if depth > MAX_NESTING {
            return Err(too_deep());
        }
    }
    Ok(())
}

fn after_string(quote: u8, mut rest: &[u8]) -> Option<&[u8]> {
    loop {
        let hex_digits = match *rest.split_off_first()? {
            b'\n' | 0 => return None,
            b'\\' => match rest.split_off_first()? {
                b'x' | b'X' => 1,
                b'u' => 4,
                b'U' => 8,
                letter => br#"abfnrtv?\'"01234567"#.contains(letter).then_some(0)?,
            },
            byte if byte == quote => return Some(rest),
            _ => 0,
        };
        rest.split_off(..hex_digits)?.iter().all(u8::is_ascii_hexdigit).then_some(())?;
    }
}

/// A comment may not hold the start of another.
fn after_comment(rest: &[u8]) -> Option<&[u8]> {
    let mark = rest.windows(2).position(|pair| pair == b"*/" || pair == b"/*")?;
    rest.get(mark..)?.strip_prefix(b"*/")
}

fn too_deep() -> Error {
    Error::limit_exceeded(format!("Protobuf schema nests more than {MAX_NESTING} deep"))
}

pub(super) fn check_descriptor(file: &FileDescriptorProto) -> Result<()> {
    if file.message_type.iter().any(|message| nests_beyond(message, MAX_NESTING)) {
        return Err(too_deep());
    }
    if has_deep_option(&file.transcode_to_dynamic()) {
        return Err(Error::limit_exceeded(format!(
            "Protobuf option has more than {MAX_OPTION_BRACKETS} parts"
        )));
    }
    Ok(())
}

fn nests_beyond(message: &DescriptorProto, levels: usize) -> bool {
    levels == 0 || message.nested_type.iter().any(|nested| nests_beyond(nested, levels - 1))
}

/// An option's value is still text here, and options may be nearly anywhere in a descriptor.
fn has_deep_option(descriptor: &DynamicMessage) -> bool {
    descriptor.fields().any(|(field, value)| match value {
        Value::String(text) if field.name() == "aggregate_value" => {
            text.matches(['{', '[', '<']).count() > MAX_OPTION_BRACKETS
        }
        Value::Message(part) => has_deep_option(part),
        Value::List(parts) => parts.iter().filter_map(Value::as_message).any(has_deep_option),
        _ => false,
    })
}
