//! The column type of each Protobuf type.

use skein_error::{Error, Result};

use super::known::JsonForm;
use super::model::{Absent, Count, Field, Kind, Model};
use crate::columns::MAX_DEPTH;
use crate::shape::{MAX_SIZE, Row, Shape, recursion_error};
use crate::{Meaning, StructPolicy};

pub(super) fn row(model: &Model, structs: StructPolicy) -> Result<Row> {
    Mapper { model, structs, entered: Vec::new(), path: Vec::new(), size: 0 }
        .shape(model.root, 0)
        .map(Row::of)
}

/// Adds the symbols of each enum, and what is required, wherever `meaning` has a place for them.
pub(super) fn complete(model: &Model, kind: Kind, meaning: &mut Meaning) {
    let fields = match kind {
        Kind::Message(place) => &model.messages[place].fields,
        Kind::Enum(place) => {
            let names = model.enums[place].iter().map(|(number, name)| ((*number).into(), name.as_str()));
            return meaning.add_symbols(names, true);
        }
        Kind::Primitive(_) | Kind::Known(..) => return,
    };
    for field in fields {
        // The fields of a map's entry are named as the parts of a map are.
        let place = match field.count {
            Count::List => meaning.part_mut(&field.name).and_then(|list| list.part_mut("item")),
            Count::One(_) | Count::Map => meaning.part_mut(&field.name),
        };
        let Some(place) = place else { continue };
        place.is_required = matches!(field.count, Count::One(Absent::Required));
        complete(model, field.kind, place);
    }
}

struct Mapper<'a> {
    model: &'a Model,
    structs: StructPolicy,
    /// The messages being mapped, and the fields that lead through them.
    entered: Vec<usize>,
    path: Vec<&'a str>,
    size: usize,
}

impl<'a> Mapper<'a> {
    fn shape(&mut self, kind: Kind, depth: usize) -> Result<Shape> {
        self.size += 1 + self.path.last().map_or(0, |name| name.len() / 64);
        if self.size > MAX_SIZE {
            return Err(too_large(format!("Protobuf message expands to more than {MAX_SIZE} fields")));
        }
        if depth > MAX_DEPTH {
            return Err(too_large(format!("Protobuf message is more than {MAX_DEPTH} levels deep")));
        }
        let Kind::Message(place) = kind else {
            return Ok(self.model.scalar_of(kind).map_or(Shape::JSON, Shape::Scalar));
        };
        let message = &self.model.messages[place];
        if message.json_form != JsonForm::Object || (depth > 0 && self.structs == StructPolicy::Json) {
            return Ok(Shape::JSON);
        }
        if self.entered.contains(&place) {
            return Err(recursion_error(&self.path, &message.name));
        }
        self.entered.push(place);
        let members = message.fields.iter().map(|field| {
            self.path.push(&field.name);
            let shape = self.field(field, depth + 1)?;
            self.path.pop();
            Ok((field.name.clone(), shape))
        });
        let members = members.collect::<Result<_>>()?;
        self.entered.pop();
        Ok(Shape::Struct(members))
    }

    fn field(&mut self, field: &'a Field, depth: usize) -> Result<Shape> {
        Ok(match (&field.count, field.kind) {
            (Count::One(_), kind) => self.shape(kind, depth)?,
            (Count::Map, Kind::Message(entry))
                if let [key, value] = &self.model.messages[entry].fields[..] =>
            {
                Shape::map(self.shape(key.kind, depth + 2)?, self.shape(value.kind, depth + 2)?)
            }
            (_, kind) => Shape::List(self.shape(kind, depth + 1)?.into()),
        })
    }
}

fn too_large(message: String) -> Error {
    Error::limit_exceeded(message)
        .with_hint("Set struct_mapping_policy = 'JSON' to read each nested message as one JSON value.")
}
