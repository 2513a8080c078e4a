//! `CREATE EXTERNAL TABLE`.

use skein_error::{Error, Result};
use sqlparser::tokenizer::Token;

use super::columns::column_definitions;
use super::options::{credential, key_name, refuse_repeated_keys, value, with_options};
use super::when_taken;
use crate::cursor::Cursor;
use crate::{CreateExternalTable, ExternalSource, Statement, WhenTaken, WithOption};

/// The clauses after the columns come in any order.
pub(super) fn create(cursor: &mut Cursor<'_>, so_far: WhenTaken) -> Result<Statement> {
    let (when_taken, table) = (when_taken(cursor, so_far)?, cursor.table_name("a table name")?);
    let columns = column_definitions(cursor)?;
    if let Some(engine) = engine(cursor)? {
        let (source, options) = (ExternalSource::Engine(engine), with_options(cursor)?);
        return Ok(Statement::CreateExternalTable(CreateExternalTable {
            table,
            when_taken,
            columns,
            source,
            options,
        }));
    }
    let (mut format, mut location, mut options) = (None, None, Vec::new());
    loop {
        if format.is_none() && cursor.eat("STORED AS") {
            format = Some(cursor.name("a format")?.text.to_ascii_uppercase());
        } else if location.is_none() && cursor.eat("LOCATION") {
            cursor.conceal_rest();
            location = Some(credential(cursor)?);
        } else if cursor.eat("OPTIONS") {
            cursor.conceal_rest();
            options.extend(cursor.list(pair)?);
        } else if cursor.eat("WITH HEADER ROW") {
            options.push(WithOption { key: "header".to_owned(), value: "true".into() });
        } else {
            break;
        }
    }
    cursor.refuse("CREATE EXTERNAL TABLE ... ", &["WITH ORDER"])?;
    cursor.refuse("CREATE EXTERNAL TABLE ... ", &["PARTITION BY", "PARTITIONED BY"]).map_err(|refusal| {
        refusal.with_hint(
            "Folders named key=value become columns by themselves. To type one, list it with the others.",
        )
    })?;
    refuse_repeated_keys(options.iter().map(|option| &option.key))?;
    let (Some(format), Some(location)) = (format, location) else {
        return Err(match cursor.peek(0) {
            Token::EOF => Error::syntax("an external table needs STORED AS and LOCATION, or ENGINE"),
            _ => cursor.expected("STORED AS, OPTIONS or LOCATION"),
        });
    };
    Ok(Statement::CreateExternalTable(CreateExternalTable {
        table,
        when_taken,
        columns,
        source: ExternalSource::Files { format, location },
        options,
    }))
}

/// `ENGINE [=] name`
pub(super) fn engine(cursor: &mut Cursor<'_>) -> Result<Option<String>> {
    if !cursor.eat("ENGINE") {
        return Ok(None);
    }
    cursor.eat_symbol(&Token::Eq);
    Ok(Some(cursor.name("the name of an engine")?.text.to_ascii_uppercase()))
}

/// `'key' 'value'`
fn pair(cursor: &mut Cursor<'_>) -> Result<WithOption> {
    let key = key_name(cursor)?.to_lowercase();
    cursor.eat_symbol(&Token::Eq);
    Ok(WithOption { key, value: value(cursor)? })
}
