//! `SIMILAR TO`, whose pattern DataFusion would take for a regular expression as it stands.

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Like, Operator, binary_expr};
use serde::{Deserialize, Serialize};

use crate::scalar::kernel::{Arguments, Kernel};

pub(in crate::scalar) fn as_regex_match(like: Like) -> Expr {
    let regex = ToRegex { escape: like.escape_char.unwrap_or('\\') }.call(vec![*like.pattern]);
    binary_expr(*like.expr, if like.negated { Operator::RegexNotMatch } else { Operator::RegexMatch }, regex)
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(in crate::scalar) struct ToRegex {
    escape: char,
}

impl Kernel for ToRegex {
    fn name(&self) -> &str {
        "similar_to_regex"
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments.first().cloned().unwrap_or(DataType::Null))
    }

    fn evaluate(&self, arguments: &Arguments) -> Result<ArrayRef> {
        let patterns = cast(&arguments.array(0)?, &DataType::Utf8)?;
        let regexes: StringArray =
            patterns.as_string::<i32>().iter().map(|pattern| Some(self.translate(pattern?))).collect();
        Ok(cast(&regexes, arguments.return_type())?)
    }
}

impl ToRegex {
    fn translate(&self, pattern: &str) -> String {
        let mut regex = String::from("^(?s:");
        let (mut characters, mut open_brackets) = (pattern.chars(), 0_usize);
        while let Some(character) = characters.next() {
            match character {
                _ if character == self.escape => match characters.next() {
                    // Such as `\d`, which PostgreSQL also passes on.
                    Some(class) if class.is_ascii_alphanumeric() => regex.extend(['\\', class]),
                    Some(plain) => regex.push_str(&format!("\\x{{{:x}}}", u32::from(plain))),
                    None => {}
                },
                '\\' => regex.push_str("\\\\"),
                '[' | ']' => {
                    open_brackets =
                        open_brackets.saturating_add_signed(if character == '[' { 1 } else { -1 });
                    regex.push(character);
                }
                _ if open_brackets > 0 => regex.push(character),
                '%' => regex.push_str(".*"),
                '_' => regex.push('.'),
                '(' => regex.push_str("(?:"),
                '.' | '^' | '$' => regex.extend(['\\', character]),
                _ => regex.push(character),
            }
        }
        regex + ")$"
    }
}
