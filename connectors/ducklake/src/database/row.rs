//! Rows as tuples.

use skein_api::{Error, Result};

/// SQLite's kinds of value, less the fraction, which comes as text. A boolean is 0 or 1.
#[derive(Debug)]
pub(crate) enum Cell {
    Null,
    Integer(i64),
    Text(String),
    Bytes(Vec<u8>),
}

pub(crate) trait FromRow: Sized {
    fn from_row(row: Vec<Cell>) -> Result<Self>;
}

impl FromRow for Vec<Cell> {
    fn from_row(row: Vec<Cell>) -> Result<Self> {
        Ok(row)
    }
}

trait FromCell: Sized {
    fn from_cell(cell: Cell) -> Option<Self>;
}

impl FromCell for String {
    fn from_cell(cell: Cell) -> Option<Self> {
        if let Cell::Text(text) = cell { Some(text) } else { None }
    }
}

impl FromCell for bool {
    fn from_cell(cell: Cell) -> Option<Self> {
        i64::from_cell(cell).map(|number| number != 0)
    }
}

impl<T: FromCell> FromCell for Option<T> {
    fn from_cell(cell: Cell) -> Option<Self> {
        if let Cell::Null = cell { Some(None) } else { T::from_cell(cell).map(Some) }
    }
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl FromCell for $integer {
            fn from_cell(cell: Cell) -> Option<Self> {
                if let Cell::Integer(number) = cell { i128::from(number).try_into().ok() } else { None }
            }
        }
    )*};
}

integers!(i32, i64, u64);

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: FromCell, $($rest: FromCell),*> FromRow for ($first, $($rest),*) {
            fn from_row(row: Vec<Cell>) -> Result<Self> {
                let mut cells = row.into_iter();
                Ok((next::<$first>(&mut cells)?, $(next::<$rest>(&mut cells)?),*))
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K);

fn next<T: FromCell>(cells: &mut impl Iterator<Item = Cell>) -> Result<T> {
    let value = cells.next().and_then(T::from_cell);
    value.ok_or_else(|| Error::bad_data("a value in the lake's own tables is missing or of the wrong type"))
}
