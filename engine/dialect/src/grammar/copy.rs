//! `COPY`, and `SELECT ... INTO 'path'`.

use secrecy::ExposeSecret;
use skein_error::{Error, Result};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;

use super::columns::column_names;
use super::options::{credential, literal, refuse_repeated_keys, value};
use super::query::query;
use crate::cursor::Cursor;
use crate::cursor::Fragment::{Symbol, Word, Written};
use crate::lexer::keyword;
use crate::{CopyFrom, CopyOptions, CopyTo, Statement, StorageType, WithOption, errors};

/// A clause that holds credentials. Each key has the option of a storage that it stands for.
struct Login {
    word: &'static str,
    storage_type: StorageType,
    required: &'static [&'static str],
    keys: &'static [(&'static str, &'static str)],
}

const AWS: Login = Login {
    word: "AWS_CRED",
    storage_type: StorageType::S3,
    required: &["AWS_REGION", "AWS_KEY_ID", "AWS_PRIVATE_KEY"],
    keys: &[
        ("AWS_REGION", "region"),
        ("AWS_KEY_ID", "access_key_id"),
        ("AWS_PRIVATE_KEY", "secret_access_key"),
        ("AWS_SESSION_TOKEN", "session_token"),
        ("ENDPOINT", "endpoint"),
        ("PATH_STYLE", "path_style"),
    ],
};

/// It has three ways to log in, which the storage checks.
const AZURE: Login = Login {
    word: "AZURE_CRED",
    storage_type: StorageType::Abs,
    required: &[],
    keys: &[
        ("TENANT_ID", "tenant_id"),
        ("CLIENT_ID", "client_id"),
        ("CLIENT_SECRET", "client_secret"),
        ("ACCOUNT_NAME", "account_name"),
        ("ACCOUNT_KEY", "account_key"),
        ("SAS_TOKEN", "sas_token"),
        ("ENDPOINT", "endpoint"),
    ],
};

pub(super) fn copy(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let query = if cursor.eat_symbol(&Token::LParen) {
        let query = query(cursor)?;
        cursor.expect_symbol(&Token::RParen)?;
        query
    } else {
        let (table, name) = cursor.fragment(|cursor| cursor.table_name("a table name"))?;
        let start = cursor.index();
        let columns = if *cursor.peek(0) == Token::LParen { column_names(cursor)? } else { Vec::new() };
        if cursor.eat("FROM") {
            let path = path(cursor, "STDIN")?;
            let options = options(cursor)?;
            cursor.refuse("COPY with ", &["WHERE"])?;
            return Ok(Statement::CopyFrom(CopyFrom { table, columns, path, options }));
        }
        let list =
            if columns.is_empty() { Symbol(Token::Mul) } else { Written(start + 1..cursor.index() - 1) };
        cursor.rearranged([Word("SELECT"), list, Word("FROM"), name]).read_whole(query)?
    };
    cursor.expect("TO")?;
    let path = path(cursor, "STDOUT")?;
    Ok(Statement::CopyTo(CopyTo { query, path, options: options(cursor)? }))
}

/// Reads nothing unless the query has `INTO 'path'`, outside any parentheses.
pub(super) fn select_into(cursor: &mut Cursor<'_>) -> Result<Option<Statement>> {
    let mut depth = 0;
    let is_into_file = |(index, token): &(usize, &Token)| {
        depth += i32::from(**token == Token::LParen) - i32::from(**token == Token::RParen);
        depth == 0 && keyword(token) == Keyword::INTO && errors::is_string(cursor.peek(index + 1))
    };
    let tokens = cursor.tokens(0..usize::MAX).map(|token| &token.token);
    let Some((into, _)) = tokens.take_while(|token| **token != Token::EOF).enumerate().find(is_into_file)
    else {
        return Ok(None);
    };
    (0..=into).for_each(|_| cursor.advance());
    let path = Some(literal(cursor)?);
    let options = options(cursor)?;
    let rest = cursor.take_rest();
    let query = cursor.rearranged([Written(0..into), rest]).read_whole(query)?;
    Ok(Some(Statement::CopyTo(CopyTo { query, path, options })))
}

/// `None` for the word `stream`.
fn path(cursor: &mut Cursor<'_>, stream: &str) -> Result<Option<String>> {
    cursor.refuse("COPY with ", &["PROGRAM"])?;
    match cursor.peek(0) {
        token if errors::is_string(token) => literal(cursor).map(Some),
        _ if cursor.eat(stream) => Ok(None),
        _ => Err(cursor.expected(&format!("a path in single quotes, or {stream}"))),
    }
}

fn options(cursor: &mut Cursor<'_>) -> Result<CopyOptions> {
    let mut options = CopyOptions::default();
    cursor.conceal_rest();
    let has_with = cursor.eat("WITH");
    if *cursor.peek(0) == Token::LParen {
        cursor.list(|cursor| option(cursor, &mut options))?;
    } else {
        while let Some(pair) = old_option(cursor)? {
            options.pairs.push(pair);
        }
        if has_with && options.pairs.is_empty() {
            return Err(cursor.expected("options in parentheses"));
        }
    }
    refuse_repeated_keys(options.pairs.iter().map(|pair| &pair.key)).map(|()| options)
}

fn option(cursor: &mut Cursor<'_>, options: &mut CopyOptions) -> Result<()> {
    let credentials = if let Some(login) = [AWS, AZURE].iter().find(|login| cursor.eat(login.word)) {
        (login.storage_type, login.read(cursor)?)
    } else if cursor.eat("GCS_CRED") {
        (StorageType::Gcs, vec![service_account_key(cursor)?])
    } else {
        return plain_option(cursor, options);
    };
    match options.credentials.replace(credentials) {
        Some(_) => Err(Error::invalid("COPY takes only one of AWS_CRED, GCS_CRED and AZURE_CRED")),
        None => Ok(()),
    }
}

/// `KEY [[=] value]`
fn plain_option(cursor: &mut Cursor<'_>, options: &mut CopyOptions) -> Result<()> {
    let key = cursor.peek_word(0).map(str::to_ascii_lowercase).ok_or_else(|| cursor.expected("an option"))?;
    cursor.advance();
    cursor.eat_symbol(&Token::Eq);
    match (key.as_str(), cursor.peek(0)) {
        ("partition_by", _) if !options.partition_by.is_empty() => {
            return refuse_repeated_keys([&key, &key].into_iter());
        }
        ("partition_by", Token::LParen) => options.partition_by = column_names(cursor)?,
        ("partition_by", _) => options.partition_by.push(cursor.name("a column name")?),
        ("storage", Token::Word(_)) => {
            let parts: Vec<_> =
                cursor.dotted_name("a storage name")?.into_iter().map(|part| part.text).collect();
            options.pairs.push(pair(&key, &parts.join(".")));
        }
        (_, Token::Comma | Token::RParen) => options.pairs.push(pair(&key, "true")),
        _ => options.pairs.push(WithOption { key, value: value(cursor)? }),
    }
    Ok(())
}

/// PostgreSQL's older form: `CSV HEADER DELIMITER AS ';'`.
fn old_option(cursor: &mut Cursor<'_>) -> Result<Option<WithOption>> {
    if let Some(key) = ["delimiter", "escape", "null", "quote"].into_iter().find(|key| cursor.eat(key)) {
        cursor.eat("AS");
        return Ok(Some(pair(key, &literal(cursor)?)));
    }
    let flags = [("CSV", "format", "csv"), ("HEADER", "header", "true")];
    Ok(flags.into_iter().find(|(word, ..)| cursor.eat(word)).map(|(_, key, value)| pair(key, value)))
}

fn pair(key: &str, value: &str) -> WithOption {
    WithOption { key: key.to_owned(), value: value.into() }
}

fn service_account_key(cursor: &mut Cursor<'_>) -> Result<WithOption> {
    cursor.expect_symbol(&Token::LParen)?;
    let value = credential(cursor)?;
    cursor.expect_symbol(&Token::RParen)?;
    if !value.expose_secret().trim_start().starts_with('{') {
        return Err(Error::invalid("GCS_CRED takes the text of a key file, not its path"));
    }
    Ok(WithOption { key: "service_account_key".to_owned(), value })
}

impl Login {
    fn read(&self, cursor: &mut Cursor<'_>) -> Result<Vec<WithOption>> {
        let mut missing = self.required.to_vec();
        let options = cursor.list(|cursor| {
            let Some((word, key)) = self.keys.iter().find(|(word, _)| cursor.eat(word)) else {
                let words: Vec<_> = self.keys.iter().map(|(word, _)| *word).collect();
                return Err(cursor.expected(&format!("one of {}", words.join(", "))));
            };
            missing.retain(|required| required != word);
            Ok(WithOption { key: (*key).to_owned(), value: value(cursor)? })
        })?;
        match missing.first() {
            Some(word) => Err(Error::invalid(format!("{} needs {word}", self.word))),
            None => Ok(options),
        }
    }
}
