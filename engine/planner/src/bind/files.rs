//! Reading `FROM 'path'` and calls such as `FROM read_csv('path', ...)`.

use arrow::datatypes::{Field, Fields};
use skein_api::{Error, Result};
use skein_dialect::ast::{self, Expr, FunctionArg, FunctionArgExpr, Value};
use skein_dialect::{Name, parse_type};

use super::version::{At, SELECTORS};
use crate::{FileRequest, TableKind, column_type};

pub(super) const FUNCTIONS: [(&str, &str); 6] = [
    ("read_csv", "csv"),
    ("read_json", "json"),
    ("read_orc", "orc"),
    ("read_parquet", "parquet"),
    ("delta_scan", "delta"),
    ("iceberg_scan", "iceberg"),
];

/// `None` for any other table or function.
pub(super) fn file_request(
    name: &ast::ObjectName,
    arguments: Option<&ast::TableFunctionArgs>,
) -> Result<Option<(FileRequest, Option<At>)>> {
    let [ast::ObjectNamePart::Identifier(word)] = name.0.as_slice() else { return Ok(None) };
    let Some(arguments) = arguments else {
        let is_path = word.quote_style == Some('\'');
        return Ok(
            is_path.then(|| (FileRequest { location: word.value.clone(), ..FileRequest::default() }, None))
        );
    };
    let Some((function, format)) =
        FUNCTIONS.into_iter().find(|(function, _)| *function == Name::from(word).text)
    else {
        return Ok(None);
    };
    let misuse = || {
        Error::invalid(format!("{function} takes a path in single quotes, then named constants"))
            .with_hint(format!("Write {function}('path', option => value, ...)."))
    };
    let Some((FunctionArg::Unnamed(FunctionArgExpr::Expr(path)), options)) = arguments.args.split_first()
    else {
        return Err(misuse());
    };
    let mut request = FileRequest {
        location: constant(path).ok_or_else(misuse)?,
        options: vec![("format".to_owned(), format.to_owned())],
        ..FileRequest::default()
    };
    let mut version = None;
    for option in options {
        match named(option).ok_or_else(misuse)? {
            (selector, value) if SELECTORS.contains(&selector.as_str()) => {
                if version.replace(At { selector, value: Box::new(value.clone()) }).is_some() {
                    return Err(Error::invalid(format!(
                        "{function} takes only one of {}",
                        SELECTORS.join(", ")
                    )));
                }
            }
            (key, value) if key == "columns" && request.columns.is_empty() => {
                request.columns = columns(value)?
            }
            (key, value) if key == "types" && request.types.is_empty() => request.types = columns(value)?,
            (key, value) => request.options.push((key, constant(value).ok_or_else(misuse)?)),
        }
    }
    if !request.columns.is_empty() && !request.types.is_empty() {
        return Err(Error::invalid("options \"columns\" and \"types\" cannot both be given"));
    }
    Ok(Some((request, version)))
}

pub(super) fn is_lake_table(request: &FileRequest) -> bool {
    request
        .options
        .iter()
        .any(|(key, format)| key == "format" && matches!(format.as_str(), "delta" | "iceberg"))
}

/// `name => value`, or `name = value`
fn named(argument: &FunctionArg) -> Option<(String, &Expr)> {
    let (name, value) = match argument {
        FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } => {
            return Some((name.value.to_lowercase(), value));
        }
        FunctionArg::ExprNamed { name, arg: FunctionArgExpr::Expr(value), .. } => (name, value),
        FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::BinaryOp {
            left,
            op: ast::BinaryOperator::Eq,
            right,
        })) => (&**left, &**right),
        _ => return None,
    };
    Some((key(name)?, value))
}

pub(super) fn key(name: &Expr) -> Option<String> {
    match name {
        Expr::Identifier(name) => Some(name.value.to_lowercase()),
        Expr::Value(word) if word.value == Value::Null => Some("null".to_owned()),
        other => constant(other).map(|name| name.to_lowercase()),
    }
}

pub(super) fn constant(value: &Expr) -> Option<String> {
    let Expr::Value(value) = value else { return None };
    match &value.value {
        Value::Boolean(flag) => Some(flag.to_string()),
        Value::Number(digits, _) => Some(digits.clone()),
        other => other.clone().into_string(),
    }
}

/// `{'name': 'TYPE', ...}`
fn columns(value: &Expr) -> Result<Fields> {
    let misuse = || Error::invalid("columns are written {'name': 'TYPE', ...}, with each name once");
    let Expr::Dictionary(entries) = value else { return Err(misuse()) };
    let mut fields: Vec<Field> = Vec::new();
    for ast::DictionaryField { key, value } in entries {
        let name = Name::from(key).text;
        let text = constant(value)
            .filter(|_| fields.iter().all(|field| *field.name() != name))
            .ok_or_else(misuse)?;
        let data_type = parse_type(&text).and_then(|sql| column_type(&sql, TableKind::Native));
        let data_type =
            data_type.map_err(|error| error.context(format!("invalid type for column {name:?}")))?;
        fields.push(Field::new(name, data_type, true));
    }
    Ok(fields.into())
}

/// What files are called in a query that gives them no alias: `orders` for `data/orders.csv.gz`.
pub(super) fn file_stem(location: &str) -> &str {
    let name = location.rsplit('/').find(|name| !name.is_empty() && !name.contains('*')).unwrap_or("files");
    name.split('.').find(|stem| !stem.is_empty()).unwrap_or("files")
}
