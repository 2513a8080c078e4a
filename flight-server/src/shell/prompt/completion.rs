//! What Tab offers.

use std::sync::Arc;

use clap::ValueEnum;

use crate::shell::{Format, command, keywords};

const BEFORE_TABLES: [&str; 7] = ["\\D", "ARCHIVE", "FROM", "INTO", "JOIN", "REFRESH", "TABLE"];

/// Where the last word of `typed` starts, and what could replace it.
pub(super) fn complete(typed: &str, tables: impl FnOnce() -> Arc<[String]>) -> (usize, Vec<String>) {
    let Some(start) = start_of_word(typed) else { return (typed.len(), Vec::new()) };
    let (before, word) = typed.split_at(start);
    let previous = before.split_whitespace().next_back().unwrap_or_default().to_ascii_uppercase();
    let mut candidates = match previous.as_str() {
        _ if word.starts_with('\\') => starting_with(word, command::NAMES),
        "\\FORMAT" => starting_with(word, Format::value_variants().iter().map(|format| format.name())),
        "\\TIMING" => starting_with(word, ["on", "off"]),
        previous if BEFORE_TABLES.contains(&previous) => matching_tables(word, &tables()),
        _ if word.is_empty() => Vec::new(),
        _ => match matching_keywords(word) {
            keywords if keywords.is_empty() => matching_tables(word, &tables()),
            keywords => keywords,
        },
    };
    candidates.sort();
    candidates.dedup();
    (start, candidates)
}

/// A word takes in dots, arrows and quoted names. There is none inside a string or a comment.
fn start_of_word(typed: &str) -> Option<usize> {
    let (mut start, mut closer) = (0, None);
    for (at, character) in typed.char_indices() {
        let rest = &typed[at..];
        match (closer, character) {
            (Some('"'), '"') => closer = None,
            (Some(end), _) if end == character => (start, closer) = (at + 1, None),
            (Some(_), _) => {}
            (None, '"' | '\'') => closer = Some(character),
            (None, '-') if rest.starts_with("--") => closer = Some('\n'),
            (None, '=') if rest.starts_with("=>") || rest == "=" => {}
            (None, '>') if typed[..at].ends_with('=') => {}
            (None, _) if character.is_alphanumeric() || "_.\\".contains(character) => {}
            (None, _) => start = at + character.len_utf8(),
        }
    }
    matches!(closer, None | Some('"')).then_some(start)
}

/// In the case that is being typed.
fn matching_keywords(word: &str) -> Vec<String> {
    let mut keywords = starting_with(word, keywords::all());
    if !word.contains(char::is_uppercase) {
        keywords.iter_mut().for_each(|keyword| keyword.make_ascii_lowercase());
    }
    keywords
}

/// Failing any name that starts so, the one table whose own name does: `ord` finds `bus=>orders`.
fn matching_tables(word: &str, tables: &[String]) -> Vec<String> {
    let by_full_name = starting_with(word, tables.iter().map(String::as_str));
    if !by_full_name.is_empty() {
        return by_full_name;
    }
    let word = folded(word);
    let has_own_name = |table: &&String| {
        table.rsplit(['.', '>']).next().is_some_and(|own_name| folded(own_name).starts_with(&word))
    };
    let by_own_name: Vec<String> = tables.iter().filter(has_own_name).cloned().collect();
    // The editor would replace the word with what several have in common, and so lose it.
    if by_own_name.len() == 1 { by_own_name } else { Vec::new() }
}

fn starting_with<'a>(word: &str, options: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let word = folded(word);
    options.into_iter().filter(|option| folded(option).starts_with(&word)).map(str::to_owned).collect()
}

/// Neither case nor quotes need be typed.
fn folded(name: &str) -> String {
    name.to_lowercase().replace('"', "")
}
