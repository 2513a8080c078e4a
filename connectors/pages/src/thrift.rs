//! Just enough of Thrift's compact protocol to look ahead of the `parquet` crate.

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const INTEGERS: std::ops::RangeInclusive<u8> = 4..=6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
pub(crate) const LIST: u8 = 9;
const SET: u8 = 10;
const MAP: u8 = 11;
pub(crate) const STRUCT: u8 = 12;
const UUID: u8 = 13;

const MAX_NESTING: usize = 64;

/// The crate reads a field that it knows as the type that it expects, whatever the field says that it
/// is. Only if the two agree do we see the same fields as it does.
#[derive(Clone, Copy)]
pub(crate) enum Expected {
    Anything,
    Flag,
    Byte,
    Integer,
    Binary,
    /// Its fields, from the one of id 1.
    Struct(&'static [Expected]),
}

/// What is left to read. Each method gives `None` if that is malformed.
pub(crate) struct Thrift<'a>(pub(crate) &'a [u8]);

impl Thrift<'_> {
    /// The id and type of the field after `last`, or `Some(None)` at the end of a struct.
    pub(crate) fn field(&mut self, last: i16) -> Option<Option<(i16, u8)>> {
        let header = *self.0.split_off_first()?;
        let id = match (header >> 4, header & 0xf) {
            (_, 0) => return Some(None),
            (0, _) => self.integer()?.try_into().ok()?,
            (delta, _) => last.checked_add(delta.into())?,
        };
        Some(Some((id, header & 0xf)))
    }

    /// The type and number of its items, each of which takes at least a byte.
    pub(crate) fn list(&mut self) -> Option<(u8, usize)> {
        let header = *self.0.split_off_first()?;
        let count = if header >> 4 == 15 { self.count()? } else { usize::from(header >> 4) };
        Some((header & 0xf, count))
    }

    /// Passes a value. `visit` is shown each integer that was expected, with the ids of the fields that lead to it.
    pub(crate) fn pass(
        &mut self,
        kind: u8,
        expected: Expected,
        visit: &mut impl FnMut(&[i16], i32),
    ) -> Option<()> {
        self.pass_at(&mut Vec::new(), kind, expected, visit)
    }

    fn pass_at(
        &mut self,
        path: &mut Vec<i16>,
        kind: u8,
        expected: Expected,
        visit: &mut impl FnMut(&[i16], i32),
    ) -> Option<()> {
        match (expected, kind) {
            (Expected::Integer, _) if INTEGERS.contains(&kind) => {
                visit(path, self.integer()?.try_into().ok()?)
            }
            (Expected::Struct(fields), STRUCT) => {
                let mut last = 0;
                while let Some((id, kind)) = self.field(last)? {
                    let expected = usize::try_from(id).ok().and_then(|id| fields.get(id.checked_sub(1)?));
                    path.push(id);
                    self.pass_at(path, kind, *expected.unwrap_or(&Expected::Anything), visit)?;
                    last = path.pop()?;
                }
            }
            (Expected::Anything, _)
            | (Expected::Flag, TRUE | FALSE)
            | (Expected::Byte, BYTE)
            | (Expected::Binary, BINARY) => self.skip(kind, MAX_NESTING)?,
            _ => return None,
        }
        Some(())
    }

    fn skip(&mut self, kind: u8, levels: usize) -> Option<()> {
        let levels = levels.checked_sub(1)?;
        // The crate takes a flag in a collection to have no byte, which is wrong. Parquet has none there.
        let item = |kind| Some(kind).filter(|kind| !matches!(*kind, TRUE | FALSE));
        let length = match kind {
            TRUE | FALSE => 0,
            BYTE => 1,
            DOUBLE => 8,
            UUID => 16,
            BINARY => self.count()?,
            LIST | SET => {
                let (kind, count) = self.list()?;
                return (0..count).try_for_each(|_| self.skip(item(kind)?, levels));
            }
            MAP => {
                let count = self.count()?;
                let kinds = if count == 0 { 0 } else { *self.0.split_off_first()? };
                let mut kinds = (0..count).flat_map(|_| [kinds >> 4, kinds & 0xf]);
                return kinds.try_for_each(|kind| self.skip(item(kind)?, levels));
            }
            STRUCT => {
                while let Some((_, kind)) = self.field(0)? {
                    self.skip(kind, levels)?;
                }
                0
            }
            _ if INTEGERS.contains(&kind) => self.varint().map(|_| 0)?,
            _ => return None,
        };
        self.0.split_off(..length).map(drop)
    }

    fn count(&mut self) -> Option<usize> {
        usize::try_from(self.varint()?).ok().filter(|count| *count <= self.0.len())
    }

    fn integer(&mut self) -> Option<i64> {
        self.varint().map(|zigzag| (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
    }

    fn varint(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = *self.0.split_off_first()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }
}
