//! The words and numbers of a date, a time or an interval.

use std::ops::RangeInclusive;

/// What is left of a text. Copy it to come back.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(pub(super) &'a str);

impl<'a> Cursor<'a> {
    pub(super) fn is_done(self) -> bool {
        self.0.is_empty()
    }

    /// Passes one of some ASCII characters.
    #[inline]
    pub(super) fn eat(&mut self, any_of: &[u8]) -> Option<u8> {
        let byte = self.0.bytes().next().filter(|byte| any_of.contains(byte))?;
        self.0 = self.0.get(1..)?;
        Some(byte)
    }

    #[inline]
    pub(super) fn spaces(&mut self) {
        self.0 = self.0.trim_start();
    }

    /// `accept` must take only ASCII.
    #[inline]
    pub(super) fn take_while(&mut self, accept: impl Fn(&u8) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.bytes().take_while(accept).count());
        self.0 = rest;
        taken
    }

    #[inline]
    pub(super) fn digits(&mut self) -> &'a str {
        self.take_while(u8::is_ascii_digit)
    }

    /// Passes all the digits that come next, of which there must be as many as `lengths` allows.
    #[inline]
    pub(super) fn number(&mut self, lengths: RangeInclusive<usize>) -> Option<i64> {
        Some(self.digits()).filter(|digits| lengths.contains(&digits.len()))?.parse().ok()
    }

    /// Passes the next word, and any spaces before it, if `find` makes something of it.
    #[inline]
    pub(super) fn word<T>(&mut self, find: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        ahead.spaces();
        let found =
            Some(ahead.take_while(u8::is_ascii_alphabetic)).filter(|word| !word.is_empty()).and_then(find)?;
        *self = ahead;
        Some(found)
    }

    /// Passes one of `words`, in any case, and gives its index.
    #[inline]
    pub(super) fn one_of(&mut self, words: &[&str]) -> Option<usize> {
        self.word(|found| words.iter().position(|word| word.eq_ignore_ascii_case(found)))
    }
}
