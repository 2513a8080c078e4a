//! Avro's binary encoding.
//!
//! ```text
//! writer's text --parse--> Schema --+
//!                                   +--resolve--> Node --read--> columns
//! reader's text --parse--> Schema --+     ^              ^
//!                                   wanted columns     bytes
//! ```

mod default;
mod input;
mod logical;
mod mapping;
mod parse;
mod read;
mod resolve;
mod schema;

use arrow::datatypes::{DataType, Fields};
use skein_error::Result;

use self::input::Input;
use self::read::Node;
use crate::RegisteredSchema;
use crate::columns::Column;
use crate::fault::Decoded;

pub(crate) fn columns(schema: &RegisteredSchema) -> Result<Fields> {
    Ok(mapping::columns(&*parse::parse(schema)?))
}

/// A decoder for one writer schema, reader schema and projection.
pub(crate) struct Plan(Node);

impl Plan {
    pub(crate) fn compile(
        writer: &RegisteredSchema,
        reader: &RegisteredSchema,
        wanted: &Fields,
    ) -> Result<Self> {
        let (writer, reader) = (parse::parse(writer)?, parse::parse(reader)?);
        resolve::row(&writer, &reader, &DataType::Struct(wanted.clone())).map(Self)
    }

    pub(crate) fn decode(&self, payload: &[u8], row: &mut Column) -> Decoded {
        let mut input = Input::new(payload);
        self.0.read(&mut input, row)?;
        input.end()
    }
}
