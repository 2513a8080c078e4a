//! Passing over records, to learn whether they are whole and what decoding them would take.

use apache_avro::types::Value;
use skein_error::{Error, Result};

use crate::input::Input;
use crate::malformed;
use crate::schema::Layout;

/// Records are decoded one at a time, so this bounds the memory that it takes.
const MAX_RECORD_BYTES: usize = 128 << 20;
/// And this the time.
const MAX_VALUES: usize = 200_000_000;

#[derive(Default)]
pub(crate) struct Walk {
    values: usize,
    record_bytes: usize,
}

impl Walk {
    pub(crate) fn block(&mut self, layout: &Layout, records: usize, mut block: Input<'_>) -> Result<()> {
        for _ in 0..records {
            self.record_bytes = 0;
            self.value(layout, &mut block)?;
        }
        Ok(())
    }

    fn value(&mut self, layout: &Layout, input: &mut Input<'_>) -> Result<()> {
        let copied = match layout {
            Layout::Fixed(size) => input.take(*size)?.len(),
            Layout::Integer => input.long().map(|_| 0)?,
            Layout::Sized => input.bytes()?.len(),
            Layout::Enum { text } => input.long().map(|_| *text)?,
            Layout::Record { fields, text } => {
                fields.iter().try_for_each(|field| self.value(field, input)).map(|()| *text)?
            }
            Layout::Union(variants) => {
                let variant = variants.get(input.length()?);
                self.value(variant.ok_or_else(|| malformed("a union has no such branch"))?, input)?;
                0
            }
            Layout::Array(item) | Layout::Map(item) => {
                while let Some(count) = input.items()? {
                    for _ in 0..count {
                        if matches!(layout, Layout::Map(_)) {
                            self.value(&Layout::Sized, input)?;
                        }
                        self.value(item, input)?;
                    }
                }
                0
            }
        };
        self.values += 1;
        self.record_bytes += size_of::<Value>() + copied;
        if self.values > MAX_VALUES || self.record_bytes > MAX_RECORD_BYTES {
            return Err(Error::limit_exceeded(format!(
                "it has more than {MAX_VALUES} values, or a record that takes more than {} MiB",
                MAX_RECORD_BYTES >> 20
            )));
        }
        Ok(())
    }
}
