//! Which names a listing is asked for.

#[derive(Clone, Debug, Default)]
pub enum Pattern {
    #[default]
    Any,
    OneOf(Vec<String>),
    /// `%` is any text, `_` any one character, and a backslash makes the next character plain.
    Like(String),
}

impl Pattern {
    pub(crate) fn matches(&self, name: &str) -> bool {
        match self {
            Self::Any => true,
            Self::OneOf(names) => names.iter().any(|wanted| wanted == name),
            // Tools pass names as patterns without escaping them.
            Self::Like(pattern) => pattern == name || like(pattern, name),
        }
    }
}

/// Never fails, and stays quick on a long pattern: pandas sends whole queries here.
fn like(pattern: &str, name: &str) -> bool {
    let (mut pattern, mut name) = (pattern.chars(), name.chars());
    // Where to try again, one character further on, after the last `%`.
    let mut resume = None;
    loop {
        let agrees = match pattern.next() {
            Some('%') => {
                resume = Some((pattern.clone(), name.clone()));
                continue;
            }
            Some('_') => name.next().is_some(),
            Some('\\') => name.next() == pattern.next().or(Some('\\')),
            None if name.as_str().is_empty() => return true,
            plain => plain.is_some() && name.next() == plain,
        };
        if !agrees {
            let Some((after_percent, skipped)) = &mut resume else { return false };
            if skipped.next().is_none() {
                return false;
            }
            (pattern, name) = (after_percent.clone(), skipped.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::like;

    #[test]
    fn patterns_follow_like() {
        for (pattern, name) in
            [("%", ""), ("a_c", "aéc"), ("%b%d", "abbcd"), (r"a\_c", "a_c"), (r"a\", r"a\"), ("a%%", "a")]
        {
            assert!(like(pattern, name), "{pattern:?} should match {name:?}");
        }
        for (pattern, name) in
            [("", "a"), ("_", ""), ("a", "A"), ("%b", "abc"), (r"a\_c", "abc"), (r"\%", "ab"), ("ab", "a")]
        {
            assert!(!like(pattern, name), "{pattern:?} should not match {name:?}");
        }
    }
}
