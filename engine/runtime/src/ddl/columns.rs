//! From the columns that a statement declares to those of a table.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::ScalarValue;
use skein_api::{Declaration, Error, Result, from_datafusion};
use skein_dialect::{Column, Name, ast};
use skein_planner::{CompositeTypes, Environment, TableKind, column_type};

use crate::environment::StatementEnvironment;
use crate::native::{Form, NewColumn, Shape, refuse_reserved_column};

pub(super) fn native_column(
    environment: &StatementEnvironment,
    types: &CompositeTypes,
    column: &Column,
) -> Result<NewColumn> {
    let (field, sql) = typed(types, column, TableKind::Native)?;
    let form = Form::of(&sql);
    let evaluate = |text: &String| {
        let value = environment.engine().planner.evaluate_default(environment, text, &field)?;
        let (Some(form), Some(value)) = (&form, &value) else { return Ok(value) };
        let checked = form.apply(&value.to_array().map_err(from_datafusion)?, field.name())?;
        ScalarValue::try_from_array(&checked, 0).map(Some).map_err(from_datafusion)
    };
    let initial = column.default.as_ref().map_or(Ok(Some(ScalarValue::Null)), evaluate);
    let initial = initial
        .map_err(|error: Error| error.context(format!("invalid default for column {:?}", field.name())))?;
    let declaration =
        Declaration { sql_type: form.map(|_| sql.to_string()), default: column.default.clone() };
    Ok(NewColumn { field, declaration, initial })
}

/// For a table whose rows another program writes. `None` if there are none.
pub(super) async fn foreign_columns(
    environment: &StatementEnvironment,
    columns: &[Column],
    kind: TableKind,
) -> Result<Option<SchemaRef>> {
    let types = environment.composite_types().await?;
    let field = |column| Ok(without_default(&types, column, kind)?.0);
    let fields = columns.iter().map(field).collect::<Result<Vec<_>>>()?;
    Ok((!fields.is_empty()).then(|| Arc::new(Schema::new(fields))))
}

/// For a table whose rows are decoded from messages. `None` if there are none.
pub(super) async fn message_columns(
    environment: &StatementEnvironment,
    columns: &[Column],
) -> Result<Option<Shape>> {
    let types = environment.composite_types().await?;
    let declare = |column: &Column| {
        if !column.nullable {
            return Err(Error::unsupported(format!("column {:?} cannot be NOT NULL", column.name.text))
                .with_hint(
                    "Nothing holds a producer to that. Declare it on the table that the rows are copied to.",
                ));
        }
        let (field, sql) = without_default(&types, column, TableKind::Native)?;
        let sql_type = match Form::of(&sql) {
            Some(Form::Json) => Some("JSON".to_owned()),
            Some(Form::Uuid) => Some("UUID".to_owned()),
            _ => None,
        };
        Ok((field, sql_type))
    };
    let (fields, sql_types): (Vec<_>, _) = columns.iter().map(declare).collect::<Result<_>>()?;
    (!fields.is_empty()).then(|| Shape::of_query(&Schema::new(fields), sql_types)).transpose()
}

fn without_default(
    types: &CompositeTypes,
    column: &Column,
    kind: TableKind,
) -> Result<(Field, ast::DataType)> {
    match column.default {
        Some(_) => Err(Error::unsupported(format!("column {:?} cannot have a default", column.name.text))
            .with_detail("Only a native table has defaults.")),
        None => typed(types, column, kind),
    }
}

/// Also returns the type with no composite's name left in it.
fn typed(types: &CompositeTypes, column: &Column, kind: TableKind) -> Result<(Field, ast::DataType)> {
    refuse_reserved_column(&column.name.text)?;
    let mut sql = column.data_type.clone();
    let data_type = types.expand(&mut sql).and_then(|()| column_type(&sql, kind));
    let data_type = data_type.map_err(|error| {
        error
            .context(format!("cannot create column {:?}", refused_path(column.name.text.clone(), &sql, kind)))
    })?;
    Ok((Field::new(&column.name.text, data_type, column.nullable), sql))
}

/// Follows a type that was refused down to the field that is the cause.
fn refused_path(path: String, sql: &ast::DataType, kind: TableKind) -> String {
    use ast::ArrayElemTypeDef::{AngleBracket, Parenthesis, SquareBracket};
    match sql {
        ast::DataType::Array(SquareBracket(element, _) | AngleBracket(element) | Parenthesis(element)) => {
            refused_path(path, element, kind)
        }
        ast::DataType::Struct(members, _) => {
            let refused = members.iter().find(|member| column_type(&member.field_type, kind).is_err());
            match refused
                .and_then(|member| Some((Name::from(member.field_name.as_ref()?), &member.field_type)))
            {
                Some((name, inner)) => refused_path(format!("{path}.{}", name.text), inner, kind),
                None => path,
            }
        }
        _ => path,
    }
}
