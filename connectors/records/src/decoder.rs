//! The decoder that every format is read through.

use std::collections::HashMap;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, SchemaRef};
use skein_error::{Error, Result};

use crate::columns::{Column, check_projection};
use crate::fault::Fault;
use crate::json::Rules;
use crate::shape::{Row, Target};
use crate::{
    Format, Lookup, RegisteredSchema, SchemaKind, StructPolicy, Subject, avro, csv, json, protobuf, raw,
};

/// Turns messages into rows, in the order given, whichever schema each was written with.
///
/// A decoder does no I/O. The caller fetches a writer schema that is new, so a registry that is
/// down can never pass for a bad record.
pub struct Decoder {
    subject: Option<Subject>,
    row: Row,
    wanted: SchemaRef,
    /// A struct with a field for each wanted column.
    buffer: Column,
    rows: usize,
    /// Indexed by [`Writer`].
    plans: Vec<Plan>,
    writers: HashMap<u32, Writer>,
    /// Nearly every message has the id of the one before it.
    last_writer: Option<(u32, Writer)>,
}

/// A schema that messages were written with. Valid only for the decoder that it came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Writer(usize);

impl Writer {
    /// The decoder's own format: the writer of every message that has no prefix.
    pub const PINNED: Self = Self(0);
}

/// How the messages of one writer fill the wanted columns.
enum Plan {
    Avro(avro::Plan),
    Protobuf(protobuf::Plan),
    Json(json::Plan),
    Csv(csv::Plan),
    Binary,
    String,
    Refused(Error),
}

impl Plan {
    /// For messages that name no writer.
    fn pinned(format: &Format, row: &Row, wanted: &DataType) -> Result<Self> {
        let target = row.target(wanted);
        Ok(match format {
            Format::Binary => Self::Binary,
            Format::String => Self::String,
            Format::Json(columns) if columns.find("schema").or(columns.find("payload")).is_some() => {
                Self::Json(json::Plan::compile(target, None, Rules::Plain))
            }
            Format::Json(_) | Format::ConnectJson { .. } => Self::Json(json::Plan::unwrapping(row, wanted)),
            Format::DeclaredJson(_) => Self::Json(json::Plan::compile(target, None, Rules::Strict)),
            Format::DeclaredCsv { separator, .. } => {
                Self::Csv(csv::Plan::compile(target.message, *separator))
            }
            Format::Registered(subject) => Self::registered(subject.newest()?, subject, target)?,
        })
    }

    fn registered(writer: &RegisteredSchema, subject: &Subject, target: Target) -> Result<Self> {
        let newest = subject.newest()?;
        if writer.kind != newest.kind {
            return Err(Error::bad_data(format!("its format is {}, not {}", writer.kind, newest.kind)));
        }
        Ok(match (writer.kind, subject.lookup) {
            (SchemaKind::Avro, Lookup::Latest) => Self::Avro(avro::Plan::compile(writer, newest, target)?),
            (SchemaKind::Avro, Lookup::SchemaId) => Self::Avro(avro::Plan::compile(writer, writer, target)?),
            (SchemaKind::Protobuf, _) => Self::Protobuf(protobuf::Plan::compile(writer, subject, target)?),
            (SchemaKind::Json, lookup) => {
                // A writer may be recursive where the table is not. Its own columns are then enough.
                let written = json::schema::row(writer, subject.structs)
                    .or_else(|_| json::schema::row(writer, StructPolicy::Json))?;
                let rules = if lookup == Lookup::Latest { Rules::Schema } else { Rules::WriterSchema };
                Self::Json(json::Plan::compile(target, Some(&written), rules))
            }
        })
    }
}

impl Decoder {
    /// Compiles a decoder for `wanted`: [`Format::columns`] less any columns, and any fields of
    /// structs at any depth, in any order. They are matched by name. None need be left.
    pub fn new(format: &Format, wanted: SchemaRef) -> Result<Self> {
        let row = format.row()?;
        check_projection(&row.columns(), wanted.fields())?;
        let wanted_row = DataType::Struct(wanted.fields().clone());
        let plan = Plan::pinned(format, &row, &wanted_row)?;
        let subject = if let Format::Registered(subject) = format { Some(subject.clone()) } else { None };
        let id = subject.as_ref().and_then(|subject| subject.versions.last()).map(|newest| newest.id);
        Ok(Self {
            subject,
            row,
            buffer: Column::new(&wanted_row),
            wanted,
            rows: 0,
            plans: vec![plan],
            writers: id.map(|id| (id, Writer::PINNED)).into_iter().collect(),
            last_writer: None,
        })
    }

    /// The writer with this schema id, or `None` if the id is new: fetch its schema then, and call
    /// [`add_writer`](Self::add_writer) or [`refuse_writer`](Self::refuse_writer). The pinned
    /// schema's id is known from the start. Cheap enough to call for every message.
    #[inline]
    pub fn writer(&mut self, id: u32) -> Option<Writer> {
        if self.last_writer.is_none_or(|(last, _)| last != id) {
            self.last_writer = self.writers.get(&id).map(|&writer| (id, writer));
        }
        self.last_writer.map(|(_, writer)| writer)
    }

    /// Prepares to read messages written with `schema`. If it cannot be read as the table's
    /// columns, each of them is a bad record that says why.
    pub fn add_writer(&mut self, schema: &RegisteredSchema) -> Writer {
        let wanted = DataType::Struct(self.wanted.fields().clone());
        let plan = match &self.subject {
            Some(subject) => Plan::registered(schema, subject, self.row.target(&wanted)),
            None => Err(Error::bad_data("the table has no registered schema")),
        };
        match plan {
            Ok(plan) => self.add_plan(schema.id, plan),
            Err(reason) => {
                let reason = reason.context(format!("schema {} cannot be read as the table's", schema.id));
                self.refuse_writer(schema.id, &reason)
            }
        }
    }

    /// Makes every message with this schema id a bad record, in the words of `reason`. This is for
    /// an id that the registry says it lacks, never for a registry that did not answer.
    pub fn refuse_writer(&mut self, id: u32, reason: &Error) -> Writer {
        let mut error = Error::bad_data(reason.message());
        if let Some(detail) = reason.detail() {
            error = error.with_detail(detail);
        }
        if let Some(hint) = reason.hint() {
            error = error.with_hint(hint);
        }
        self.add_plan(id, Plan::Refused(error))
    }

    fn add_plan(&mut self, id: u32, plan: Plan) -> Writer {
        let writer = Writer(self.plans.len());
        self.plans.push(plan);
        self.writers.insert(id, writer);
        self.last_writer = None;
        writer
    }

    /// Appends one message, less any prefix, as one row. On an error nothing is appended, and the
    /// decoder can go on.
    ///
    /// An error of kind `BadData` is a bad record, and is the same whichever columns are wanted.
    /// No error policy may swallow another kind: `LimitExceeded` means that a column would pass
    /// 2 GiB, which finishing by [`buffered_bytes`](Self::buffered_bytes) avoids.
    #[inline]
    pub fn decode(&mut self, writer: Writer, payload: &[u8]) -> Result<()> {
        let buffer = &mut self.buffer;
        let outcome = match self.plans.get_mut(writer.0) {
            Some(Plan::Avro(plan)) => plan.decode(payload, buffer),
            Some(Plan::Protobuf(plan)) => plan.decode(payload, buffer),
            Some(Plan::Json(plan)) => plan.decode(payload, buffer),
            Some(Plan::Csv(plan)) => plan.decode(payload, buffer),
            Some(Plan::Binary) => raw::decode_binary(payload, buffer),
            Some(Plan::String) => raw::decode_string(payload, buffer),
            Some(Plan::Refused(reason)) => return Err(reason.clone()),
            None => return Err(Error::internal("writer belongs to another decoder")),
        };
        outcome.map(|()| self.rows += 1).map_err(|fault| self.take_back(fault))
    }

    #[cold]
    fn take_back(&mut self, fault: Fault) -> Error {
        self.buffer.truncate(self.rows);
        fault.into()
    }

    /// Appends a row in which every column is NULL.
    pub fn append_null(&mut self) {
        self.buffer.push_null();
        self.rows += 1;
    }

    /// The rows appended since the last [`finish`](Self::finish).
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The bytes that those rows take up. This visits every wanted column, though no row.
    pub fn buffered_bytes(&self) -> usize {
        self.buffer.field_bytes()
    }

    /// Takes the rows, as a batch of exactly the wanted schema. The writers stay known.
    pub fn finish(&mut self) -> Result<RecordBatch> {
        let options = RecordBatchOptions::new().with_row_count(Some(std::mem::take(&mut self.rows)));
        self.buffer
            .finish_fields()
            .and_then(|arrays| RecordBatch::try_new_with_options(self.wanted.clone(), arrays, &options))
            .map_err(|error| Error::internal("decoded rows do not form a batch").with_detail(error))
    }
}
