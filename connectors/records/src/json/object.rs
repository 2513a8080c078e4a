//! Objects as structs: which key fills which field.

use std::collections::HashMap;

use arrow::datatypes::Fields;
use skein_error::Result;

use super::scanner::{Quoted, Scanner};
use super::value::Node;
use super::{Scratch, cannot_decode};
use crate::columns::{Discard, Sink, Slots};
use crate::fault::{Decoded, Fault};

const MAX_RECENT_KEYS: usize = 1024;
const MAX_RECENT_KEY_BYTES: usize = 256;

pub(super) struct Object {
    members: Vec<Member>,
    keys: Keys,
}

struct Member {
    node: Node,
    /// `None` if it is not wanted.
    slot: Option<usize>,
    name: String,
    /// How the key that filled it was spelt, in the object being read.
    filled: Option<Spelling>,
    /// Why that key's value did not fit. It is held until the object ends: a later key may replace it.
    fault: Option<Fault>,
}

/// A key replaces an earlier one for the same field, unless that was better spelt.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Spelling {
    OtherCase,
    Exact,
}

/// The index of the member that a key fills, if any.
type Target = Option<(usize, Spelling)>;

struct Keys {
    exact: HashMap<String, usize>,
    /// By lower-case name. `None` where several fields share it.
    folded: HashMap<String, Option<usize>>,
    /// The key last seen at each position. A producer keeps to one order, so this spares the hashing.
    recent: Vec<(String, Target)>,
    folded_key: String,
}

impl Object {
    pub(super) fn compile(declared: &Fields, slots: &Slots) -> Result<Self> {
        let members = declared.iter().map(|field| {
            let (slot, wanted) = slots.find(field.name());
            let node = Node::compile(field.data_type(), wanted).ok_or_else(|| cannot_decode(field))?;
            Ok(Member { node, slot, name: field.name().clone(), filled: None, fault: None })
        });
        Ok(Self { members: members.collect::<Result<_>>()?, keys: Keys::new(declared) })
    }

    pub(super) fn read(
        &mut self,
        scanner: &mut Scanner,
        scratch: &mut Scratch,
        sink: &mut impl Sink,
    ) -> Decoded {
        let syntax = scanner.object(|scanner, position, key| {
            let target = self.keys.target(position, key, &mut scratch.text)?;
            match target.and_then(|(index, spelling)| Some((self.members.get_mut(index)?, spelling))) {
                Some((member, spelling)) if member.filled <= Some(spelling) => {
                    member.fill(spelling, scanner, scratch, sink)
                }
                _ => scanner.any().map(drop),
            }
        });
        // Every member is made ready for the next object, whatever became of this one.
        let mut outcome = syntax;
        for member in &mut self.members {
            member.filled = None;
            if let Some(fault) = member.fault.take() {
                outcome = outcome.and(Err(fault.in_field(&member.name)));
            }
        }
        outcome.map(|()| sink.end_sparse_struct())
    }
}

impl Member {
    /// Fails only on bad syntax.
    #[inline]
    fn fill(
        &mut self,
        spelling: Spelling,
        scanner: &mut Scanner,
        scratch: &mut Scratch,
        parent: &mut impl Sink,
    ) -> Decoded {
        if self.filled.replace(spelling).is_some() {
            parent.clear_field(self.slot);
        }
        let start = *scanner;
        self.fault = match parent.field(self.slot) {
            Some(column) => self.node.read(scanner, scratch, column).err(),
            None => self.node.read(scanner, scratch, &mut Discard).err(),
        };
        if self.fault.is_some() {
            *scanner = start;
            scanner.any().map_err(|fault| fault.in_field(&self.name))?;
        }
        Ok(())
    }
}

impl Keys {
    fn new(declared: &Fields) -> Self {
        let (mut exact, mut folded) = (HashMap::new(), HashMap::new());
        for (index, field) in declared.iter().enumerate() {
            exact.insert(field.name().clone(), index);
            folded
                .entry(fold(field.name()).collect())
                .and_modify(|shared| *shared = None)
                .or_insert(Some(index));
        }
        Self { exact, folded, recent: Vec::new(), folded_key: String::new() }
    }

    #[inline]
    fn target(&mut self, position: usize, key: Quoted, scratch: &mut String) -> Decoded<Target> {
        match self.recent.get(position) {
            Some((recent, target)) if recent == key.raw => Ok(*target),
            _ => {
                let target = self.look_up(key.text(scratch)?);
                self.remember(position, key.raw, target);
                Ok(target)
            }
        }
    }

    fn look_up(&mut self, key: &str) -> Target {
        if let Some(&index) = self.exact.get(key) {
            return Some((index, Spelling::Exact));
        }
        self.folded_key.clear();
        self.folded_key.extend(fold(key));
        Some(((*self.folded.get(&self.folded_key)?)?, Spelling::OtherCase))
    }

    fn remember(&mut self, position: usize, raw_key: &str, target: Target) {
        if position >= MAX_RECENT_KEYS || raw_key.len() > MAX_RECENT_KEY_BYTES {
            return;
        }
        match self.recent.get_mut(position) {
            Some(recent) => {
                raw_key.clone_into(&mut recent.0);
                recent.1 = target;
            }
            None => self.recent.push((raw_key.to_owned(), target)),
        }
    }
}

fn fold(name: &str) -> impl Iterator<Item = char> {
    name.chars().flat_map(char::to_lowercase)
}
