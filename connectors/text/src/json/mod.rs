//! JSON: objects one after another, on any number of lines each, or one array of them.

mod infer;

use memchr::{memchr2, memrchr_iter};
use skein_error::Result;
use skein_records::JsonScanner;

pub(crate) use self::infer::infer;
use crate::fault::{Fault, Parsed, excerpt};
use crate::input::{Chunk, Framing, Input};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layout {
    Sequence,
    Array,
}

impl Layout {
    pub(crate) async fn detect(input: &mut Input) -> Result<(Self, Chunk)> {
        let (head, _) = input.head().await?;
        let blank = head.len() - head.trim_ascii_start().len();
        let layout = if head.get(blank) == Some(&b'[') { Self::Array } else { Self::Sequence };
        if layout == Self::Array {
            input.skip(blank + 1);
        }
        Ok((layout, input.sample(&layout).await?))
    }

    /// Calls `read` at the start of each object in the text of `chunk`.
    pub(crate) fn for_each_object<'a>(
        self,
        text: &'a str,
        chunk: &Chunk,
        mut read: impl FnMut(&mut JsonScanner<'a>) -> Parsed,
    ) -> Parsed {
        let offset = |rest: &str| text.len() - rest.len();
        let (mut rest, mut follows_object) = (text.trim_ascii_start(), !chunk.is_first);
        while !rest.is_empty() {
            if self == Self::Array {
                if let Some(after) = rest.strip_prefix(']').map(str::trim_ascii_start) {
                    return after
                        .is_empty()
                        .then_some(())
                        .ok_or_else(|| expected("the end of the file", after).at(offset(after)));
                }
                if follows_object {
                    let after =
                        rest.strip_prefix(',').ok_or_else(|| expected("a comma", rest).at(offset(rest)))?;
                    rest = after.trim_ascii_start();
                }
            }
            if !rest.starts_with('{') {
                return Err(expected("a JSON object", rest).at(offset(rest)));
            }
            let mut scanner = JsonScanner::lenient(rest);
            let outcome = read(&mut scanner);
            let (passed, after) = rest.split_at_checked(scanner.position()).unwrap_or((rest, ""));
            // A line that breaks off is at fault, and not the next.
            outcome.map_err(|fault| fault.at(offset(rest) + passed.trim_ascii_end().len()))?;
            (rest, follows_object) = (after.trim_ascii_start(), true);
        }
        if self == Self::Array && chunk.is_last {
            let fault = Fault::new("The file ends before its array does.")
                .with_hint("Copy or export the file again.");
            return Err(fault.at(text.trim_ascii_end().len()));
        }
        Ok(())
    }
}

impl Framing for Layout {
    fn last_boundary(&self, text: &[u8]) -> Option<usize> {
        match self {
            Self::Sequence => between_lines(text).or_else(|| after_last_object(text)),
            Self::Array => after_last_object(text),
        }
    }
}

/// No string holds a line feed, and within a value a comma would part `}` from `{`. So a line feed
/// between the two is between records, and the text before it need not be scanned.
fn between_lines(text: &[u8]) -> Option<usize> {
    memrchr_iter(b'\n', text)
        .map(|index| index + 1)
        .find(|&start| text.get(start) == Some(&b'{') && text[..start].trim_ascii_end().ends_with(b"}"))
}

fn after_last_object(text: &[u8]) -> Option<usize> {
    let (mut position, mut depth, mut boundary) = (0, 0_usize, None);
    while let Some(&byte) = text.get(position) {
        position += 1;
        match byte {
            b'"' => position = after_string(text, position).unwrap_or(text.len()),
            b'{' | b'[' => depth += 1,
            // The end of the file's array, which belongs to the last chunk.
            b'}' | b']' if depth == 0 => break,
            b'}' | b']' => {
                depth -= 1;
                boundary = if depth == 0 { Some(position) } else { boundary };
            }
            _ => {}
        }
    }
    boundary
}

fn after_string(text: &[u8], mut position: usize) -> Option<usize> {
    loop {
        position += memchr2(b'"', b'\\', text.get(position..)?)?;
        if text[position] == b'"' {
            return Some(position + 1);
        }
        position += 2;
    }
}

fn expected(what: &str, found: &str) -> Fault {
    let found = excerpt(found.split(['\n', '\r']).next().unwrap_or_default());
    Fault::new(format!("Expected {what}, but found {found}.")).with_hint(
        "The file must hold JSON objects, or one array of them. Option skip passes lines at its start.",
    )
}
