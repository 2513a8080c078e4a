//! How a column spells what could be read in two ways. The sample settles that once for the file.

use arrow::datatypes::DataType;

use super::cursor::Cursor;
use super::date::{Order, Written};
use super::number::{Separator, respell};

#[derive(Clone, Copy)]
pub(crate) struct Spelling {
    pub(crate) separator: Separator,
    pub(crate) order: Option<Order>,
}

impl Spelling {
    /// Of a JSON number, whatever the strings in its column are like.
    pub(crate) const PLAIN: Self = Self { separator: Separator::Point, order: None };
}

/// What the sampled values of one column show.
#[derive(Clone, Copy, Default)]
pub(crate) struct Evidence {
    has_decimal_point: bool,
    has_decimal_comma: bool,
    order: Option<Order>,
}

impl Evidence {
    pub(crate) fn observe(&mut self, text: &str, data_type: &DataType) {
        match data_type {
            DataType::Date32 | DataType::Timestamp(..) if self.order.is_none() => {
                self.order = Written::read(&mut Cursor(text)).ok().and_then(Written::shown_order);
            }
            _ if data_type.is_numeric()
                && (text.contains(',') || !self.has_decimal_point && text.contains('.')) =>
            {
                let (as_point, as_comma) = (respell(text, '.').is_some(), respell(text, ',').is_some());
                self.has_decimal_point |= as_point && !as_comma;
                self.has_decimal_comma |= as_comma && !as_point;
            }
            _ => {}
        }
    }

    /// Whether `1.234` might be a thousand and more, in a column of this file that does not tell.
    /// Semicolons between fields are the custom where the comma is taken for decimals.
    pub(crate) fn casts_doubt(file: &[Self], has_semicolons: bool) -> bool {
        file.iter().any(|column| column.has_decimal_comma)
            || has_semicolons && !file.iter().any(|column| column.has_decimal_point)
    }

    /// A value that contradicts the result is refused when it is decoded.
    pub(crate) fn spelling(self, stated_separator: Option<char>, is_doubtful: bool) -> Spelling {
        let separator = match stated_separator {
            Some(',') => Separator::Comma,
            Some(_) => Separator::Point,
            None if self.has_decimal_point => Separator::Point,
            None if self.has_decimal_comma => Separator::Comma,
            None if is_doubtful => Separator::Doubtful,
            None => Separator::Presumed,
        };
        Spelling { separator, order: self.order }
    }
}
