//! SQL text.

use skein_dialect::{parse, parse_expression, parse_type, split};

use crate::accepted;

pub fn dialect(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let pieces = accepted(split(&text));
    match accepted(parse(&text)) {
        Some(statements) => assert_eq!(pieces.unwrap().len(), statements.len()),
        None => drop((accepted(parse_expression(&text)), accepted(parse_type(&text)))),
    }
}
