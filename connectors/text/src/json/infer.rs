//! The columns of a sample of JSON.

use std::collections::HashSet;

use skein_error::Result;
use skein_records::JsonScanner;

use super::Layout;
use crate::column::repeated_key;
use crate::fault::{Fault, Parsed};
use crate::inferred::{Inferred, Shape};
use crate::input::Chunk;
use crate::value::{Guess, Guesser};

/// What lies deeper is text. Arrow's IPC readers stop at about twice this.
const MAX_DEPTH: usize = 32;
/// An object with more keys is most likely a map keyed by data, and is text.
const MAX_NESTED_KEYS: usize = 200;
const MAX_COLUMNS: usize = 4096;

pub(crate) fn infer(layout: Layout, sample: &Chunk, guesser: Guesser) -> Result<Inferred> {
    let (mut columns, mut inference) = (Inferred::default(), Inference { guesser, has_twins: false });
    sample.read(|text| {
        let mut pass = |inference: &mut Inference| {
            layout.for_each_object(text, sample, |scanner| {
                inference.object(&mut columns, scanner, 0)?;
                if columns.members.len() > MAX_COLUMNS {
                    return Err(Fault::new(format!(
                        "The objects have more than {MAX_COLUMNS} different keys."
                    ))
                    .with_hint("Choose the keys to read with option columns."));
                }
                Ok(())
            })
        };
        pass(&mut inference)?;
        // Until twins met, one took the values of both.
        if inference.has_twins { pass(&mut inference) } else { Ok(()) }
    })?;
    Ok(columns)
}

struct Inference<'a> {
    guesser: Guesser<'a>,
    /// Whether one object had keys that differ only by case.
    has_twins: bool,
}

impl Inference<'_> {
    fn object(&mut self, object: &mut Inferred, scanner: &mut JsonScanner, depth: usize) -> Parsed {
        let (mut entries, mut keys) = (Vec::new(), HashSet::new());
        scanner.token(b'{');
        while scanner.has_element(b'}', entries.len())? {
            let key = scanner.key()?.unescaped()?;
            if !keys.insert(key.clone()) {
                return Err(repeated_key(&key));
            }
            entries.push((key, *scanner));
            scanner.any()?;
        }
        let mut taken: HashSet<usize> = keys.iter().filter_map(|key| object.names.exactly(key)).collect();
        let end = *scanner;
        for (key, value) in entries {
            let index = match (object.names.exactly(&key), object.names.loosely(&key)) {
                (Some(index), _) => index,
                (None, Some(index)) if !taken.contains(&index) => index,
                (None, twin) => {
                    self.has_twins |= twin.is_some();
                    object.add(&key)
                }
            };
            taken.insert(index);
            *scanner = value;
            self.value(&mut object.members[index].1, scanner, depth + 1)
                .map_err(|fault| fault.in_field(&key))?;
        }
        *scanner = end;
        Ok(())
    }

    fn value(&mut self, shape: &mut Shape, scanner: &mut JsonScanner, depth: usize) -> Parsed {
        if scanner.keyword("null") {
            return Ok(());
        }
        let first = scanner.peek();
        if let Shape::Unknown = shape {
            *shape = match first {
                Some(b'[') if depth < MAX_DEPTH => Shape::List(Box::default()),
                Some(b'{') if depth < MAX_DEPTH => Shape::Struct(Inferred::default()),
                _ => Shape::Scalar(Guess::default()),
            };
        }
        match (&mut *shape, first) {
            (Shape::List(item), Some(b'[')) => {
                scanner.token(b'[');
                let mut index = 0;
                while scanner.has_element(b']', index)? {
                    self.value(item, scanner, depth + 1)?;
                    index += 1;
                }
            }
            (Shape::Struct(object), Some(b'{')) => {
                self.object(object, scanner, depth)?;
                if object.members.len() > MAX_NESTED_KEYS {
                    *shape = Shape::Scalar(Guess::TEXT);
                }
            }
            (Shape::Scalar(guess), Some(b'"')) => {
                *guess = guess.or(self.guesser.of_json_string(&scanner.string()?.unescaped()?))
            }
            (Shape::Scalar(guess), _) => *guess = guess.or(Guess::of_json_literal(scanner.any()?)),
            _ => {
                scanner.any()?;
                *shape = Shape::Scalar(Guess::TEXT);
            }
        }
        Ok(())
    }
}
