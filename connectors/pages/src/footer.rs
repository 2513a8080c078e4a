//! What must hold of a footer before the `parquet` crate parses it. That recurses as deep as a schema
//! goes and reserves whatever a count claims, either of which can end the process. It also spends
//! minutes skipping the items of lists that are not there.

use skein_error::{Error, Result};

use crate::thrift::Expected::{self, Anything, Binary, Byte, Flag, Integer, Struct};
use crate::thrift::{LIST, STRUCT, Thrift};

/// A list or a map takes two of these levels, and a struct one.
const MAX_DEPTH: usize = 256;

const SCHEMA: i16 = 2;
const ROW_GROUPS: i16 = 4;
const CHILDREN: &[i16] = &[5];

const EMPTY: Expected = Struct(&[]);
const TIME: Expected = Struct(&[Flag, Struct(&[EMPTY; 3])]);
#[rustfmt::skip]
const LOGICAL_TYPE: Expected = Struct(&[
    EMPTY, EMPTY, EMPTY, EMPTY, Struct(&[Integer; 2]), EMPTY, TIME, TIME, Anything, Struct(&[Byte, Flag]),
    EMPTY, EMPTY, EMPTY, EMPTY, EMPTY, Struct(&[Byte]), Struct(&[Binary]), Struct(&[Binary, Integer]),
]);
const SCHEMA_ELEMENT: Expected =
    Struct(&[Integer, Integer, Integer, Binary, Integer, Integer, Integer, Integer, Integer, LOGICAL_TYPE]);

/// `footer` is the Thrift alone.
pub fn check_footer(footer: &[u8]) -> Result<()> {
    match depth(&mut Thrift(footer)) {
        Some(..=MAX_DEPTH) => Ok(()),
        Some(_) => {
            Err(Error::limit_exceeded(format!("the Parquet schema is more than {MAX_DEPTH} levels deep")))
        }
        None => Err(Error::bad_data("the Parquet footer is malformed")),
    }
}

fn depth(footer: &mut Thrift<'_>) -> Option<usize> {
    let (mut last, mut deepest) = (0, 0);
    while let Some((id, kind)) = footer.field(last)? {
        match (id, kind) {
            (SCHEMA, LIST) => deepest = deepest.max(schema_depth(footer)?),
            (SCHEMA | ROW_GROUPS, _) if kind != LIST => return None,
            _ => footer.pass(kind, Anything, &mut |_, _| {})?,
        }
        last = id;
    }
    Some(deepest)
}

/// A schema is its elements in pre-order, each with the number of its children.
fn schema_depth(footer: &mut Thrift<'_>) -> Option<usize> {
    let (_, count) = footer.list()?;
    // How many children each open group has yet to have.
    let (mut open, mut deepest) = (Vec::<usize>::new(), 0);
    for following in (0..count).rev() {
        let mut children = 0;
        footer.pass(STRUCT, SCHEMA_ELEMENT, &mut |path, number| {
            if path == CHILDREN {
                children = number;
            }
        })?;
        deepest = deepest.max(open.len());
        if let Some(siblings) = open.last_mut() {
            *siblings -= 1;
        }
        open.push(usize::try_from(children).ok().filter(|children| *children <= following)?);
        while open.pop_if(|left| *left == 0).is_some() {}
    }
    Some(deepest)
}
