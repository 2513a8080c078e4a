//! Where values go: a tree of Arrow builders, which takes text and JSON alike.

mod list;
mod members;
mod padding;
mod rows;
mod scalar;

use std::sync::Arc;

use arrow::array::{ArrayRef, NullBufferBuilder, StructArray};
use arrow::datatypes::{DataType, FieldRef};
use arrow::error::ArrowError;
use skein_error::{Error, Result};
use skein_records::JsonScanner;

use self::list::List;
use self::members::Members;
pub(crate) use self::members::repeated_key;
pub(crate) use self::padding::Padding;
pub(crate) use self::rows::Rows;
use self::scalar::Scalar;
use crate::fault::{Fault, Parsed};
use crate::value::{Calendar, Evidence, Spelling, Unfit};

/// What it takes to make columns, besides their fields.
pub(crate) struct Blueprint<'a> {
    pub(crate) calendar: &'a Arc<Calendar>,
    pub(crate) allows_extra: bool,
    pub(crate) padding: &'a Padding,
    /// One for each scalar, depth first. `None` makes columns that only gather [`Evidence`].
    pub(crate) spellings: Option<&'a mut dyn Iterator<Item = Spelling>>,
}

pub(crate) struct Column {
    field: FieldRef,
    body: Body,
    /// How many arrays a NULL takes a slot in.
    width: usize,
    padding: Padding,
}

enum Body {
    Scalar(Box<dyn Scalar>, Spelling),
    Survey(Evidence),
    /// Or a map, which is a list of pairs.
    List(Box<List>),
    Struct(Box<Members>, NullBufferBuilder),
}

impl Column {
    pub(crate) fn new(field: &FieldRef, blueprint: &mut Blueprint) -> Result<Self> {
        let mut body = match field.data_type() {
            DataType::List(item) | DataType::Map(item, _) => {
                Body::List(Box::new(List::new(Self::new(item, blueprint)?)))
            }
            DataType::Struct(fields) => {
                let columns = fields
                    .iter()
                    .map(|field| Self::new(field, blueprint).map(Some))
                    .collect::<Result<_>>()?;
                let members = Members::new(fields, columns, blueprint.allows_extra);
                Body::Struct(Box::new(members), NullBufferBuilder::new(0))
            }
            data_type => match &mut blueprint.spellings {
                None => Body::Survey(Evidence::default()),
                Some(spellings) => {
                    let builder = scalar::builder(data_type, blueprint.calendar).ok_or_else(|| {
                        let name = field.name();
                        Error::unsupported(format!(
                            "column {name:?} of type {data_type} cannot be read from text"
                        ))
                    })?;
                    Body::Scalar(builder, spellings.next().unwrap_or(Spelling::PLAIN))
                }
            },
        };
        let width = match &mut body {
            Body::Struct(members, _) => 1 + members.columns().map(|column| column.width).sum::<usize>(),
            _ => 1,
        };
        Ok(Self { field: Arc::clone(field), body, width, padding: blueprint.padding.clone() })
    }

    pub(crate) fn is_text(&self) -> bool {
        matches!(self.field.data_type(), DataType::Utf8 | DataType::Utf8View)
    }

    #[inline]
    pub(crate) fn push_null(&mut self) -> Parsed {
        if !self.field.is_nullable() {
            return Err(Fault::new("It has no value, and cannot be NULL.").with_hint("Give it a value."));
        }
        self.padding.add(self.width)?;
        self.pad();
        Ok(())
    }

    /// Appends a NULL, even if the field takes none: that is allowed in a struct that is NULL itself.
    fn pad(&mut self) {
        match &mut self.body {
            Body::Scalar(builder, _) => builder.push_null(),
            Body::Survey(_) => {}
            Body::List(list) => list.push_null(),
            Body::Struct(members, nulls) => {
                members.columns().for_each(Self::pad);
                nulls.append_null();
            }
        }
    }

    /// Appends a CSV field or a JSON string. Only text and bytes keep their spaces, and only text can be empty.
    #[inline]
    pub(crate) fn push_text(&mut self, text: &str) -> Parsed {
        let text = match self.field.data_type() {
            DataType::Utf8 | DataType::Utf8View | DataType::Binary => text,
            _ => text.trim(),
        };
        if text.is_empty() && !self.is_text() {
            return self.push_null();
        }
        match &mut self.body {
            Body::Scalar(builder, spelling) => {
                builder.push(text, *spelling).map_err(|unfit| self.refuse(unfit, text))
            }
            Body::Survey(evidence) => {
                evidence.observe(text, self.field.data_type());
                Ok(())
            }
            Body::List(_) | Body::Struct(..) => self.push_nested_text(text),
        }
    }

    fn push_optional_text(&mut self, text: Option<&str>) -> Parsed {
        match text {
            Some(text) => self.push_text(text),
            None => self.push_null(),
        }
    }

    /// Takes PostgreSQL's literals, and JSON.
    fn push_nested_text(&mut self, text: &str) -> Parsed {
        let is_array = matches!(self.field.data_type(), DataType::List(_));
        match (&mut self.body, text.as_bytes()) {
            (Body::List(list), [b'{', ..]) if is_array => match crate::split_array_literal(text) {
                Some(items) => list.push_texts(&items),
                None => Err(self.refuse(Unfit::Malformed, text)),
            },
            (Body::Struct(members, nulls), [b'(', ..]) => match crate::split_row_literal(text) {
                Some(fields) if fields.len() == members.len() => {
                    nulls.append_non_null();
                    members.push_texts(&fields)
                }
                _ => Err(self.refuse(Unfit::Malformed, text)),
            },
            (_, [b'{' | b'[', ..]) => {
                let mut scanner = JsonScanner::lenient(text);
                self.push_json(&mut scanner)?;
                Ok(scanner.end()?)
            }
            _ => Err(self.refuse(Unfit::Malformed, text)),
        }
    }

    pub(crate) fn push_json(&mut self, scanner: &mut JsonScanner) -> Parsed {
        let is_map = matches!(self.field.data_type(), DataType::Map(..));
        match (&mut self.body, scanner.peek()) {
            (_, Some(b'"')) => self.push_text(&scanner.string()?.unescaped()?),
            (_, Some(b'n')) if scanner.keyword("null") => self.push_null(),
            (Body::List(list), Some(b'[')) if is_map => list.push_pairs(scanner),
            (Body::List(list), Some(b'{')) if is_map => list.push_object(scanner),
            (Body::List(list), Some(b'[')) => list.push_array(scanner),
            (Body::Struct(members, nulls), Some(b'{')) => {
                nulls.append_non_null();
                members.push_object(scanner)
            }
            (body, _) => {
                let text = scanner.any()?;
                let pushed = match body {
                    Body::Scalar(builder, _) => builder.push(text, Spelling::PLAIN),
                    Body::Survey(_) => Ok(()),
                    Body::List(_) | Body::Struct(..) => Err(Unfit::Malformed),
                };
                pushed.map_err(|unfit| self.refuse(unfit, text))
            }
        }
    }

    fn refuse(&self, unfit: Unfit, text: &str) -> Fault {
        unfit.explain(text, self.field.data_type())
    }

    /// What each scalar has gathered, depth first.
    pub(crate) fn evidence(&mut self) -> Vec<Evidence> {
        match &mut self.body {
            Body::Scalar(..) => vec![],
            Body::Survey(evidence) => vec![*evidence],
            Body::List(list) => list.items().evidence(),
            Body::Struct(members, _) => members.columns().flat_map(Self::evidence).collect(),
        }
    }

    /// Empties the column into an array.
    fn finish(&mut self) -> Result<ArrayRef, ArrowError> {
        match &mut self.body {
            Body::Scalar(builder, _) => Ok(builder.finish()),
            Body::Survey(_) => Err(ArrowError::InvalidArgumentError("a survey keeps no values".into())),
            Body::List(list) => list.finish(self.field.data_type()),
            Body::Struct(members, nulls) => {
                let (length, arrays) =
                    (nulls.len(), members.columns().map(Self::finish).collect::<Result<_, _>>()?);
                Ok(Arc::new(StructArray::try_new_with_length(
                    members.fields().clone(),
                    arrays,
                    nulls.finish(),
                    length,
                )?))
            }
        }
    }
}
