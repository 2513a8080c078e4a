//! Avro's binary encoding.
//!
//! ```text
//! writer's text --parse--> Schema --+
//!                                   +--resolve--> Node --read--> columns
//! reader's text --parse--> Schema --+     ^              ^
//!                                  the table's row     bytes
//! ```

mod affinity;
mod default;
mod input;
mod leaf;
mod logical;
mod mapping;
mod parse;
mod read;
mod render;
mod resolve;
mod schema;

use skein_error::Result;

use self::input::Input;
use self::read::{Node, Record};
use self::render::Renderer;
use self::resolve::{Goal, Resolver};
use crate::columns::Column;
use crate::fault::Decoded;
use crate::shape::{Row, Target};
use crate::value::JsonText;
use crate::{Meaning, RegisteredSchema, StructPolicy, VALUE_COLUMN};

pub(crate) fn row(schema: &RegisteredSchema, structs: StructPolicy) -> Result<Row> {
    mapping::row(&parse::parse(schema)?.root, structs)
}

pub(crate) fn complete(schema: &RegisteredSchema, meaning: &mut Meaning) -> Result<()> {
    parse::parse(schema).map(|document| mapping::complete(&document.root, meaning))
}

/// A decoder for one writer schema, reader schema and projection.
pub(crate) struct Plan {
    row: Node,
    routines: Vec<Node>,
    json: JsonText,
}

impl Plan {
    pub(crate) fn compile(
        writer: &RegisteredSchema,
        reader: &RegisteredSchema,
        target: Target,
    ) -> Result<Self> {
        let (writer, reader) = (parse::parse(writer)?, parse::parse(reader)?);
        let mut resolver = Resolver::default();
        let goal = Goal::Column(target.message);
        let mut row = resolver.node(&writer.root, &reader.root, goal)?;
        if target.is_scalar {
            let written = vec![resolve::member(VALUE_COLUMN, goal, row)];
            row = Node::Record(Box::new(Record { written, defaulted: Vec::new(), is_sparse: false }));
        }
        Ok(Self { row, routines: resolver.routines()?, json: JsonText::default() })
    }

    pub(crate) fn decode(&mut self, payload: &[u8], row: &mut Column) -> Decoded {
        let mut input = Input::new(payload);
        self.json.start_record();
        self.row.read(&mut input, &mut Renderer { routines: &self.routines, text: &mut self.json }, row)?;
        input.end()
    }
}
