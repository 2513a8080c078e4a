//! From a field's default, which is JSON, to the binary encoding.

use serde_json::Value;

use super::schema::{Kind, Schema};

/// The default of a recursive record may take in itself.
const MAX_RECURSIONS: usize = 8;

pub(super) struct Encoder {
    pub(super) bytes: Vec<u8>,
    /// Values tried and bytes written. A record's default takes in those of its fields, so a short
    /// one can stand for a great deal.
    pub(super) work: usize,
    max_work: usize,
    /// How many times a record has been entered from within itself.
    recursions: usize,
}

impl Encoder {
    pub(super) fn new(max_work: usize) -> Self {
        Self { bytes: Vec::new(), work: 0, max_work, recursions: 0 }
    }

    /// Appends `json`. `None` if it is no value of `schema`, or the work allowed has run out.
    pub(super) fn value(&mut self, schema: &Schema, json: &Value) -> Option<()> {
        self.work += 1 + json.as_str().map_or(0, str::len);
        if self.work > self.max_work {
            return None;
        }
        match &schema.kind {
            Kind::Null => json.as_null()?,
            Kind::Boolean => self.write(&[json.as_bool()?.into()]),
            Kind::Int => self.long(i32::try_from(json.as_i64()?).ok()?.into()),
            Kind::Long => self.long(json.as_i64()?),
            Kind::Float => self.write(&(float(json)? as f32).to_le_bytes()),
            Kind::Double => self.write(&float(json)?.to_le_bytes()),
            Kind::Bytes => self.sized(&latin1(json)?),
            Kind::String => self.sized(json.as_str()?.as_bytes()),
            Kind::Fixed { size, .. } => self.write(&latin1(json).filter(|bytes| bytes.len() == *size)?),
            Kind::Enum { symbols, .. } => {
                self.work += symbols.len();
                self.count(symbols.iter().position(|symbol| json == symbol)?);
            }
            Kind::Record { fields, .. } => {
                let object = json.as_object()?;
                for field in fields {
                    self.value(&field.schema, object.get(&field.name).or(field.default.as_ref())?)?;
                }
            }
            Kind::Recursive { definition, .. } => {
                let record = definition.get()?.upgrade().filter(|_| self.recursions < MAX_RECURSIONS)?;
                self.recursions += 1;
                let encoded = self.value(&record, json);
                self.recursions -= 1;
                encoded?;
            }
            Kind::Array(item) => self.block(json.as_array()?.iter(), |this, json| this.value(item, json))?,
            Kind::Map(value) => self.block(json.as_object()?.iter(), |this, (key, json)| {
                this.sized(key.as_bytes());
                this.value(value, json)
            })?,
            // The first branch that the default suits.
            Kind::Union(branches) => {
                let start = self.bytes.len();
                branches.iter().enumerate().find_map(|(index, branch)| {
                    self.bytes.truncate(start);
                    self.count(index);
                    self.value(branch, json)
                })?;
            }
        }
        Some(())
    }

    fn block<T>(
        &mut self,
        items: impl ExactSizeIterator<Item = T>,
        encode: impl Fn(&mut Self, T) -> Option<()>,
    ) -> Option<()> {
        if items.len() > 0 {
            self.count(items.len());
        }
        for item in items {
            encode(self, item)?;
        }
        self.count(0);
        Some(())
    }

    fn sized(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.write(bytes);
    }

    fn count(&mut self, count: usize) {
        self.long(count as i64);
    }

    fn long(&mut self, value: i64) {
        let mut zigzag = ((value << 1) ^ (value >> 63)).cast_unsigned();
        while zigzag >= 0x80 {
            self.write(&[zigzag as u8 | 0x80]);
            zigzag >>= 7;
        }
        self.write(&[zigzag as u8]);
    }

    fn write(&mut self, bytes: &[u8]) {
        self.work += bytes.len();
        self.bytes.extend_from_slice(bytes);
    }
}

/// JSON has no number for NaN or infinity, so schemas spell them as strings.
fn float(json: &Value) -> Option<f64> {
    match json.as_str() {
        Some(text @ ("NaN" | "Infinity" | "-Infinity")) => text.parse().ok(),
        _ => json.as_f64(),
    }
}

/// Bytes are written as a string of the code points 0 to 255.
fn latin1(json: &Value) -> Option<Vec<u8>> {
    json.as_str()?.chars().map(|character| u8::try_from(character).ok()).collect()
}
