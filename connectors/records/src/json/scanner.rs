//! JSON's syntax. Values are handed out as the text that they were written in, so that a number
//! loses no digit and a string is unescaped only if it is needed.

use std::borrow::Cow;

use crate::columns::{MAX_JSON_NESTING, too_deep};
use crate::fault::{Decoded, Fault};

/// A place in a message. Copy it to come back.
#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    text: &'a str,
    position: usize,
    takes_non_finite: bool,
}

/// What is between a string's quotes.
#[derive(Clone, Copy)]
pub struct Quoted<'a> {
    pub(super) raw: &'a str,
    has_escapes: bool,
}

impl<'a> Scanner<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { text, position: 0, takes_non_finite: false }
    }

    /// Also takes the bare `NaN` and `Infinity` that Python writes.
    pub fn lenient(text: &'a str) -> Self {
        Self { takes_non_finite: true, ..Self::new(text) }
    }

    /// How many bytes have been passed.
    pub fn position(&self) -> usize {
        self.position
    }

    pub fn end(mut self) -> Decoded {
        if self.peek().is_none() { Ok(()) } else { Err(self.malformed()) }
    }

    /// Passes any white space, and returns the first byte of the next token.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        self.eat_while(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'));
        self.byte()
    }

    /// Passes `word` if it is the next token.
    #[inline]
    pub fn keyword(&mut self, word: &str) -> bool {
        self.peek();
        let found =
            self.text.as_bytes().get(self.position..).is_some_and(|rest| rest.starts_with(word.as_bytes()));
        if found {
            self.position += word.len();
        }
        found
    }

    /// Reads an array, calling `item` to read the item of each index.
    #[inline]
    pub(super) fn array(&mut self, item: impl FnMut(&mut Self, usize) -> Decoded) -> Decoded {
        if !self.token(b'[') {
            return Err(Fault::new("expected a JSON array"));
        }
        self.sequence(b']', item)
    }

    /// Reads an object, calling `value` to read the value of each key.
    #[inline]
    pub(super) fn object(
        &mut self,
        mut value: impl FnMut(&mut Self, usize, Quoted<'a>) -> Decoded,
    ) -> Decoded {
        if !self.token(b'{') {
            return Err(Fault::new("expected a JSON object"));
        }
        self.sequence(b'}', |this, index| {
            let key = this.key()?;
            value(this, index, key)
        })
    }

    #[inline]
    fn sequence(&mut self, close: u8, mut element: impl FnMut(&mut Self, usize) -> Decoded) -> Decoded {
        let mut index = 0;
        while self.has_element(close, index)? {
            element(self, index)?;
            index += 1;
        }
        Ok(())
    }

    /// In an array or object, goes to the element at `index`, or past the bracket that ends it.
    #[inline]
    pub fn has_element(&mut self, close: u8, index: usize) -> Decoded<bool> {
        if self.token(close) {
            return Ok(false);
        }
        if index > 0 {
            self.expect(b',')?;
        }
        Ok(true)
    }

    /// Passes a key and its colon.
    #[inline]
    pub fn key(&mut self) -> Decoded<Quoted<'a>> {
        let key = self.string()?;
        self.expect(b':')?;
        Ok(key)
    }

    #[inline]
    pub fn string(&mut self) -> Decoded<Quoted<'a>> {
        self.expect(b'"')?;
        let start = self.position;
        let mut has_escapes = false;
        loop {
            self.eat_while(|byte| !matches!(byte, b'"' | b'\\' | ..0x20));
            let raw = self.since(start);
            if self.eat(|byte| byte == b'"') {
                return Ok(Quoted { raw, has_escapes });
            }
            self.escape()?;
            has_escapes = true;
        }
    }

    fn escape(&mut self) -> Decoded {
        let valid = self.eat(|byte| byte == b'\\')
            && if self.eat(|byte| byte == b'u') {
                (0..4).all(|_| self.eat(|byte| byte.is_ascii_hexdigit()))
            } else {
                self.eat(|byte| br#""\/bfnrt"#.contains(&byte))
            };
        if valid { Ok(()) } else { Err(self.malformed()) }
    }

    #[inline]
    pub(super) fn number(&mut self) -> Decoded<&'a str> {
        self.peek();
        let start = self.position;
        self.eat(|byte| byte == b'-');
        if !self.eat(|byte| byte == b'0') {
            self.digits()?;
        }
        if self.eat(|byte| byte == b'.') {
            self.digits()?;
        }
        if self.eat(|byte| matches!(byte, b'e' | b'E')) {
            self.eat(|byte| matches!(byte, b'+' | b'-'));
            self.digits()?;
        }
        Ok(self.since(start))
    }

    #[inline]
    fn digits(&mut self) -> Decoded {
        let start = self.position;
        self.eat_while(|byte| byte.is_ascii_digit());
        if self.position > start { Ok(()) } else { Err(self.malformed()) }
    }

    /// Passes any one value, and returns its text.
    pub fn any(&mut self) -> Decoded<&'a str> {
        self.peek();
        let start = self.position;
        self.skip(0)?;
        Ok(self.since(start))
    }

    fn skip(&mut self, depth: usize) -> Decoded {
        match self.peek() {
            Some(b'[' | b'{') if depth == MAX_JSON_NESTING => Err(too_deep()),
            Some(b'[') => self.array(|this, _| this.skip(depth + 1)),
            Some(b'{') => self.object(|this, _, _| this.skip(depth + 1)),
            Some(b'"') => self.string().map(drop),
            Some(b't') if self.keyword("true") => Ok(()),
            Some(b'f') if self.keyword("false") => Ok(()),
            Some(b'n') if self.keyword("null") => Ok(()),
            Some(b'N' | b'I' | b'-')
                if self.takes_non_finite
                    && ["NaN", "Infinity", "-Infinity"].iter().any(|word| self.keyword(word)) =>
            {
                Ok(())
            }
            _ => self.number().map(drop),
        }
    }

    /// Passes `token` if it is next.
    #[inline]
    pub fn token(&mut self, token: u8) -> bool {
        self.peek();
        self.eat(|byte| byte == token)
    }

    #[inline]
    fn expect(&mut self, token: u8) -> Decoded {
        if self.token(token) { Ok(()) } else { Err(self.malformed()) }
    }

    #[inline]
    fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.position).copied()
    }

    #[inline]
    fn eat(&mut self, accept: impl Fn(u8) -> bool) -> bool {
        let accepted = self.byte().is_some_and(accept);
        self.position += usize::from(accepted);
        accepted
    }

    #[inline]
    fn eat_while(&mut self, accept: impl Fn(u8) -> bool) {
        while self.byte().is_some_and(&accept) {
            self.position += 1;
        }
    }

    /// Tokens begin and end at ASCII, so this never cuts a character.
    #[inline]
    fn since(&self, start: usize) -> &'a str {
        self.text.get(start..self.position).unwrap_or_default()
    }

    #[cold]
    fn malformed(&self) -> Fault {
        match self.byte() {
            Some(_) => Fault::new(format!("invalid JSON at byte {}", self.position + 1)),
            None => Fault::new("unexpected end of JSON"),
        }
    }
}

impl<'a> Quoted<'a> {
    /// The string that is meant. `scratch` holds it if it has escapes.
    #[inline]
    pub(super) fn text(self, scratch: &'a mut String) -> Decoded<&'a str> {
        if !self.has_escapes {
            return Ok(self.raw);
        }
        scratch.clear();
        // The scanner has checked all else.
        unescape(self.raw, scratch).ok_or_else(|| Fault::new("unpaired UTF-16 surrogate"))?;
        Ok(scratch)
    }

    /// The same, for a caller that has no buffer to lend.
    #[inline]
    pub fn unescaped(self) -> Decoded<Cow<'a, str>> {
        if !self.has_escapes {
            return Ok(self.raw.into());
        }
        let mut text = String::new();
        self.text(&mut text)?;
        Ok(text.into())
    }
}

fn unescape(mut raw: &str, text: &mut String) -> Option<()> {
    while let Some((plain, escaped)) = raw.split_once('\\') {
        text.push_str(plain);
        let (letter, rest) = escaped.split_at_checked(1)?;
        raw = rest;
        text.push(match letter {
            "b" => '\u{8}',
            "f" => '\u{c}',
            "n" => '\n',
            "r" => '\r',
            "t" => '\t',
            "u" => unicode_escape(&mut raw)?,
            _ => letter.chars().next()?,
        });
    }
    text.push_str(raw);
    Some(())
}

/// Reads what follows `\u`: one character, which may take a second escape.
fn unicode_escape(raw: &mut &str) -> Option<char> {
    let first = code_unit(raw)?;
    char::from_u32(first.into()).or_else(|| {
        *raw = raw.strip_prefix("\\u")?;
        char::decode_utf16([first, code_unit(raw)?]).next()?.ok()
    })
}

fn code_unit(raw: &mut &str) -> Option<u16> {
    let (digits, rest) = raw.split_at_checked(4)?;
    *raw = rest;
    u16::from_str_radix(digits, 16).ok()
}
