//! What a column's type demands of its values, which Arrow's types cannot say.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, ListArray, RecordBatch, StringArray, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Int64Type};
use arrow::error::ArrowError;
use futures::StreamExt;
use serde_json::value::RawValue;
use skein_api::{BatchStream, Error, Result, from_datafusion};
use skein_dialect::ast::{self, ArrayElemTypeDef, CharacterLength};
use skein_dialect::parse_type;
use uuid::Uuid;

use super::shape::Shape;

pub(crate) enum Form {
    Json,
    Uuid,
    /// In characters.
    AtMost(u64),
    /// A timestamp, with this many digits after the point.
    Digits(u32),
    List(Box<Form>),
    Struct(Vec<Option<Form>>),
}

impl Form {
    /// `None` if the type takes whatever its Arrow type can hold.
    pub(crate) fn of(sql: &ast::DataType) -> Option<Self> {
        use ast::DataType as Sql;
        match sql {
            Sql::JSON | Sql::JSONB => Some(Self::Json),
            Sql::Uuid => Some(Self::Uuid),
            Sql::Char(None) | Sql::Character(None) => Some(Self::AtMost(1)),
            Sql::Timestamp(Some(digits @ (0..=5 | 7 | 8)), _)
            | Sql::Datetime(Some(digits @ (0..=5 | 7 | 8))) => Some(Self::Digits(*digits as u32)),
            Sql::Varchar(length)
            | Sql::CharacterVarying(length)
            | Sql::Char(length)
            | Sql::Character(length) => match (*length)? {
                CharacterLength::IntegerLength { length, .. } => Some(Self::AtMost(length)),
                CharacterLength::Max => None,
            },
            Sql::Array(
                ArrayElemTypeDef::SquareBracket(element, _)
                | ArrayElemTypeDef::AngleBracket(element)
                | ArrayElemTypeDef::Parenthesis(element),
            ) => Some(Self::List(Box::new(Self::of(element)?))),
            Sql::Struct(fields, _) => {
                let forms: Vec<_> = fields.iter().map(|field| Self::of(&field.field_type)).collect();
                forms.iter().any(Option::is_some).then_some(Self::Struct(forms))
            }
            _ => None,
        }
    }

    /// Refuses any value that is not of this form, rounds times, and gives each UUID its one spelling.
    pub(crate) fn apply(&self, array: &ArrayRef, column: &str) -> Result<ArrayRef> {
        Ok(match self {
            Self::List(form) => {
                let (element, offsets, values, nulls) = array.as_list::<i32>().clone().into_parts();
                // A slice of a list still has all the values of the whole.
                let (start, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
                let values = form.apply(&values.slice(start, end - start), column)?;
                let offsets = OffsetBuffer::from_lengths(offsets.lengths());
                Arc::new(ListArray::try_new(element, offsets, values, nulls).map_err(from_arrow)?)
            }
            Self::Struct(forms) => {
                // Flattened, a field is NULL wherever its struct is.
                let (fields, members) = array.as_struct().flatten();
                let members = apply_each(forms, &members, |_| column)?;
                Arc::new(StructArray::try_new(fields, members, array.nulls().cloned()).map_err(from_arrow)?)
            }
            Self::Digits(digits) => {
                let step = 10_i64.pow(if *digits > 6 { 9 } else { 6 } - digits);
                let ticks = cast(array, &DataType::Int64).map_err(from_arrow)?;
                let round = |ticks: i64| ticks.saturating_add(step / 2).div_euclid(step).saturating_mul(step);
                let rounded: Int64Array = ticks.as_primitive::<Int64Type>().unary(round);
                cast(&rounded, array.data_type()).map_err(from_arrow)?
            }
            _ => {
                let texts = cast(array, &DataType::Utf8).map_err(from_arrow)?;
                let checked = texts
                    .as_string::<i32>()
                    .iter()
                    .map(|text| text.map(|text| self.check(text, column)).transpose());
                cast(&checked.collect::<Result<StringArray>>()?, array.data_type()).map_err(from_arrow)?
            }
        })
    }

    fn check<'a>(&self, text: &'a str, column: &str) -> Result<Cow<'a, str>> {
        const SHOWN: usize = 60;
        let refuse = |problem: String| {
            Error::invalid(format!("a value of column {column:?} {problem}"))
                .with_detail(format_args!("It starts {:?}.", text.chars().take(SHOWN).collect::<String>()))
        };
        match self {
            Self::Json if serde_json::from_str::<&RawValue>(text).is_err() => {
                Err(refuse("is not JSON".to_owned()))
            }
            Self::Uuid => Uuid::try_parse(text)
                .map(|uuid| uuid.to_string().into())
                .map_err(|_| refuse("is not a UUID".to_owned())),
            Self::AtMost(most) if text.chars().count() as u64 > *most => {
                Err(refuse(format!("is longer than {most} characters")))
            }
            _ => Ok(text.into()),
        }
    }
}

/// Holds rows of a table's schema to the forms of its columns.
pub(super) fn enforce(shape: &Shape, rows: BatchStream) -> Result<BatchStream> {
    let form = |field: &FieldRef| {
        let sql = shape.declaration(field.name()).sql_type.as_deref().map(parse_type).transpose()?;
        Ok(sql.as_ref().and_then(Form::of))
    };
    let forms: Vec<_> = shape.schema.fields().iter().map(form).collect::<Result<_>>()?;
    let apply = move |batch: Result<RecordBatch>| {
        let (schema, columns, _) = batch?.into_parts();
        let columns = apply_each(&forms, &columns, |position| schema.field(position).name())?;
        RecordBatch::try_new(schema, columns).map_err(from_arrow)
    };
    Ok(rows.map(apply).boxed())
}

fn apply_each<'a>(
    forms: &[Option<Form>],
    arrays: &[ArrayRef],
    name: impl Fn(usize) -> &'a str,
) -> Result<Vec<ArrayRef>> {
    let apply = |(position, (form, array)): (usize, (&Option<Form>, &ArrayRef))| match form {
        Some(form) => form.apply(array, name(position)),
        None => Ok(Arc::clone(array)),
    };
    forms.iter().zip(arrays).enumerate().map(apply).collect()
}

pub(super) fn from_arrow(error: ArrowError) -> Error {
    from_datafusion(error.into())
}
