//! Bounds on the length and the shape of a statement. The planner has others, on what it stands for.
//!
//! A syntax tree is cloned, compared, printed and dropped by recursion. Within these limits
//! all of that fits a stack of 8 MiB, in a debug build too. Beyond them [`parse`](crate::parse)
//! gives `LimitExceeded`.

use std::ops::ControlFlow;

use skein_error::{Error, Result};
use sqlparser::ast::{Expr, Query, SetExpr, TableFactor, Visit, Visitor};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::lexer::keyword;

/// The words, values and symbols of one statement, which is all that bounds an `IN` or `VALUES` list.
pub const MAX_TOKENS: usize = 1_000_000;

/// Levels of brackets, subqueries and operands within each other. A subquery counts for two.
pub const MAX_NESTING: usize = 64;

/// The height of the syntax tree, to which each term of an `OR` adds one, and each of a `UNION` two.
pub const MAX_DEPTH: usize = 512;

/// The highest `$n`, as in PostgreSQL.
pub const MAX_PARAMETERS: usize = 65_535;

/// Tokens in a row with no comma, counted through the brackets around them.
pub const MAX_CHAIN_TOKENS: usize = 20_000;

/// How many times sqlparser may have to read one subquery: see [`Group::readings`].
const MAX_READINGS: usize = 1024;

pub(crate) fn too_nested() -> Error {
    Error::limit_exceeded("statement is nested too deeply")
        .with_detail(format_args!("The limit is {MAX_NESTING} levels, and a subquery counts for two."))
        .with_hint("Move subqueries into a WITH clause.")
}

pub(crate) fn too_intricate() -> Error {
    Error::limit_exceeded("statement would take too long to parse").with_hint(
        "Look for a mistake in its most deeply nested part, or move subqueries into a WITH clause.",
    )
}

fn too_long(limit: usize, unit: &str) -> Error {
    Error::limit_exceeded("statement has too long a chain of operators")
        .with_detail(format_args!("The limit is {limit} {unit}."))
        .with_hint("Write a long OR as IN (...), and a long UNION ALL of constants as VALUES.")
}

fn too_large(limit: usize, unit: &str) -> Error {
    Error::limit_exceeded("statement is too long")
        .with_detail(format_args!("The limit is {limit} {unit}."))
        .with_hint("Send long values as parameters, and long lists by ingest or COPY into a table.")
}

/// The coarse check, before parsing. sqlparser limits neither its recursion on types nor the chains
/// that it builds in loops, and on an error it drops whatever it has built.
pub(crate) fn check_tokens(tokens: &[TokenWithSpan]) -> Result<()> {
    let mut walk = Walk::default();
    let mut previous = &Token::EOF;
    for TokenWithSpan { token, .. } in tokens {
        walk.step(previous, token)?;
        previous = token;
    }
    if tokens.len() > MAX_TOKENS { Err(too_large(MAX_TOKENS, "words, values and symbols")) } else { Ok(()) }
}

#[derive(Default)]
struct Walk {
    current: Group,
    enclosing: Vec<Group>,
    /// The nesting of the group that closed last.
    last_nesting: usize,
}

/// The statement, or what a pair of brackets holds.
#[derive(Default)]
struct Group {
    /// Opened by the `<` of `ARRAY<` or `STRUCT<`.
    is_type: bool,
    /// Levels of brackets within it.
    nesting: usize,
    /// Its own tokens since the last comma, and the longest chain of a group among them.
    item_tokens: usize,
    item_inner_chain: usize,
    longest_item: usize,
    /// These chain across commas.
    set_operators: usize,
    /// Its place in a run of parentheses where a table may stand, from 1; or else 0.
    place_in_run: usize,
    /// sqlparser tries each parenthesis of such a run as a subquery and then as a join, so the
    /// lengths of nested runs multiply. This is their product, outside the group's own run.
    readings: usize,
}

impl Group {
    fn chain(&self) -> usize {
        self.set_operators + self.longest_item.max(self.item_tokens + self.item_inner_chain)
    }

    fn total_readings(&self) -> usize {
        self.readings.max(1) * self.place_in_run.max(1)
    }
}

impl Walk {
    fn step(&mut self, previous: &Token, token: &Token) -> Result<()> {
        use Keyword::{ARRAY, EXCEPT, FROM, INTERSECT, JOIN, MINUS, STRUCT, UNION};
        let group = &mut self.current;
        group.item_tokens += 1;
        let inner = Group { readings: group.total_readings(), ..Group::default() };
        match token {
            Token::Comma => {
                group.longest_item = group.longest_item.max(group.item_tokens + group.item_inner_chain);
                (group.item_tokens, group.item_inner_chain) = (0, 0);
            }
            Token::LParen if *previous == Token::LParen && group.place_in_run > 0 => {
                let (place_in_run, readings) = (group.place_in_run + 1, group.readings);
                self.open(Group { place_in_run, readings, ..inner });
            }
            Token::LParen if *previous == Token::Comma || matches!(keyword(previous), FROM | JOIN) => {
                self.open(Group { place_in_run: 1, ..inner });
            }
            // `INT[][]` nests as `ARRAY<ARRAY<INT>>` does.
            Token::LBracket if matches!(previous, Token::RBracket | Token::Gt | Token::ShiftRight) => {
                self.open(Group { nesting: self.last_nesting, ..inner });
            }
            Token::LParen | Token::LBracket | Token::LBrace => self.open(inner),
            Token::Lt if matches!(keyword(previous), ARRAY | STRUCT) => {
                self.open(Group { is_type: true, ..inner })
            }
            Token::Gt => self.close_types(1),
            Token::ShiftRight => self.close_types(2),
            Token::RParen | Token::RBracket | Token::RBrace => {
                self.close_types(MAX_NESTING);
                self.close();
            }
            Token::EOF => (0..self.enclosing.len()).for_each(|_| self.close()),
            _ if matches!(keyword(token), UNION | EXCEPT | INTERSECT | MINUS) => group.set_operators += 1,
            _ => {}
        }
        if self.enclosing.len() + self.current.nesting > MAX_NESTING {
            Err(too_nested())
        } else if self.current.chain() > MAX_CHAIN_TOKENS {
            Err(too_long(MAX_CHAIN_TOKENS, "words and symbols in a row"))
        } else if self.current.total_readings() > MAX_READINGS {
            Err(too_intricate())
        } else {
            Ok(())
        }
    }

    fn open(&mut self, group: Group) {
        self.enclosing.push(std::mem::replace(&mut self.current, group));
    }

    fn close(&mut self) {
        let Some(outer) = self.enclosing.pop() else { return };
        let inner = std::mem::replace(&mut self.current, outer);
        self.last_nesting = inner.nesting + 1;
        self.current.nesting = self.current.nesting.max(self.last_nesting);
        self.current.item_inner_chain = self.current.item_inner_chain.max(inner.chain());
    }

    fn close_types(&mut self, most: usize) {
        for _ in 0..most {
            if !self.current.is_type {
                break;
            }
            self.close();
        }
    }
}

/// The exact check, on the tree. Visiting is the one recursion for which sqlparser grows the stack.
pub(crate) fn check_depth(tree: &impl Visit) -> Result<()> {
    match tree.visit(&mut Depth::default()) {
        ControlFlow::Break(()) => Err(too_long(MAX_DEPTH, "terms, and a query in a UNION counts for two")),
        ControlFlow::Continue(()) => Ok(()),
    }
}

/// The depth at each node from the root to the one being visited.
#[derive(Default)]
struct Depth(Vec<usize>);

impl Depth {
    fn descend(&mut self, levels: usize) -> ControlFlow<()> {
        let depth = self.0.last().unwrap_or(&0) + levels;
        self.0.push(depth);
        if depth > MAX_DEPTH { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn ascend(&mut self) -> ControlFlow<()> {
        self.0.pop();
        ControlFlow::Continue(())
    }
}

impl Visitor for Depth {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        // A level of a query takes much more stack to clone than a level of an expression.
        self.descend(2 * set_operands(&query.body).map(|(_, depth)| depth).max().unwrap_or(1))
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.ascend()
    }

    fn pre_visit_table_factor(&mut self, _: &TableFactor) -> ControlFlow<()> {
        self.descend(1)
    }

    fn post_visit_table_factor(&mut self, _: &TableFactor) -> ControlFlow<()> {
        self.ascend()
    }

    fn pre_visit_expr(&mut self, _: &Expr) -> ControlFlow<()> {
        self.descend(1)
    }

    fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<()> {
        self.ascend()
    }
}

/// The operands of a tree of set operations, each with its depth from 1, found without recursion.
pub(crate) fn set_operands(body: &SetExpr) -> impl Iterator<Item = (&SetExpr, usize)> {
    let mut pending = vec![(body, 1)];
    std::iter::from_fn(move || {
        loop {
            match pending.pop()? {
                (SetExpr::SetOperation { left, right, .. }, depth) => {
                    pending.extend([(&**right, depth + 1), (&**left, depth + 1)]);
                }
                operand => return Some(operand),
            }
        }
    })
}
