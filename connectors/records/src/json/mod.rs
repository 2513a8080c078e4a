//! Plain JSON: one object a message.

mod infer;
mod literal;
mod object;
mod scanner;
mod value;

use std::collections::HashSet;

use arrow::datatypes::{DataType, Field, Fields};
use skein_error::{Error, Result};

pub use self::infer::JsonInference;
use self::object::Object;
pub use self::scanner::{Quoted, Scanner};
use self::value::Scalar;
use crate::columns::{Column, ItemBudget, MAX_DEPTH, Slots};
use crate::fault::{Decoded, Fault};

/// Whether a column of [`Format::Json`](crate::Format::Json) may have this type.
pub fn json_can_decode(data_type: &DataType) -> bool {
    decoded_type(data_type, 1).is_some()
}

pub(crate) fn columns(declared: &Fields) -> Result<Fields> {
    if let Some(name) = repeated_name(declared) {
        return Err(Error::invalid(format!("column {name:?} is declared twice")));
    }
    let column = |field: &Field| decoded_field(field, 1).ok_or_else(|| cannot_decode(field));
    declared.iter().map(|field| column(field)).collect()
}

/// A declared type as it is decoded: nullable throughout, and with no metadata.
fn decoded_type(declared: &DataType, depth: usize) -> Option<DataType> {
    match declared {
        DataType::List(item) if depth < MAX_DEPTH => {
            Some(DataType::new_list(decoded_type(item.data_type(), depth + 1)?, true))
        }
        DataType::Struct(fields) if depth < MAX_DEPTH && repeated_name(fields).is_none() => fields
            .iter()
            .map(|field| decoded_field(field, depth + 1))
            .collect::<Option<_>>()
            .map(DataType::Struct),
        _ => Scalar::of(declared).map(|_| declared.clone()),
    }
}

fn decoded_field(declared: &Field, depth: usize) -> Option<Field> {
    Some(Field::new(declared.name(), decoded_type(declared.data_type(), depth)?, true))
}

fn repeated_name(fields: &Fields) -> Option<&String> {
    let mut seen = HashSet::new();
    fields.iter().map(|field| field.name()).find(|name| !seen.insert(*name))
}

fn cannot_decode(field: &Field) -> Error {
    let (name, data_type) = (field.name(), field.data_type());
    Error::unsupported(format!("column {name:?} of type {data_type} cannot be read from JSON"))
        .with_hint("A TEXT column takes any JSON value.")
}

/// A decoder for one set of columns and one projection of them.
pub(crate) struct Plan {
    row: Object,
    scratch: Scratch,
}

/// What reading a record needs besides its text. The buffers are kept so that no record allocates.
#[derive(Default)]
struct Scratch {
    budget: ItemBudget,
    text: String,
    bytes: Vec<u8>,
}

impl Plan {
    pub(crate) fn compile(declared: &Fields, wanted: &Fields) -> Result<Self> {
        let wanted = DataType::Struct(wanted.clone());
        Ok(Self { row: Object::compile(declared, &Slots::of(Some(&wanted)))?, scratch: Scratch::default() })
    }

    pub(crate) fn decode(&mut self, message: &[u8], row: &mut Column) -> Decoded {
        let mut scanner = Scanner::new(str::from_utf8(message).map_err(|_| Fault::new("invalid UTF-8"))?);
        self.scratch.budget = ItemBudget::default();
        self.row.read(&mut scanner, &mut self.scratch, row)?;
        scanner.end()
    }
}
