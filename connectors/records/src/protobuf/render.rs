//! A message as JSON text, with the names, defaults and NULLs that its struct would have.

use super::gather::{Frame, Item, Reader};
use super::known::JsonForm;
use super::model::{Count, Field, Kind, Message};
use crate::fault::{Decoded, Fault};
use crate::value::{JsonText, Put, Value};

/// Puts a value as the key of an object.
struct Key<'a>(&'a mut JsonText);

impl Put for Key<'_> {
    fn put(&mut self, key: Value) -> Decoded {
        self.0.key(key)
    }
}

impl<'a> Reader<'a> {
    /// The text's limit on nesting also bounds this recursion.
    pub(super) fn render(&mut self, kind: Kind, item: Item<'a>, text: &mut JsonText) -> Decoded {
        match (kind, item) {
            (_, Item::Null) => text.put(Value::Null),
            (Kind::Message(message), _) => {
                let message = &self.model.messages[message];
                self.within(message, item, |this, frame| this.render_message(message, frame, text))
            }
            _ => self.scalar(kind, item, text),
        }
    }

    fn render_message(&mut self, message: &'a Message, frame: Frame, text: &mut JsonText) -> Decoded {
        match (message.json_form, &message.fields[..]) {
            (JsonForm::OnlyField, [only]) => self.render_field(frame, only, text),
            (JsonForm::SetField, [_null, others @ ..]) => {
                let is_set = |field: &&'a Field| !matches!(self.single(frame, field), Ok(Item::Null));
                match others.iter().find(is_set) {
                    Some(field) => self.render_field(frame, field, text),
                    None => text.put(Value::Null),
                }
            }
            (_, fields) => {
                text.open(b'{')?;
                for field in fields {
                    text.key(Value::Text(field.name.as_bytes()))?;
                    self.render_field(frame, field, text).map_err(|fault| fault.in_field(&field.name))?;
                }
                text.close(b'}');
                Ok(())
            }
        }
    }

    pub(super) fn render_field(&mut self, frame: Frame, field: &'a Field, text: &mut JsonText) -> Decoded {
        match (&field.count, field.kind) {
            (Count::One(_), kind) => self.render(kind, self.single(frame, field)?, text),
            (Count::Map, Kind::Message(entry)) => {
                let entry = &self.model.messages[entry];
                let [key, value] = &entry.fields[..] else {
                    return Err(Fault::internal("Protobuf map has no key or no value"));
                };
                text.open(b'{')?;
                self.each(frame, field, |this, item| {
                    this.within(entry, item, |this, frame| {
                        this.scalar(key.kind, this.single(frame, key)?, &mut Key(text))?;
                        this.render_field(frame, value, text)
                    })
                })
                .map(|()| text.close(b'}'))
            }
            (_, kind) => {
                text.open(b'[')?;
                self.each(frame, field, |this, item| text.item().and_then(|()| this.render(kind, item, text)))
                    .map(|()| text.close(b']'))
            }
        }
    }
}
