//! A column of any type as text, or as JSON.
//!
//! Arrow's own JSON writer turns NaN into null, and refuses unions and maps whose keys are not text.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, AsArray, LargeStringArray, LargeStringBuilder, OffsetSizeTrait, RecordBatch, StructArray,
};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Fields};
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use skein_api::{BatchStream, Error};

/// Few enough that writing them out does not keep a network thread from its other clients.
const ROWS_AT_ONCE: usize = 1024;

/// One text for each value, and NULL for each NULL.
type Texts = Result<LargeStringArray, ArrowError>;

/// None of them is empty.
pub(crate) fn in_slices(batches: BatchStream) -> BatchStream {
    let slices = |batch: RecordBatch| {
        let starts = (0..batch.num_rows()).step_by(ROWS_AT_ONCE);
        stream::iter(
            starts.map(move |start| Ok(batch.slice(start, ROWS_AT_ONCE.min(batch.num_rows() - start)))),
        )
    };
    batches.map_ok(slices).try_flatten().boxed()
}

/// Every column, with structs, lists and maps as JSON.
pub(crate) fn as_text(batch: &RecordBatch) -> skein_api::Result<Vec<LargeStringArray>> {
    batch.columns().iter().map(|column| text(column).map_err(unprintable)).collect()
}

/// Appends an object for each row, each on a line of its own.
pub(crate) fn write_json_lines(batch: &RecordBatch, out: &mut String) -> skein_api::Result<()> {
    for object in json(&StructArray::from(batch.clone())).map_err(unprintable)?.iter().flatten() {
        out.extend([object, "\n"]);
    }
    Ok(())
}

pub(crate) fn unprintable(error: ArrowError) -> Error {
    Error::invalid("could not print the result").with_detail(error)
}

pub(crate) fn text(array: &dyn Array) -> Texts {
    use DataType::*;
    match array.data_type() {
        Dictionary(_, values) => text(&cast(array, values)?),
        RunEndEncoded(_, values) => text(&cast(array, values.data_type())?),
        nested if nested.is_nested() => json(array),
        scalar => {
            let formatter = ArrayFormatter::try_new(array, &FormatOptions::new())?;
            let is_binary = matches!(scalar, Binary | LargeBinary | BinaryView | FixedSizeBinary(_));
            each_value(array, |row, out| {
                out.push_str(if is_binary { "\\x" } else { "" });
                formatter.value(row).write(out)?;
                if scalar.is_floating() && out.ends_with("inf") {
                    *out = out.replace("inf", "Infinity");
                } else if scalar.is_decimal() && out.starts_with("00") {
                    // Zero, with a negative scale. JSON allows no leading zeros.
                    out.truncate(1);
                }
                Ok(())
            })
        }
    }
}

/// Numbers keep all their digits. NaN and the infinities, which JSON lacks, are strings.
fn json(array: &dyn Array) -> Texts {
    use DataType::*;
    match array.data_type() {
        Dictionary(_, values) => json(&cast(array, values)?),
        RunEndEncoded(_, values) => json(&cast(array, values.data_type())?),
        List(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) => {
            json(&cast(array, &LargeList(Arc::clone(item)))?)
        }
        LargeList(_) => list(array),
        Map(..) => map(array),
        Struct(fields) => object(array, fields),
        Union(..) => union(array),
        scalar => {
            let texts = text(array)?;
            each_value(array, |row, out| {
                let text = texts.value(row);
                let is_number = scalar.is_numeric() && text.ends_with(|c: char| c.is_ascii_digit());
                if is_number || *scalar == Boolean {
                    out.push_str(text);
                } else {
                    out.push_str(&quoted(text));
                }
                Ok(())
            })
        }
    }
}

fn list(array: &dyn Array) -> Texts {
    let list = array.as_list::<i64>();
    let members = Members(list.value_offsets());
    let items = json(&members.within(list.values()))?;
    each_value(array, |row, out| {
        enclose(['[', ']'], members.of(row), out, |item, out| out.push_str(or_null(&items, item)));
        Ok(())
    })
}

fn map(array: &dyn Array) -> Texts {
    let map = array.as_map();
    let members = Members(map.value_offsets());
    let (keys, values) = (text(&members.within(map.keys()))?, json(&members.within(map.values()))?);
    each_value(array, |row, out| {
        enclose(['{', '}'], members.of(row), out, |entry, out| {
            out.extend([&quoted(keys.value(entry)), ":", or_null(&values, entry)]);
        });
        Ok(())
    })
}

fn object(array: &dyn Array, fields: &Fields) -> Texts {
    let keys = distinct_keys(fields);
    let values =
        array.as_struct().columns().iter().map(|values| json(values)).collect::<Result<Vec<_>, _>>()?;
    each_value(array, |row, out| {
        enclose(['{', '}'], 0..keys.len(), out, |field, out| {
            out.extend([&keys[field], ":", or_null(&values[field], row)]);
        });
        Ok(())
    })
}

/// An object with a member for each branch, which is how a server sends one.
fn union(array: &dyn Array) -> Texts {
    let union = array.as_union();
    let branches =
        union.fields().iter().map(|(id, field)| Ok((id, quoted(field.name()), json(union.child(id))?)));
    let branches = branches.collect::<Result<Vec<_>, ArrowError>>()?;
    each_value(array, |row, out| {
        enclose(['{', '}'], 0..branches.len(), out, |branch, out| {
            let (id, key, values) = &branches[branch];
            let value =
                if *id == union.type_id(row) { or_null(values, union.value_offset(row)) } else { "null" };
            out.extend([key, ":", value]);
        });
        Ok(())
    })
}

/// Readers of JSON keep one value for each key, so a second `id` becomes `id_2`.
fn distinct_keys(fields: &Fields) -> Vec<String> {
    let mut taken: HashSet<String> = fields.iter().map(|field| field.name().clone()).collect();
    let mut seen = HashSet::new();
    let keys = fields.iter().map(|field| match field.name() {
        name if seen.insert(name) => quoted(name),
        name => {
            let free = (2..).map(|number| format!("{name}_{number}")).find(|key| taken.insert(key.clone()));
            quoted(&free.unwrap_or_default())
        }
    });
    keys.collect()
}

/// The offsets of a list or a map. A slice of one still has all its members, of which it uses a part.
pub(crate) struct Members<'a, Offset>(pub(crate) &'a [Offset]);

impl<Offset: OffsetSizeTrait> Members<'_, Offset> {
    pub(crate) fn within(&self, all: &dyn Array) -> Arc<dyn Array> {
        all.slice(self.0[0].as_usize(), self.start(self.0.len() - 1))
    }

    /// As positions in what [`Self::within`] gives.
    pub(crate) fn of(&self, row: usize) -> Range<usize> {
        self.start(row)..self.start(row + 1)
    }

    fn start(&self, row: usize) -> usize {
        (self.0[row] - self.0[0]).as_usize()
    }
}

fn each_value(
    array: &dyn Array,
    mut write: impl FnMut(usize, &mut String) -> Result<(), ArrowError>,
) -> Texts {
    let nulls = array.logical_nulls();
    let (mut texts, mut text) = (LargeStringBuilder::new(), String::new());
    for row in 0..array.len() {
        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            texts.append_null();
        } else {
            text.clear();
            write(row, &mut text)?;
            texts.append_value(&text);
        }
    }
    Ok(texts.finish())
}

fn enclose(
    [open, close]: [char; 2],
    members: Range<usize>,
    out: &mut String,
    write: impl Fn(usize, &mut String),
) {
    out.push(open);
    for member in members.clone() {
        if member > members.start {
            out.push(',');
        }
        write(member, out);
    }
    out.push(close);
}

fn or_null(values: &LargeStringArray, row: usize) -> &str {
    if values.is_null(row) { "null" } else { values.value(row) }
}

fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}
