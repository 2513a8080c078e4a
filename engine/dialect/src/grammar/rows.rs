//! `INSERT`, `UPDATE`, `DELETE` and `TRUNCATE`.

use skein_error::{Error, Result};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::columns::{column_names, refuse_repeats};
use super::query::{expression, query, reviewed};
use crate::cursor::Fragment::{Symbol, Word};
use crate::cursor::{Cursor, Fragment};
use crate::lexer::keyword;
use crate::{Edit, Name, Statement, TableName, errors};

/// Whether a `WITH` is next, and its last query is followed by `INSERT`, `UPDATE` or `DELETE`.
pub(super) fn at_write_with_ctes(cursor: &Cursor<'_>) -> bool {
    let mut depth = 0_usize;
    let tokens = cursor.rest().map(|token| &token.token);
    let mut after_groups = tokens.zip(cursor.rest().skip(1)).filter_map(|(token, next)| {
        match token {
            Token::LParen => depth += 1,
            Token::RParen => depth = depth.saturating_sub(1),
            _ => {}
        }
        (depth == 0 && *token == Token::RParen).then_some(&next.token)
    });
    cursor.at("WITH")
        && after_groups
            .find(|next| **next != Token::Comma && keyword(next) != Keyword::AS)
            .is_some_and(|next| matches!(keyword(next), Keyword::INSERT | Keyword::UPDATE | Keyword::DELETE))
}

/// The CTEs become those of the statement's query.
pub(super) fn write_with_ctes(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let ((), ctes) = cursor.fragment(|cursor| {
        cursor.expect("WITH")?;
        cursor.eat("RECURSIVE");
        cursor.series(|cursor| reviewed(cursor, Parser::parse_cte)).map(drop)
    })?;
    let with = cursor.rearranged([ctes, Word("SELECT"), Word("NULL")]).read_whole(query)?.with;
    let mut statement = super::statement(cursor)?;
    let (query, edited) = match &mut statement {
        Statement::Insert { source, .. } => (source, None),
        Statement::Update(edit) | Statement::Delete(edit) => (&mut edit.query, Some(&edit.table)),
        _ => return Err(cursor.expected("INSERT, UPDATE or DELETE")),
    };
    let mut names = with.iter().flat_map(|with| &with.cte_tables).map(|cte| Name::from(&cte.alias.name).text);
    if let Some(name) = names.find(|name| edited.is_some_and(|table| table.to_string() == *name)) {
        return Err(Error::invalid(format!("WITH query {name:?} has the name of the table that is changed"))
            .with_hint("Give it another."));
    }
    if query.with.is_some() {
        return Err(
            errors::unsupported("WITH both before and after INSERT").with_hint("Make the two lists one.")
        );
    }
    query.with = with;
    Ok(statement)
}

pub(super) fn insert(cursor: &mut Cursor<'_>) -> Result<Statement> {
    cursor.refuse("INSERT ", &["IGNORE", "OR IGNORE", "OR REPLACE", "OVERWRITE"])?;
    cursor.expect("INTO")?;
    let table = cursor.table_name("a table name")?;
    let columns = if at_column_list(cursor) { column_names(cursor)? } else { Vec::new() };
    cursor.refuse("INSERT with ", &["AS", "BY NAME", "OVERRIDING", "PARTITION"])?;
    let source = if columns.is_empty() && cursor.eat("DEFAULT VALUES") {
        let row = [Word("VALUES"), Symbol(Token::LParen), Word("DEFAULT"), Symbol(Token::RParen)];
        cursor.rearranged(row).read_whole(query)?
    } else {
        query(cursor)?
    };
    cursor.refuse("INSERT with ", &["ON CONFLICT", "ON DUPLICATE KEY", "RETURNING"])?;
    Ok(Statement::Insert { table, columns, source })
}

/// As against a query in parentheses.
fn at_column_list(cursor: &Cursor<'_>) -> bool {
    let starts_query = match keyword(cursor.peek(1)) {
        Keyword::SELECT | Keyword::WITH => true,
        Keyword::VALUES => *cursor.peek(2) == Token::LParen,
        _ => *cursor.peek(1) == Token::LParen,
    };
    *cursor.peek(0) == Token::LParen && !starts_query
}

pub(super) fn update(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let target = cursor.fragment(|cursor| target(cursor, "SET"))?;
    cursor.expect("SET")?;
    let assignments = cursor.series(assignment)?.into_iter().flatten().collect();
    edit(cursor, "UPDATE", target, assignments, "FROM").map(Statement::Update)
}

pub(super) fn delete(cursor: &mut Cursor<'_>) -> Result<Statement> {
    cursor.expect("FROM")?;
    let target = cursor.fragment(|cursor| target(cursor, "USING"))?;
    edit(cursor, "DELETE", target, Vec::new(), "USING").map(Statement::Delete)
}

pub(super) fn truncate(cursor: &mut Cursor<'_>) -> Result<Statement> {
    cursor.eat_kind("TABLE");
    let table = cursor.table_name("a table name")?;
    if *cursor.peek(0) == Token::Comma {
        return Err(errors::unsupported("TRUNCATE of several tables at once"));
    }
    cursor.refuse("TRUNCATE with ", &["CASCADE", "CONTINUE IDENTITY", "PARTITION", "RESTART IDENTITY"])?;
    Ok(Statement::Truncate { table })
}

/// `table [[AS] alias]`, which the word `next` may follow.
fn target(cursor: &mut Cursor<'_>, next: &str) -> Result<TableName> {
    let table = cursor.table_name("a table name")?;
    let ends = [next, "LIMIT", "ORDER", "RETURNING", "WHERE"].iter().any(|word| cursor.at(word));
    if cursor.eat("AS") || !ends && matches!(cursor.peek(0), Token::Word(_)) {
        cursor.name("an alias")?;
    }
    Ok(table)
}

/// `column = value`, or `(column, ...) = (value, ...)`
fn assignment(cursor: &mut Cursor<'_>) -> Result<Vec<(Name, Fragment)>> {
    let value = |cursor: &mut Cursor<'_>| cursor.fragment(expression).map(|(_, value)| value);
    if *cursor.peek(0) != Token::LParen {
        let column = cursor.name("a column name")?;
        if matches!(cursor.peek(0), Token::Period | Token::LBracket) {
            return Err(errors::unsupported("SET of a field, an element or a qualified name")
                .with_hint("Name the column alone, and give its whole value."));
        }
        cursor.expect_symbol(&Token::Eq)?;
        return Ok(vec![(column, value(cursor)?)]);
    }
    let columns = column_names(cursor)?;
    cursor.expect_symbol(&Token::Eq)?;
    cursor.eat("ROW");
    if keyword(cursor.peek(1)) == Keyword::SELECT {
        return Err(errors::unsupported("SET of several columns from one subquery")
            .with_hint("Join the subquery with UPDATE ... FROM."));
    }
    let values = cursor.list(value)?;
    if values.len() != columns.len() {
        return Err(Error::invalid(format!(
            "SET has {} value(s) for {} column(s)",
            values.len(),
            columns.len()
        )));
    }
    Ok(columns.into_iter().zip(values).collect())
}

/// Reads the other tables, which follow the word `join`, and the condition.
fn edit(
    cursor: &mut Cursor<'_>,
    verb: &str,
    (table, target): (TableName, Fragment),
    assignments: Vec<(Name, Fragment)>,
    join: &str,
) -> Result<Edit> {
    let (mut columns, mut pieces) = (Vec::new(), vec![Word("SELECT")]);
    for (column, value) in assignments {
        pieces.extend((!columns.is_empty()).then_some(Symbol(Token::Comma)));
        pieces.push(value);
        columns.push(column);
    }
    refuse_repeats(columns.iter())?;
    pieces.extend([Word("FROM"), target]);
    if cursor.eat(join) {
        let table = |cursor: &mut Cursor<'_>| reviewed(cursor, Parser::parse_table_and_joins);
        pieces.extend([Symbol(Token::Comma), cursor.fragment(|cursor| cursor.series(table))?.1]);
    }
    if cursor.eat("WHERE") {
        pieces.extend([Word("WHERE"), cursor.fragment(expression)?.1]);
    }
    cursor.refuse(&format!("{verb} with "), &["LIMIT", "ORDER BY", "RETURNING"])?;
    Ok(Edit { table, columns, query: cursor.rearranged(pieces).read_whole(query)? })
}
