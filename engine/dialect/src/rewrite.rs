//! Changes to a statement's tokens, for the syntax that sqlparser has no hook for.

use skein_error::{Error, Result};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::dialect::is_reserved;
use crate::errors;
use crate::lexer::{keyword, marker};
use crate::limits::MAX_PARAMETERS;
use crate::name::ARROW;

pub(crate) const PARAMETER_FORMS: &str = "a parameter is written ? or $1, $2, ...";
const SPREAD: &str = ".*";

pub(crate) fn rewrite(mut tokens: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>> {
    number_parameters(&mut tokens)?;
    clean_numbers(&mut tokens)?;
    free_names(&mut tokens);
    put_aliases_first(&mut tokens);
    Ok(mark_spreads(mark_arrows(split_closing_brackets(tokens))))
}

/// Leaves every parameter as `$n`.
fn number_parameters(tokens: &mut [TokenWithSpan]) -> Result<()> {
    let (mut anonymous, mut any_numbered) = (0, false);
    for TokenWithSpan { token, span } in tokens {
        let Token::Placeholder(text) = token else { continue };
        let number = if text == "?" {
            anonymous += 1;
            anonymous
        } else {
            any_numbered = true;
            let number = text.strip_prefix('$').and_then(|digits| digits.parse().ok());
            number.filter(|&number| number > 0).ok_or_else(|| errors::syntax(span.start, PARAMETER_FORMS))?
        };
        if anonymous > 0 && any_numbered {
            return Err(errors::syntax(span.start, "a statement cannot mix ? and $n parameters"));
        }
        if number > MAX_PARAMETERS {
            let message = format!("a statement can have at most {MAX_PARAMETERS} parameters");
            return Err(Error::limit_exceeded(message));
        }
        *text = format!("${number}");
    }
    Ok(())
}

/// Drops the separators of `1_000`, and refuses `0b101`, which would be 0 with the alias `b101`.
fn clean_numbers(tokens: &mut [TokenWithSpan]) -> Result<()> {
    let mut tokens = tokens.iter_mut().peekable();
    while let Some(TokenWithSpan { token, span }) = tokens.next() {
        let Token::Number(digits, has_suffix) = token else { continue };
        let runs_into_word = tokens.peek().is_some_and(|next| {
            next.span.start == span.end
                && matches!(&next.token, Token::Word(word) if word.quote_style.is_none())
        });
        if *has_suffix || runs_into_word {
            return Err(errors::syntax(span.start, "a number runs into a word"));
        }
        digits.retain(|character| character != '_');
    }
    Ok(())
}

/// Makes a plain name of a keyword that can only be a name where it stands: `(redpanda).offset`.
fn free_names(tokens: &mut [TokenWithSpan]) {
    let mut follows_dot = false;
    let mut tokens = tokens.iter_mut().map(|token| &mut token.token).peekable();
    while let Some(token) = tokens.next() {
        if let (Token::Word(word), Some(next)) = (&mut *token, tokens.peek()) {
            let is_qualifier = matches!(next, Token::Period | Token::RArrow);
            // sqlparser takes any `SELECT top` for SQL Server's `SELECT TOP 5`.
            let is_column =
                word.keyword == Keyword::TOP && !matches!(next, Token::Number(..) | Token::LParen);
            if follows_dot || is_qualifier || is_column {
                word.keyword = Keyword::NoKeyword;
            }
        }
        follows_dot = *token == Token::Period;
    }
}

/// Turns `FROM t WITH (key = value) [AS] alias` round, as sqlparser wants the alias first.
fn put_aliases_first(tokens: &mut [TokenWithSpan]) {
    let Some(from) = tokens.iter().position(|token| keyword(&token.token) == Keyword::FROM) else { return };
    // Where the options that are being passed begin. They hold no parenthesis.
    let mut options = None;
    for index in from..tokens.len() {
        let at = |ahead: usize| tokens.get(index + ahead).map_or(&Token::EOF, |token| &token.token);
        let is_word = |token: &Token| matches!(token, Token::Word(_));
        match at(0) {
            Token::LParen => {
                let is_option = keyword(&tokens[index - 1].token) == Keyword::WITH && *at(2) == Token::Eq;
                options = is_option.then_some(index - 1);
            }
            Token::RParen => {
                let alias = match keyword(at(1)) {
                    Keyword::AS if is_word(at(2)) && !is_reserved(at(2)) => 2,
                    Keyword::NoKeyword if is_word(at(1)) => 1,
                    _ => 0,
                };
                if let Some(start) = options.take() {
                    tokens[start..=index + alias].rotate_right(alias);
                }
            }
            _ => {}
        }
    }
}

/// Parts the `>>` that ends two types. sqlparser would give a `[]` after it to the inner one.
fn split_closing_brackets(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let (mut split, mut open) = (Vec::<TokenWithSpan>::with_capacity(tokens.len()), 0_usize);
    for token in tokens {
        let follows_type =
            split.last().is_some_and(|last| matches!(keyword(&last.token), Keyword::STRUCT | Keyword::ARRAY));
        match token.token {
            Token::Lt if follows_type => open += 1,
            Token::Gt => open = open.saturating_sub(1),
            Token::ShiftRight if open >= 2 => {
                open -= 2;
                split.extend([Token::Gt, Token::Gt].map(|bracket| TokenWithSpan::new(bracket, token.span)));
                continue;
            }
            _ => {}
        }
        split.push(token);
    }
    split
}

/// Turns `catalog=>table` into the dotted name `catalog.=>.table`, whose middle part is a marker.
///
/// `=>` is left alone after the first word of an argument of a call. A parenthesis is a call's if
/// it follows a word other than `FROM` or `JOIN`, and holds no `SELECT` of its own.
fn mark_arrows(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut marked: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    let mut is_call = Vec::new();
    for token in tokens {
        let mut before = marked.iter().rev().map(|token| &token.token);
        match (before.next(), &token.token) {
            (Some(Token::Word(word)), Token::LParen) => {
                is_call.push(!matches!(word.keyword, Keyword::FROM | Keyword::JOIN));
            }
            (_, Token::LParen) => is_call.push(false),
            (_, Token::RParen) => _ = is_call.pop(),
            (_, word) if keyword(word) == Keyword::SELECT => {
                if let Some(is_call) = is_call.last_mut() {
                    *is_call = false;
                }
            }
            (Some(Token::Word(_)), Token::RArrow) => {
                let starts_item = matches!(before.next(), Some(Token::LParen | Token::Comma));
                if !(starts_item && is_call.last() == Some(&true)) {
                    let parts = [Token::Period, marker(ARROW), Token::Period];
                    marked.extend(parts.map(|part| TokenWithSpan::new(part, token.span)));
                    continue;
                }
            }
            _ => {}
        }
        marked.push(token);
    }
    marked
}

/// Puts [`SPREAD`] before the `.*` of `(column).*`.
///
/// In PostgreSQL's mode sqlparser refuses `.*` straight after anything but a name. The marker is an
/// operator that ends the expression, after which sqlparser's rule for `expression.*` applies.
fn mark_spreads(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut marked: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        if token == Token::Period && tokens.peek().is_some_and(|next| *next == Token::Mul) {
            let mut before = marked.as_slice();
            while let [rest @ .., dot, field] = before
                && matches!((&dot.token, &field.token), (Token::Period, Token::Word(_)))
            {
                before = rest;
            }
            if before.last().is_some_and(|root| matches!(root.token, Token::RParen | Token::RBracket)) {
                marked.push(TokenWithSpan::new(Token::CustomBinaryOperator(SPREAD.to_owned()), token.span));
            }
        }
        marked.push(token);
    }
    marked
}

pub(crate) fn is_spread(token: &Token) -> bool {
    matches!(token, Token::CustomBinaryOperator(operator) if operator == SPREAD)
}
