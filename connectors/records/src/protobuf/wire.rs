//! The primitives of the wire format.

use crate::fault::{Decoded, Fault};
use crate::varint;

/// As deep as Google's own parsers go.
const MAX_GROUP_NESTING: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WireType {
    Varint,
    Fixed64,
    Sized,
    Group,
    Fixed32,
}

/// A part of the record. Offsets, unlike a slice, can be kept in buffers that outlive it.
#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    start: u32,
    end: u32,
}

/// A field's value, before its type is known.
#[derive(Clone, Copy)]
pub(super) enum Raw {
    Number(u64),
    Span(Span),
}

impl Span {
    pub(super) fn whole(record: &[u8]) -> Decoded<Self> {
        let end = record.len().try_into().map_err(|_| Fault::new("Protobuf message of 4 GiB or more"))?;
        Ok(Self { start: 0, end })
    }

    #[inline]
    pub(super) fn of(self, record: &[u8]) -> &[u8] {
        record.get(self.start as usize..self.end as usize).unwrap_or_default()
    }
}

/// What is left of a span.
pub(super) struct Wire<'a> {
    rest: &'a [u8],
    end: u32,
}

impl<'a> Wire<'a> {
    #[inline]
    pub(super) fn new(record: &'a [u8], span: Span) -> Self {
        Self { rest: span.of(record), end: span.end }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    #[inline]
    pub(super) fn rest(&self) -> Span {
        Span { start: self.end - self.rest.len() as u32, end: self.end }
    }

    /// The number of the next field, and how it is written.
    #[inline]
    pub(super) fn field(&mut self) -> Decoded<(u32, WireType, Raw)> {
        let (number, wire_type) = self.tag()?;
        let wire_type = wire_type.ok_or_else(unopened_group)?;
        Ok((number, wire_type, self.value(number, wire_type, 0)?))
    }

    /// No wire type means the end of a group.
    #[inline]
    fn tag(&mut self) -> Decoded<(u32, Option<WireType>)> {
        let tag = u32::try_from(self.varint()?).ok().filter(|tag| tag >> 3 != 0);
        let tag = tag.ok_or_else(|| Fault::new("invalid field number"))?;
        let wire_type = match tag & 7 {
            0 => Some(WireType::Varint),
            1 => Some(WireType::Fixed64),
            2 => Some(WireType::Sized),
            3 => Some(WireType::Group),
            4 => None,
            5 => Some(WireType::Fixed32),
            _ => return Err(Fault::new("invalid wire type")),
        };
        Ok((tag >> 3, wire_type))
    }

    /// The next of a packed run.
    #[inline]
    pub(super) fn packed(&mut self, wire_type: WireType) -> Decoded<Raw> {
        self.value(0, wire_type, 0)
    }

    #[inline]
    fn value(&mut self, number: u32, wire_type: WireType, depth: usize) -> Decoded<Raw> {
        Ok(match wire_type {
            WireType::Varint => Raw::Number(self.varint()?),
            WireType::Fixed64 => Raw::Number(u64::from_le_bytes(self.array()?)),
            WireType::Fixed32 => Raw::Number(u32::from_le_bytes(self.array()?).into()),
            WireType::Sized => {
                let length = usize::try_from(self.varint()?).map_err(|_| Fault::cut_short())?;
                let start = self.rest().start;
                self.rest.split_off(..length).ok_or_else(Fault::cut_short)?;
                Raw::Span(Span { start, end: self.rest().start })
            }
            WireType::Group => Raw::Span(self.group(number, depth)?),
        })
    }

    /// The fields of a group, up to the tag that ends it.
    #[inline(never)]
    fn group(&mut self, number: u32, depth: usize) -> Decoded<Span> {
        if depth == MAX_GROUP_NESTING {
            return Err(Fault::new(format!("groups nested more than {MAX_GROUP_NESTING} deep")));
        }
        let start = self.rest().start;
        loop {
            let end = self.rest().start;
            match self.tag()? {
                (inner, Some(wire_type)) => _ = self.value(inner, wire_type, depth + 1)?,
                (ended, None) if ended == number => return Ok(Span { start, end }),
                (_, None) => return Err(unopened_group()),
            }
        }
    }

    #[inline]
    pub(super) fn varint(&mut self) -> Decoded<u64> {
        if let [byte @ ..0x80, rest @ ..] = self.rest {
            self.rest = rest;
            return Ok(u64::from(*byte));
        }
        varint::take(&mut self.rest)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Decoded<[u8; N]> {
        let (array, rest) = self.rest.split_first_chunk().ok_or_else(Fault::cut_short)?;
        self.rest = rest;
        Ok(*array)
    }
}

#[inline]
pub(super) fn unzigzag(zigzag: u64) -> i64 {
    (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed()
}

#[cold]
fn unopened_group() -> Fault {
    Fault::new("end of a group that was not begun")
}
