//! The patterns of grants.

/// A pattern is a whole name, or the start of names followed by `*`.
pub fn matches_pattern(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
}
