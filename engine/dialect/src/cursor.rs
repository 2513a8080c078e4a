//! A position in one statement's tokens, and the errors that point at it.

use std::ops::Range;

use skein_error::{Error, Result};
use sqlparser::ast::{Ident, ObjectName};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use crate::dialect::{SkeinDialect, is_reserved};
use crate::lexer::{keyword, marker};
use crate::name::{ARROW, TABLE_NAME_HINT};
use crate::{Fetch, Name, QualifiedName, TableName, errors, limits};

pub(crate) struct Cursor<'a> {
    parser: Parser<'a>,
    dialect: &'a SkeinDialect,
    /// The index of the closing `EOF`.
    end: usize,
    /// The whole script, in which the tokens' places are counted.
    pub(crate) script: &'a str,
    pub(crate) fetch: Fetch<'a>,
    /// Where the first `WITH (` opens, or a password may start. With a quote out of place, any later token may be a piece of
    /// a credential, so none of them is ever shown.
    options_start: Option<Location>,
}

/// A part of a statement that stands for one that was written.
pub(crate) enum Fragment {
    Written(Range<usize>),
    Word(&'static str),
    Symbol(Token),
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(
        dialect: &'a SkeinDialect,
        tokens: Vec<TokenWithSpan>,
        script: &'a str,
        fetch: Fetch<'a>,
    ) -> Self {
        let options_start = tokens
            .array_windows()
            .find(|[first, second]| keyword(&first.token) == Keyword::WITH && *second == Token::LParen)
            .map(|[_, parenthesis]| parenthesis.span.start);
        let end = tokens.len().saturating_sub(1);
        let parser = Parser::new(dialect).with_recursion_limit(limits::MAX_NESTING);
        Self { parser: parser.with_tokens_with_locations(tokens), dialect, end, script, fetch, options_start }
    }

    /// Reads all that is left by `rule`.
    pub(crate) fn read_whole<T>(mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let parsed = rule(&mut self)?;
        match self.peek(0) {
            Token::EOF => Ok(parsed),
            _ => Err(self.expected("the end of the statement")),
        }
    }

    /// A cursor on another statement, pieced together from this one's tokens, which keep their places.
    pub(crate) fn rearranged(&self, pieces: impl IntoIterator<Item = Fragment>) -> Self {
        let end = self.parser.token_at(self.end);
        let mut tokens = Vec::new();
        for piece in pieces {
            match piece {
                Fragment::Written(range) => tokens.extend(self.tokens(range).cloned()),
                Fragment::Word(word) => tokens.push(TokenWithSpan::wrap(Token::make_keyword(word))),
                Fragment::Symbol(symbol) => tokens.push(TokenWithSpan::wrap(symbol)),
            }
        }
        tokens.push(end.clone());
        Self::new(self.dialect, tokens, self.script, self.fetch)
    }

    /// The tokens that `rule` reads.
    pub(crate) fn fragment<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Fragment)> {
        let start = self.index();
        Ok((rule(self)?, Fragment::Written(start..self.index())))
    }

    /// Passes over all that is left.
    pub(crate) fn take_rest(&mut self) -> Fragment {
        let rest = self.index()..self.end;
        rest.clone().for_each(|_| self.advance());
        Fragment::Written(rest)
    }

    /// Keeps the next token, and all after it, out of errors.
    pub(crate) fn conceal_rest(&mut self) {
        let here = self.parser.get_current_token().span.start;
        self.options_start = Some(self.options_start.map_or(here, |start| start.min(here)));
    }

    /// Where the last token read ends.
    pub(crate) fn end_of_last(&self) -> Location {
        self.parser.token_at(self.index().saturating_sub(1)).span.end
    }

    /// The token that is `ahead` tokens after the next one.
    pub(crate) fn peek(&self, ahead: usize) -> &Token {
        &self.parser.peek_nth_token_ref(ahead).token
    }

    /// As [`Cursor::peek`], for an unquoted word.
    pub(crate) fn peek_word(&self, ahead: usize) -> Option<&str> {
        match self.peek(ahead) {
            Token::Word(word) if word.quote_style.is_none() => Some(&word.value),
            _ => None,
        }
    }

    pub(crate) fn advance(&mut self) {
        self.parser.advance_token();
    }

    pub(crate) fn index(&self) -> usize {
        self.parser.index().min(self.end)
    }

    pub(crate) fn location(&self) -> Location {
        self.parser.token_at(self.index()).span.start
    }

    pub(crate) fn tokens(&self, range: Range<usize>) -> impl Iterator<Item = &TokenWithSpan> {
        range.map(|index| self.parser.token_at(index))
    }

    pub(crate) fn rest(&self) -> impl Iterator<Item = &TokenWithSpan> {
        self.tokens(self.index()..self.end)
    }

    /// Whether the next words are those of `phrase`, in any case.
    pub(crate) fn at(&self, phrase: &str) -> bool {
        let matches =
            |(ahead, word)| self.peek_word(ahead).is_some_and(|next| next.eq_ignore_ascii_case(word));
        phrase.split(' ').enumerate().all(matches)
    }

    pub(crate) fn eat(&mut self, phrase: &str) -> bool {
        let found = self.at(phrase);
        if found {
            phrase.split(' ').for_each(|_| self.advance());
        }
        found
    }

    /// Eats a word that says what kind of thing is named next, unless it is itself that name.
    pub(crate) fn eat_kind(&mut self, phrase: &str) -> bool {
        let ahead = phrase.split(' ').count();
        let ends = |word: &str| ["TO", "FROM"].iter().any(|end| end.eq_ignore_ascii_case(word));
        matches!(self.peek(ahead), Token::Word(_))
            && !self.peek_word(ahead).is_some_and(ends)
            && self.eat(phrase)
    }

    /// `KIND CATALOG`, with any word for the kind, which is returned in upper case.
    pub(crate) fn eat_catalog_kind(&mut self) -> Option<String> {
        let keyword = self.peek_word(0)?.to_ascii_uppercase();
        self.eat(&format!("{keyword} CATALOG")).then_some(keyword)
    }

    /// `=>`, which a rewrite has made three tokens.
    pub(crate) fn eat_arrow(&mut self) -> bool {
        let found = *self.peek(1) == marker(ARROW);
        if found {
            (0..3).for_each(|_| self.advance());
        }
        found
    }

    pub(crate) fn expect(&mut self, phrase: &str) -> Result<()> {
        phrase.split(' ').try_for_each(|word| if self.eat(word) { Ok(()) } else { Err(self.expected(word)) })
    }

    pub(crate) fn eat_symbol(&mut self, symbol: &Token) -> bool {
        self.parser.consume_token(symbol)
    }

    pub(crate) fn expect_symbol(&mut self, symbol: &Token) -> Result<()> {
        if self.eat_symbol(symbol) { Ok(()) } else { Err(self.expected(&errors::describe(symbol))) }
    }

    /// Fails if one of `phrases` is next, naming it after `prefix` as what is not supported.
    pub(crate) fn refuse(&self, prefix: &str, phrases: &[&str]) -> Result<()> {
        match phrases.iter().find(|phrase| self.at(phrase)) {
            Some(phrase) => Err(errors::unsupported(format_args!("{prefix}{phrase}"))),
            None => Ok(()),
        }
    }

    /// `(item, ...)`
    pub(crate) fn list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect_symbol(&Token::LParen)?;
        let items = self.series(item)?;
        if self.eat_symbol(&Token::RParen) { Ok(items) } else { Err(self.expected(r#""," or ")""#)) }
    }

    /// `item, ...`
    pub(crate) fn series<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat_symbol(&Token::Comma) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// `what` completes "expected ...", here and in the methods below.
    pub(crate) fn name(&mut self, what: &str) -> Result<Name> {
        Ok(Name::from(&self.identifier(what)?))
    }

    /// `a[.b...]`, stopping before any `=>`.
    pub(crate) fn dotted_name(&mut self, what: &str) -> Result<Vec<Name>> {
        let mut parts = vec![self.name(what)?];
        while self.eat_dot() {
            parts.push(self.name(what)?);
        }
        Ok(parts)
    }

    pub(crate) fn qualified_name(&mut self, what: &str) -> Result<QualifiedName> {
        let first = self.name(what)?;
        Ok(if self.eat_dot() {
            QualifiedName { schema: Some(first), name: self.name(what)? }
        } else {
            QualifiedName { schema: None, name: first }
        })
    }

    pub(crate) fn table_name(&mut self, what: &str) -> Result<TableName> {
        let start = self.location();
        let mut parts = vec![self.identifier(what)?];
        while self.eat_symbol(&Token::Period) {
            parts.push(self.identifier(what)?);
        }
        table_name_at(start, &ObjectName::from(parts))
    }

    fn eat_dot(&mut self) -> bool {
        *self.peek(1) != marker(ARROW) && self.eat_symbol(&Token::Period)
    }

    fn identifier(&mut self, what: &str) -> Result<Ident> {
        let follows_dot = *self.parser.get_current_token() == Token::Period;
        match self.peek(0) {
            token @ Token::Word(word) if !word.value.is_empty() && (follows_dot || !is_reserved(token)) => {
                self.delegate(Parser::parse_identifier)
            }
            _ => Err(self.expected(what)),
        }
    }

    /// Lets sqlparser read on from here.
    pub(crate) fn delegate<T>(
        &mut self,
        parse: impl FnOnce(&mut Parser<'a>) -> Result<T, ParserError>,
    ) -> Result<T> {
        let start = self.index();
        match parse(&mut self.parser).map_err(|error| self.first_cause(start, error)) {
            _ if self.dialect.gave_up() => Err(limits::too_intricate()),
            Ok(parsed) => Ok(parsed),
            Err(ParserError::RecursionLimitExceeded) => Err(limits::too_nested()),
            Err(ParserError::ParserError(message) | ParserError::TokenizerError(message)) => {
                Err(self.reword(&message))
            }
        }
    }

    /// When a subquery in `FROM` fails, sqlparser reads it again as a join and reports how that
    /// failed. This reads the subquery around an error by itself, to find the real mistake.
    fn first_cause(&mut self, start: usize, error: ParserError) -> ParserError {
        let ParserError::ParserError(message) = &error else { return error };
        let Some(subquery) = self.subquery_around(start, self.location_of(message)) else { return error };
        (subquery..self.parser.index()).for_each(|_| self.parser.prev_token());
        (self.parser.index()..subquery).for_each(|_| self.advance());
        match self.parser.parse_query().and_then(|_| self.parser.expect_token(&Token::RParen)) {
            Ok(_) => error,
            Err(cause) => self.first_cause(subquery, cause),
        }
    }

    /// The index of the first word of the innermost subquery that opens after `start` and holds `at`.
    fn subquery_around(&self, start: usize, at: Location) -> Option<usize> {
        let mut open = Vec::new();
        for (index, token) in (start..).zip(self.tokens(start..self.end)) {
            match token.token {
                _ if token.span.start >= at => break,
                Token::LParen => open.push(index + 1),
                Token::RParen => _ = open.pop(),
                _ => {}
            }
        }
        open.into_iter().rfind(|&index| {
            let first = self.parser.token_at(index);
            first.span.start < at
                && matches!(keyword(&first.token), Keyword::SELECT | Keyword::WITH | Keyword::VALUES)
        })
    }

    /// The error for a next token that is not `what`.
    pub(crate) fn expected(&self, what: &str) -> Error {
        self.mismatch(self.location(), Some(what))
    }

    /// As [`Cursor::expected`], with a hint if the next word is a near miss of one of `words`.
    pub(crate) fn expected_one_of<'w>(&self, what: &str, words: impl IntoIterator<Item = &'w str>) -> Error {
        match self.peek_word(0) {
            Some(word) if self.may_show(self.location()) => self.expected(what).suggest(word, words),
            _ => self.expected(what),
        }
    }

    /// sqlparser's messages quote the text. Only what they expected, and where, is taken from them.
    fn reword(&self, message: &str) -> Error {
        let expected = message.strip_prefix("Expected: ").and_then(|rest| rest.split_once(", found: "));
        let expected = expected.map(|(expected, _)| match expected {
            "identifier" => "a name".to_owned(),
            symbol if !symbol.contains(char::is_alphabetic) => format!("{symbol:?}"),
            words => words.to_owned(),
        });
        self.mismatch(self.location_of(message), expected.as_deref())
    }

    fn location_of(&self, message: &str) -> Location {
        let stated = || {
            let (line, column) = message.rsplit_once(" at Line: ")?.1.split_once(", Column: ")?;
            Some(Location::new(line.parse().ok()?, column.parse().ok()?))
        };
        stated().unwrap_or_else(|| self.location())
    }

    fn mismatch(&self, at: Location, expected: Option<&str>) -> Error {
        // The tokens that a rewrite made of one share its place, and the marker stands for them.
        let here = self.tokens(0..self.end).filter(|token| token.span.start == at);
        let token = here.map(|token| &token.token).min_by_key(|token| **token == Token::Period);
        let token = token.unwrap_or(&Token::EOF);
        let shown = (*token == Token::EOF || self.may_show(at)).then(|| errors::describe(token));
        let error = match (expected, &shown) {
            (Some(expected), Some(found)) => {
                errors::syntax(at, format_args!("expected {expected}, found {found}"))
            }
            (Some(expected), None) => errors::syntax(at, format_args!("expected {expected}")),
            (None, Some(found)) => errors::syntax(at, format_args!("did not expect {found}")),
            (None, None) => errors::syntax(at, "unexpected text"),
        };
        let wanted_name = expected.is_some_and(|what| what.ends_with("name") || what == "an expression");
        if shown.is_some() && wanted_name && is_reserved(token) {
            return error.with_hint("To use a reserved word as a name, put it in double quotes.");
        }
        error
    }

    fn may_show(&self, at: Location) -> bool {
        self.options_start.is_none_or(|start| at <= start)
    }
}

pub(crate) fn table_name_at(start: Location, name: &ObjectName) -> Result<TableName> {
    TableName::of(name).map_err(|error| errors::syntax(start, error.message()).with_hint(TABLE_NAME_HINT))
}
