//! Numbers the values of a column of text that has few.
//!
//! Text from a Parquet dictionary stays in it: a batch has the dictionary as its buffer, and equal values
//! have equal views. So once a view has been met, the text behind it is neither hashed nor compared.

use arrow::array::StringViewArray;
use arrow::buffer::Buffer;
use datafusion::common::HashMap;

/// With more, looking each key up alone and then its group costs more than one look-up of the group.
const MOST_VALUES: usize = 4_096;

#[derive(Default)]
pub(super) struct TextCodes {
    by_text: HashMap<Box<str>, u32>,
    text_bytes: usize,
    /// Views into `buffers`, which are held so that nothing else can come to be at their addresses.
    by_view: HashMap<u128, u32>,
    buffers: Vec<Buffer>,
}

impl TextCodes {
    pub(super) fn bytes(&self) -> usize {
        (self.by_text.capacity() + self.by_view.capacity()) * size_of::<(u128, u32)>() + self.text_bytes
    }

    /// Gives the code of a row that is not NULL, or `None` if there are too many values.
    pub(super) fn of<'a>(&'a mut self, text: &'a StringViewArray) -> impl FnMut(usize) -> Option<u32> + 'a {
        let buffers = text.data_buffers();
        if buffers.len() != self.buffers.len() || !buffers.iter().zip(&self.buffers).all(|(a, b)| a.ptr_eq(b))
        {
            self.by_view.clear();
            self.buffers = buffers.to_vec();
        }
        move |row| {
            let view = text.views()[row];
            if let Some(code) = self.by_view.get(&view) {
                return Some(*code);
            }
            let code = self.code_of(text.value(row))?;
            // A dictionary has one view for each value. Other text has one for each row.
            if self.by_view.len() < self.by_text.len() {
                self.by_view.insert(view, code);
            }
            Some(code)
        }
    }

    fn code_of(&mut self, text: &str) -> Option<u32> {
        if let Some(code) = self.by_text.get(text) {
            return Some(*code);
        }
        let code = self.by_text.len();
        (code < MOST_VALUES).then(|| {
            self.text_bytes += text.len();
            self.by_text.insert(text.into(), code as u32);
            code as u32
        })
    }
}
