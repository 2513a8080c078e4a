//! Objects as structs: which key fills which field.

use std::collections::HashMap;

use super::scanner::{Quoted, Scanner};
use super::value::Node;
use super::{Rules, Scratch};
use crate::columns::{Sink, with_field};
use crate::fault::{Decoded, Fault};
use crate::shape::{Place, Shape};

const MAX_RECENT_KEYS: usize = 1024;
const MAX_RECENT_KEY_BYTES: usize = 256;

pub(crate) struct Object {
    members: Vec<Member>,
    keys: Keys,
    needs_every_key: bool,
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
    pub(super) fn compile(place: Place, written: Option<&Shape>, rules: Rules) -> Self {
        let written = if let Some(Shape::Struct(fields)) = written { Some(fields) } else { None };
        let mut written_keys = Keys::new(written.into_iter().flatten().map(|(name, _)| name), rules);
        let members = place.members().filter_map(|(name, place)| {
            let own = written_keys.look_up(name).and_then(|(index, _)| Some(&written?.get(index)?.1));
            let is_lacking = rules == Rules::WriterSchema && written.is_some() && own.is_none();
            (!is_lacking).then(|| Member {
                node: Node::compile(place, own, rules),
                slot: place.slot,
                name: name.to_owned(),
                filled: None,
                fault: None,
            })
        });
        let members: Vec<_> = members.collect();
        let keys = Keys::new(members.iter().map(|member| &member.name), rules);
        Self { members, keys, needs_every_key: false }
    }

    pub(super) fn require_every_key(&mut self) {
        self.needs_every_key = true;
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
            if member.filled.take().is_none() && self.needs_every_key && outcome.is_ok() {
                outcome = Err(Fault::new(format!("JSON object has no key for column {:?}", member.name)));
            }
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
        self.fault = with_field!(parent, self.slot, |sink| self.node.read(scanner, scratch, sink)).err();
        if self.fault.is_some() {
            *scanner = start;
            scanner.any().map_err(|fault| fault.in_field(&self.name))?;
        }
        Ok(())
    }
}

impl Keys {
    fn new<'a>(names: impl Iterator<Item = &'a String>, rules: Rules) -> Self {
        let (mut exact, mut folded) = (HashMap::new(), HashMap::new());
        for (index, name) in names.enumerate() {
            exact.insert(name.clone(), index);
            if matches!(rules, Rules::Plain | Rules::Strict) {
                folded.entry(fold(name).collect()).and_modify(|shared| *shared = None).or_insert(Some(index));
            }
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
