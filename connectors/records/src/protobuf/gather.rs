//! Sorting a message's fields out before they are read.
//!
//! On the wire, fields come in any order and any number of times: the last scalar wins, messages
//! merge, and the items of a list may lie apart. A column takes each value once and whole. So a
//! first pass notes where each field occurs, and copies nothing.

use super::model::{Absent, Count, Field, Kind, Message, Model, Primitive};
use super::wire::{Raw, Span, Wire, WireType};
use crate::columns::ItemBudget;
use crate::fault::{Decoded, Fault};

/// Kept between records, so that none allocates. Both are stacks, with a part for each open message.
#[derive(Default)]
pub(super) struct Occurrences {
    chains: Vec<Chain>,
    links: Vec<Link>,
    /// Of the map whose repeated keys are being found: each as a number or a span, and its link.
    keys: Vec<(Raw, u32)>,
}

/// The occurrences of one field, or of the last member of a oneof to occur.
#[derive(Clone, Copy, Default)]
struct Chain {
    /// Zero while there is none.
    field_number: u32,
    first: u32,
    last: u32,
}

#[derive(Clone, Copy)]
struct Link {
    raw: Raw,
    next: u32,
    /// A map's entry whose key comes again later.
    is_displaced: bool,
}

/// A link that is not there.
const END: u32 = u32::MAX;

/// An open message: where its chains begin.
#[derive(Clone, Copy)]
pub(super) struct Frame(usize);

/// One value of a field.
#[derive(Clone, Copy)]
pub(super) enum Item<'a> {
    Null,
    Raw(Raw),
    Default(&'a [u8]),
    /// A message in several parts, from this link on.
    Merged(u32),
}

pub(super) struct Reader<'a> {
    pub(super) model: &'a Model,
    pub(super) record: &'a [u8],
    occurrences: &'a mut Occurrences,
    pub(super) budget: ItemBudget,
}

impl<'a> Reader<'a> {
    pub(super) fn new(model: &'a Model, record: &'a [u8], occurrences: &'a mut Occurrences) -> Self {
        occurrences.chains.clear();
        occurrences.links.clear();
        Self { model, record, occurrences, budget: ItemBudget::default() }
    }

    /// Gathers the fields of a message, for `read` to take.
    #[inline]
    pub(super) fn within<T>(
        &mut self,
        message: &Message,
        item: Item,
        read: impl FnOnce(&mut Self, Frame) -> Decoded<T>,
    ) -> Decoded<T> {
        let (frame, links) = (Frame(self.occurrences.chains.len()), self.occurrences.links.len());
        self.occurrences.chains.resize(frame.0 + message.fields.len(), Chain::default());
        match item {
            Item::Raw(Raw::Span(span)) => self.gather(message, frame, span)?,
            Item::Merged(mut next) => {
                while let Some(Link { raw: Raw::Span(span), .. }) = self.follow(&mut next) {
                    self.gather(message, frame, span)?;
                }
            }
            _ => {}
        }
        let value = read(self, frame)?;
        self.occurrences.chains.truncate(frame.0);
        self.occurrences.links.truncate(links);
        Ok(value)
    }

    fn gather(&mut self, message: &Message, frame: Frame, span: Span) -> Decoded {
        let Occurrences { chains, links, .. } = &mut *self.occurrences;
        let mut wire = Wire::new(self.record, span);
        while !wire.is_empty() {
            let (number, wire_type, raw) = wire.field()?;
            let Some(field) = message.field_numbered(number) else { continue };
            let is_packed =
                wire_type == WireType::Sized && matches!(field.count, Count::List) && is_number(field);
            if wire_type != field.wire_type && !is_packed {
                return Err(Fault::new("value of the wrong wire type").in_field(&field.name));
            }
            let chain = &mut chains[frame.0 + field.chain];
            let is_replaced =
                matches!((&field.count, field.kind), (Count::One(_), Kind::Primitive(_) | Kind::Enum(_)));
            // Each link stands for two bytes of the record or more, so this fits.
            let new = links.len() as u32;
            if chain.field_number != number {
                *chain = Chain { field_number: number, first: new, last: new };
            } else if is_replaced {
                links[chain.first as usize].raw = raw;
                continue;
            } else {
                links[std::mem::replace(&mut chain.last, new) as usize].next = new;
            }
            links.push(Link { raw, next: END, is_displaced: false });
        }
        Ok(())
    }

    #[inline]
    fn follow(&self, next: &mut u32) -> Option<Link> {
        let link = *self.occurrences.links.get(*next as usize)?;
        *next = link.next;
        Some(link)
    }

    #[inline]
    fn first_link(&self, frame: Frame, field: &Field) -> u32 {
        let chain = self.occurrences.chains[frame.0 + field.chain];
        if chain.field_number == field.number { chain.first } else { END }
    }

    /// The value of a field that is not repeated.
    #[inline]
    pub(super) fn single(&self, frame: Frame, field: &'a Field) -> Decoded<Item<'a>> {
        let first = self.first_link(frame, field);
        Ok(match (self.occurrences.links.get(first as usize), &field.count) {
            (Some(Link { raw, next: END, .. }), _) => Item::Raw(*raw),
            (Some(_), _) => Item::Merged(first),
            (None, Count::One(Absent::Zero)) => Item::Raw(Raw::Number(0)),
            (None, Count::One(Absent::Number(number))) => Item::Raw(Raw::Number(*number)),
            (None, Count::One(Absent::Bytes(bytes))) => Item::Default(bytes),
            (None, Count::One(Absent::Required)) => return Err(Fault::new("required value is missing")),
            (None, _) => Item::Null,
        })
    }

    /// Calls `read` for each item of a list, or each entry of a map.
    #[inline]
    pub(super) fn each(
        &mut self,
        frame: Frame,
        field: &Field,
        mut read: impl FnMut(&mut Self, Item<'a>) -> Decoded,
    ) -> Decoded {
        let mut next = self.first_link(frame, field);
        if let (Count::Map, Kind::Message(entry)) = (&field.count, field.kind) {
            self.displace_repeated_keys(&self.model.messages[entry], next)?;
        }
        let mut count = 0;
        let mut read = |this: &mut Self, raw| {
            count += 1;
            read(this, Item::Raw(raw)).map_err(|fault| fault.in_item(count - 1))
        };
        while let Some(link) = self.follow(&mut next) {
            match link.raw {
                _ if link.is_displaced => {}
                Raw::Span(run) if is_number(field) => {
                    let mut run = Wire::new(self.record, run);
                    while !run.is_empty() {
                        read(self, run.packed(field.wire_type)?)?;
                    }
                }
                raw => read(self, raw)?,
            }
        }
        Ok(())
    }

    /// Of entries with one key, the last wins.
    fn displace_repeated_keys(&mut self, entry: &'a Message, mut next: u32) -> Decoded {
        let has_several = self.occurrences.links.get(next as usize).is_some_and(|first| first.next != END);
        let Some(key_field) = entry.fields.first().filter(|_| has_several) else { return Ok(()) };
        self.occurrences.keys.clear();
        while let (place, Some(link)) = (next, self.follow(&mut next)) {
            let key = self.within(entry, Item::Raw(link.raw), |this, frame| this.single(frame, key_field))?;
            self.occurrences.keys.push((if let Item::Raw(key) = key { key } else { Raw::Number(0) }, place));
        }
        let (record, Occurrences { keys, links, .. }) = (self.record, &mut *self.occurrences);
        let identity = |key: Raw| match (key, key_field.kind) {
            (Raw::Span(span), _) => (0, span.of(record)),
            (Raw::Number(number), Kind::Primitive(Primitive::Bool)) => (u64::from(number != 0), &[][..]),
            (
                Raw::Number(number),
                Kind::Primitive(Primitive::Int32 | Primitive::Sint32 | Primitive::Uint32),
            ) => (u64::from(number as u32), &[][..]),
            (Raw::Number(number), _) => (number, &[][..]),
        };
        keys.sort_unstable_by_key(|&(key, place)| (identity(key), place));
        for (&(key, place), &(following, _)) in keys.iter().zip(keys.iter().skip(1)) {
            links[place as usize].is_displaced = identity(key) == identity(following);
        }
        Ok(())
    }
}

#[inline]
fn is_number(field: &Field) -> bool {
    !matches!(field.wire_type, WireType::Sized | WireType::Group)
}
