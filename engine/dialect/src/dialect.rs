//! What sqlparser is told of our syntax: PostgreSQL's, with additions.

use std::any::TypeId;
use std::cell::Cell;

use sqlparser::ast::{Expr, UnaryOperator};
use sqlparser::dialect::{Dialect, PostgreSqlDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use crate::lexer::keyword;
use crate::{errors, limits, rewrite};

const POSTGRES: PostgreSqlDialect = PostgreSqlDialect {};

type Parsed = Result<Expr, ParserError>;

/// Left out of PostgreSQL's syntax are its geometric and user-defined operators, which would
/// swallow the `?` of `a>?`.
#[derive(Debug, Default)]
pub(crate) struct SkeinDialect {
    /// How many more operands may be read. sqlparser tries a second reading where a first fails,
    /// which takes exponential time on some nested forms.
    fuel: Cell<usize>,
}

impl SkeinDialect {
    pub(crate) fn for_statement_of(tokens: usize) -> Self {
        Self { fuel: Cell::new(20_000 + 16 * tokens) }
    }

    pub(crate) fn precedence(of: Precedence) -> u8 {
        POSTGRES.prec_value(of)
    }

    pub(crate) fn gave_up(&self) -> bool {
        self.fuel.get() == 0
    }
}

/// Whether a token is one of PostgreSQL's reserved words that start no expression. To refuse these
/// as names puts the error of `SELECT a, FROM t` where the mistake is.
pub(crate) fn is_reserved(token: &Token) -> bool {
    use Keyword::*;
    const RESERVED: &[Keyword] = &[
        AND, AS, ASC, DESC, DISTINCT, ELSE, END, EXCEPT, FROM, GROUP, HAVING, IN, INTERSECT, INTO, JOIN,
        LIMIT, ON, OR, ORDER, SELECT, THEN, UNION, WHEN, WHERE, WITH,
    ];
    RESERVED.contains(&keyword(token))
}

macro_rules! enable {
    ($($feature:ident),* $(,)?) => {$(
        fn $feature(&self) -> bool {
            true
        }
    )*};
}

impl Dialect for SkeinDialect {
    /// sqlparser keeps `E''`, `^`, `UNNEST` and more for the dialects that it knows by type.
    fn dialect(&self) -> TypeId {
        POSTGRES.dialect()
    }

    fn is_identifier_start(&self, character: char) -> bool {
        POSTGRES.is_identifier_start(character) && !character.is_whitespace()
    }

    fn is_identifier_part(&self, character: char) -> bool {
        POSTGRES.is_identifier_part(character) && !character.is_whitespace()
    }

    fn is_delimited_identifier_start(&self, character: char) -> bool {
        matches!(character, '"' | '`')
    }

    /// After these words a mistake is reported, not read again as a column or a call.
    fn is_reserved_for_identifier(&self, word: Keyword) -> bool {
        use Keyword::*;
        matches!(word, CASE | CAST | EXISTS | NOT | TRY_CAST)
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        POSTGRES.prec_value(precedence)
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        if rewrite::is_spread(&parser.peek_token_ref().token) {
            return Some(Ok(self.prec_unknown() + 1));
        }
        if is_null_test(&parser.peek_token_ref().token) {
            return Some(Ok(self.prec_value(Precedence::Is)));
        }
        POSTGRES.get_next_precedence(parser)
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Parsed> {
        self.fuel.set(self.fuel.get().saturating_sub(1));
        if self.gave_up() {
            return Some(Err(ParserError::RecursionLimitExceeded));
        }
        let next = parser.peek_token_ref();
        match &next.token {
            token if is_reserved(token) => Some(parser.expected_ref("an expression", next)),
            token if keyword(token) == Keyword::INTERVAL => Some(interval_or_column(parser)),
            Token::Minus => Some(negation(parser)),
            _ => None,
        }
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, precedence: u8) -> Option<Parsed> {
        use Keyword::{DISTINCT, FROM, IS, NOT};
        if rewrite::is_spread(&parser.peek_token_ref().token) {
            return Some(spread_operand(parser, left));
        }
        if is_null_test(&parser.peek_token_ref().token) {
            parser.advance_token();
            return Some(copy(left).map(|operand| Expr::IsNull(Box::new(operand))));
        }
        // sqlparser would take all of `b AND c` as the right side of `a IS DISTINCT FROM b AND c`.
        let comparison = if parser.parse_keywords(&[IS, DISTINCT, FROM]) {
            Expr::IsDistinctFrom
        } else if parser.parse_keywords(&[IS, NOT, DISTINCT, FROM]) {
            Expr::IsNotDistinctFrom
        } else {
            return None;
        };
        let right = parser.parse_subexpr(precedence);
        Some(right.and_then(|right| Ok(comparison(Box::new(copy(left)?), Box::new(right)))))
    }

    // As in PostgreSQL.
    enable! {
        allow_extract_custom,
        allow_extract_single_quotes,
        supports_array_typedef_with_brackets,
        supports_bitwise_shift_operators,
        supports_comma_separated_trim,
        supports_empty_projections,
        supports_filter_during_aggregation,
        supports_group_by_expr,
        supports_interval_options,
        supports_nested_comments,
        supports_notnull_operator,
        supports_numeric_literal_underscores,
        supports_string_escape_constant,
        supports_unicode_string_literal,
    }

    // Beyond it.
    enable! {
        supports_dictionary_syntax,
        supports_select_expr_star,
        supports_select_wildcard_exclude,
        supports_struct_literal,
        supports_table_versioning,
    }
}

/// PostgreSQL's `a ISNULL`, which sqlparser would take for `a` with an alias.
fn is_null_test(token: &Token) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("ISNULL"))
}

/// Left to itself, sqlparser recurses without a limit on `INTERVAL INTERVAL ...`.
fn interval_or_column(parser: &mut Parser) -> Parsed {
    let word = parser.parse_identifier()?;
    let next = &parser.peek_token_ref().token;
    if errors::is_string(next) || matches!(next, Token::Number(..) | Token::Placeholder(_) | Token::LParen) {
        parser.parse_interval()
    } else {
        Ok(Expr::Identifier(word))
    }
}

/// In PostgreSQL a sign binds more tightly than `^`, so that `-2 ^ 2` is 4.
fn negation(parser: &mut Parser) -> Parsed {
    parser.advance_token();
    let operand = parser.parse_subexpr(POSTGRES.prec_value(Precedence::AtTz))?;
    Ok(Expr::UnaryOp { op: UnaryOperator::Minus, expr: Box::new(operand) })
}

fn spread_operand(parser: &mut Parser, operand: &Expr) -> Parsed {
    let marker = parser.next_token();
    match operand {
        Expr::Nested(_) | Expr::CompoundFieldAccess { .. } | Expr::Function(_) => copy(operand),
        _ => parser.expected("the end of the expression", marker),
    }
}

/// Cloning recurses, and the depth of the statement has not been checked yet.
fn copy(expr: &Expr) -> Parsed {
    limits::check_depth(expr).map_err(|_| ParserError::RecursionLimitExceeded)?;
    Ok(expr.clone())
}
