//! Lists and maps.

use std::mem;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, ListArray, MapArray, NullBufferBuilder};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use skein_records::JsonScanner;

use super::{Body, Column};
use crate::fault::{Fault, Parsed};

pub(super) struct List {
    items: Column,
    /// A chunk is too small for their sum to overflow an offset.
    lengths: Vec<usize>,
    nulls: NullBufferBuilder,
}

impl List {
    pub(super) fn new(items: Column) -> Self {
        Self { items, lengths: Vec::new(), nulls: NullBufferBuilder::new(0) }
    }

    pub(super) fn items(&mut self) -> &mut Column {
        &mut self.items
    }

    pub(super) fn push_null(&mut self) {
        self.lengths.push(0);
        self.nulls.append_null();
    }

    pub(super) fn push_texts(&mut self, items: &[Option<String>]) -> Parsed {
        for (index, item) in items.iter().enumerate() {
            self.items.push_optional_text(item.as_deref()).map_err(|fault| fault.in_item(index))?;
        }
        self.end(items.len());
        Ok(())
    }

    pub(super) fn push_array(&mut self, scanner: &mut JsonScanner) -> Parsed {
        self.push_each(scanner, *b"[]", Column::push_json)
    }

    /// A map, from `{"a": 1}`.
    pub(super) fn push_object(&mut self, scanner: &mut JsonScanner) -> Parsed {
        self.push_each(scanner, *b"{}", |entries, scanner| {
            let [key, value] = begin_entry(entries)?;
            key.push_text(&scanner.key()?.unescaped()?)?;
            value.push_json(scanner)
        })
    }

    /// A map, from `[["a", 1]]` or `[{"key": "a", "value": 1}]`.
    pub(super) fn push_pairs(&mut self, scanner: &mut JsonScanner) -> Parsed {
        self.push_each(scanner, *b"[]", |entries, scanner| {
            if !scanner.token(b'[') {
                return entries.push_json(scanner);
            }
            for (column, next) in begin_entry(entries)?.into_iter().zip(*b",]") {
                column.push_json(scanner)?;
                scanner.token(next).then_some(()).ok_or_else(not_a_pair)?;
            }
            Ok(())
        })
    }

    fn push_each(
        &mut self,
        scanner: &mut JsonScanner,
        [open, close]: [u8; 2],
        push: impl Fn(&mut Column, &mut JsonScanner) -> Parsed,
    ) -> Parsed {
        scanner.token(open);
        let mut length = 0;
        while scanner.has_element(close, length)? {
            push(&mut self.items, scanner).map_err(|fault| fault.in_item(length))?;
            length += 1;
        }
        self.end(length);
        Ok(())
    }

    fn end(&mut self, length: usize) {
        self.lengths.push(length);
        self.nulls.append_non_null();
    }

    pub(super) fn finish(&mut self, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
        let (field, items) = (Arc::clone(&self.items.field), self.items.finish()?);
        let (offsets, nulls) =
            (OffsetBuffer::from_lengths(mem::take(&mut self.lengths)), self.nulls.finish());
        Ok(match (data_type, items.as_struct_opt()) {
            (DataType::Map(_, is_sorted), Some(entries)) => {
                Arc::new(MapArray::try_new(field, offsets, entries.clone(), nulls, *is_sorted)?)
            }
            _ => Arc::new(ListArray::try_new(field, offsets, items, nulls)?),
        })
    }
}

/// The columns for the key and the value.
fn begin_entry(entries: &mut Column) -> Parsed<[&mut Column; 2]> {
    let Body::Struct(members, nulls) = &mut entries.body else {
        return Err(not_a_pair());
    };
    nulls.append_non_null();
    let mut columns = members.columns();
    columns.next().zip(columns.next()).map(Into::into).ok_or_else(not_a_pair)
}

fn not_a_pair() -> Fault {
    Fault::new("An entry of a map must be a key and a value.")
}
