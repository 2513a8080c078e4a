//! From views of text to the plain layout, which is most of the work of sending a result.

use arrow::array::{Array, ByteView, MAX_INLINE_VIEW_LEN, StringArray, StringViewArray};
use arrow::buffer::{OffsetBuffer, ScalarBuffer};
use arrow::error::ArrowError;

/// Copying this many bytes takes a few instructions, where copying just enough takes a call.
const STRIDE: usize = 64;

pub(super) fn end_to_end(text: &StringViewArray) -> Result<StringArray, ArrowError> {
    // A NULL may have any view, and its text must not be sent.
    let views: ScalarBuffer<u128> = match text.nulls().filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => {
            text.views().iter().zip(nulls).map(|(view, is_valid)| if is_valid { *view } else { 0 }).collect()
        }
        None => text.views().clone(),
    };
    let total: usize = views.iter().map(|view| *view as u32 as usize).sum();
    if i32::try_from(total).is_err() {
        return Err(ArrowError::OffsetOverflowError(total));
    }

    // What is copied past the end of one value is written over by the next.
    let (mut bytes, mut offsets, mut end) = (vec![0; total + STRIDE], Vec::with_capacity(views.len() + 1), 0);
    let buffers = text.data_buffers();
    offsets.push(0);
    offsets.extend(views.iter().map(|view| {
        let (length, to) = (*view as u32 as usize, &mut bytes[end..end + STRIDE]);
        if length <= MAX_INLINE_VIEW_LEN as usize {
            to[..size_of::<u128>()].copy_from_slice(&(view >> 32).to_le_bytes());
        } else {
            let ByteView { buffer_index, offset, .. } = ByteView::from(*view);
            let from = &buffers[buffer_index as usize][offset as usize..];
            match from.first_chunk::<STRIDE>().filter(|_| length <= STRIDE) {
                Some(stride) => to.copy_from_slice(stride),
                None => bytes[end..end + length].copy_from_slice(&from[..length]),
            }
        }
        end += length;
        end as i32
    }));
    bytes.truncate(total);
    StringArray::try_new(OffsetBuffer::new(offsets.into()), bytes.into(), text.nulls().cloned())
}

#[cfg(test)]
mod tests {
    use arrow::array::BooleanArray;
    use arrow::compute::nullif;

    use super::*;

    #[test]
    fn text_of_every_length_is_kept_and_that_under_a_null_is_not() {
        let texts = Vec::from_iter(
            (0..200).map(|length| "a\u{e9}".chars().cycle().take(length / 2).collect::<String>()),
        );
        let is_null = BooleanArray::from_iter((0..texts.len()).map(|row| Some(row % 3 == 0)));
        let views = nullif(&StringViewArray::from_iter_values(&texts), &is_null).unwrap().slice(1, 199);

        let plain = end_to_end(views.as_any().downcast_ref().unwrap()).unwrap();

        let expected = StringArray::from_iter((1..200).map(|row| (row % 3 > 0).then_some(&texts[row])));
        assert_eq!(plain, expected);
        assert_eq!(plain.value_data(), expected.value_data());
    }
}
