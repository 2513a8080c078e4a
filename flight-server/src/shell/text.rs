//! Text as a terminal shows it.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub(super) const ELLIPSIS: &str = "…";

/// Escapes whatever would move the cursor, command the terminal or reorder the line.
pub(super) fn printable(text: &str) -> Cow<'_, str> {
    let is_unruly =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unruly) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unruly(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    Cow::Owned(escaped)
}

/// At most `width` columns, of which the last is an ellipsis if anything is left out.
pub(super) fn cut(text: &str, width: usize) -> Cow<'_, str> {
    if text.width() <= width {
        return Cow::Borrowed(text);
    }
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used < width
    };
    let mut kept: String = text.chars().take_while(fits).collect();
    // Some sequences are wider than their characters, as when a symbol is made an emoji.
    while kept.width() >= width && kept.pop().is_some() {}
    Cow::Owned(kept + ELLIPSIS)
}

/// In upper case.
pub(super) fn first_word(sql: &str) -> String {
    let sql = sql.trim_start_matches(|c: char| c.is_whitespace() || c == '(');
    sql.chars().take_while(|c| c.is_alphanumeric()).collect::<String>().to_ascii_uppercase()
}
