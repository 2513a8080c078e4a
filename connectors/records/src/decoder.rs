//! The decoder that every format is read through.

use std::collections::HashMap;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Fields, SchemaRef};
use skein_error::{Error, Result};

use crate::columns::{Column, Sink, check_projection};
use crate::fault::Fault;
use crate::{Format, RegisteredSchema, SchemaKind, avro, json, raw};

/// Turns messages into rows, in the order given, whichever schema each was written with.
///
/// A decoder does no I/O. The caller fetches a writer schema that is new, so a registry that is
/// down can never pass for a bad record.
pub struct Decoder {
    format: Format,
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
    Json(json::Plan),
    Binary,
    String,
    Refused(Error),
}

impl Plan {
    fn resolve(writer: &RegisteredSchema, pinned: &RegisteredSchema, wanted: &Fields) -> Result<Self> {
        match (writer.kind, pinned.kind) {
            (SchemaKind::Avro, SchemaKind::Avro) => {
                avro::Plan::compile(writer, pinned, wanted).map(Self::Avro)
            }
            (written, read) => Err(Error::bad_data(format!("its format is {written}, not {read}"))),
        }
    }
}

impl Decoder {
    /// Compiles a decoder for `wanted`: [`Format::columns`] less any columns, and any fields of
    /// structs at any depth, in any order. They are matched by name. None need be left.
    pub fn new(format: &Format, wanted: SchemaRef) -> Result<Self> {
        let fields = wanted.fields();
        check_projection(format.columns()?.fields(), fields)?;
        let (plan, id) = match format {
            Format::Binary => (Plan::Binary, None),
            Format::String => (Plan::String, None),
            Format::Json(declared)
            | Format::DeclaredJson(declared)
            | Format::DeclaredCsv { columns: declared, .. } => {
                (Plan::Json(json::Plan::compile(declared, fields)?), None)
            }
            Format::Registered(subject) => {
                let schema = subject.newest()?;
                (Plan::resolve(schema, schema, fields)?, Some(schema.id))
            }
        };
        Ok(Self {
            format: format.clone(),
            buffer: Column::new(&DataType::Struct(fields.clone())),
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

    /// Prepares to read messages written with `schema`. If it cannot be resolved to the pinned
    /// schema, each of them is a bad record that says why.
    pub fn add_writer(&mut self, schema: &RegisteredSchema) -> Writer {
        let plan = match &self.format {
            Format::Registered(subject) => {
                subject.newest().and_then(|pinned| Plan::resolve(schema, pinned, self.wanted.fields()))
            }
            _ => Err(Error::bad_data("the table has no registered schema")),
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
            Some(Plan::Json(plan)) => plan.decode(payload, buffer),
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

    /// Removes the last row appended since [`finish`](Self::finish), if there is one.
    pub fn take_back_row(&mut self) {
        self.rows = self.rows.saturating_sub(1);
        self.buffer.truncate(self.rows);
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
