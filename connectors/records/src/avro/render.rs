//! Running the compiled decoder into JSON text instead of columns.

use super::input::Input;
use super::read::{Member, Node, read_items};
use crate::fault::Decoded;
use crate::value::{JsonText, Value, utf8};

pub(super) struct Renderer<'a> {
    /// What each [`Node::Call`] runs.
    pub(super) routines: &'a [Node],
    pub(super) text: &'a mut JsonText,
}

impl Renderer<'_> {
    pub(super) fn render(&mut self, node: &Node, input: &mut Input) -> Decoded<&[u8]> {
        self.text.start_value();
        self.value(node, input)?;
        self.text.end_value()
    }

    /// The text's limit on nesting also bounds this recursion.
    fn value(&mut self, node: &Node, input: &mut Input) -> Decoded {
        let node = match node.choose(input)? {
            call @ Node::Call(routine) => self.routines.get(*routine).unwrap_or(call),
            node => node,
        };
        match node {
            Node::Leaf(leaf) => leaf.read(input, self.text),
            Node::Record(record) => self.within(*b"{}", |this| {
                record.written.iter().try_for_each(|member| this.member(member, input))?;
                record.defaulted.iter().try_for_each(|(member, default)| {
                    input.stand_in(default, |default| this.member(member, default))
                })
            }),
            Node::OneOf(member) => self.within(*b"{}", |this| this.member(member, input)),
            Node::Array { item, footprint } => self.within(*b"[]", |this| {
                read_items(input, *footprint, |input| this.text.item().and_then(|()| this.value(item, input)))
            }),
            Node::Map { value, footprint } => self.within(*b"{}", |this| {
                read_items(input, *footprint, |input| {
                    this.text.key(Value::Text(utf8(input.bytes()?)?))?;
                    this.value(value, input)
                })
            }),
            other => Err(other.refusal()),
        }
    }

    fn member(&mut self, member: &Member, input: &mut Input) -> Decoded {
        let start = self.text.mark();
        self.text.key(Value::Text(member.name.as_bytes()))?;
        self.value(&member.node, input).map_err(|fault| fault.in_field(&member.name))?;
        if member.is_dropped { self.text.take_back(start) } else { Ok(()) }
    }

    fn within(&mut self, [open, close]: [u8; 2], write: impl FnOnce(&mut Self) -> Decoded) -> Decoded {
        self.text.open(open)?;
        write(self).map(|()| self.text.close(close))
    }
}
