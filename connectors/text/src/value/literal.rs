//! PostgreSQL's text for arrays and rows.

use std::str::Chars;

/// The elements of PostgreSQL's `{1,"a b",NULL,{2}}`, one level deep. `None` if it is not of that form.
pub fn split_array_literal(text: &str) -> Option<Vec<Option<String>>> {
    let mut rest = text.trim_ascii().strip_prefix('{')?.strip_suffix('}')?.trim_ascii();
    let mut elements = Vec::new();
    if rest.is_empty() {
        return Some(elements);
    }
    loop {
        let (element, after) = match rest.as_bytes().first()? {
            b'{' => inner_array(rest)?,
            b'"' => quoted_element(rest)?,
            _ => bare_element(rest)?,
        };
        elements.push(element);
        match after.trim_ascii_start() {
            "" => return Some(elements),
            after => rest = after.strip_prefix(',')?.trim_ascii_start(),
        }
    }
}

/// An element, and the text that follows it.
type Split<'a> = (Option<String>, &'a str);

fn inner_array(text: &str) -> Option<Split<'_>> {
    let (mut characters, mut depth, mut is_quoted) = (text.chars(), 0_usize, false);
    loop {
        match characters.next()? {
            '\\' => _ = characters.next()?,
            '"' => is_quoted = !is_quoted,
            '{' if !is_quoted => depth += 1,
            '}' if !is_quoted => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            let rest = characters.as_str();
            return Some((Some(text.strip_suffix(rest)?.to_owned()), rest));
        }
    }
}

fn quoted_element(text: &str) -> Option<Split<'_>> {
    let (mut characters, mut element) = (text.strip_prefix('"')?.chars(), String::new());
    loop {
        match characters.next()? {
            '"' => return Some((Some(element), characters.as_str())),
            '\\' => element.push(characters.next()?),
            other => element.push(other),
        }
    }
}

fn bare_element(text: &str) -> Option<Split<'_>> {
    let (mut characters, mut element) = (text.chars(), String::new());
    // What is escaped is neither trimmed nor NULL.
    let mut escaped_to = 0;
    while let Some(character) = next_unless_comma(&mut characters) {
        match character {
            '"' | '{' | '}' => return None,
            '\\' => {
                element.push(characters.next()?);
                escaped_to = element.len();
            }
            other => element.push(other),
        }
    }
    element.truncate(element.trim_ascii_end().len().max(escaped_to));
    let is_null = escaped_to == 0 && element.eq_ignore_ascii_case("null");
    (!element.is_empty()).then(|| ((!is_null).then_some(element), characters.as_str()))
}

fn next_unless_comma(characters: &mut Chars) -> Option<char> {
    if characters.as_str().starts_with(',') { None } else { characters.next() }
}

/// The fields of PostgreSQL's `(1,"a b",)`. `None` if it is not of that form.
pub fn split_row_literal(text: &str) -> Option<Vec<Option<String>>> {
    let mut characters = text.trim_ascii().strip_prefix('(')?.strip_suffix(')')?.chars().peekable();
    let (mut fields, mut field, mut is_quoted) = (Vec::new(), None::<String>, false);
    while let Some(character) = characters.next() {
        match character {
            '\\' => field.get_or_insert_default().push(characters.next()?),
            '"' if is_quoted && characters.next_if_eq(&'"').is_some() => {
                field.get_or_insert_default().push('"')
            }
            '"' => {
                is_quoted = !is_quoted;
                field.get_or_insert_default();
            }
            ',' if !is_quoted => fields.push(field.take()),
            ')' if !is_quoted => return None,
            other => field.get_or_insert_default().push(other),
        }
    }
    fields.push(field);
    (!is_quoted).then_some(fields)
}
