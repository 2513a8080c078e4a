//! Composite types. Each is a name for a `STRUCT`, and is spelt out wherever it is used.

use skein_api::{Error, Result};
use skein_dialect::ast::{self, ArrayElemTypeDef};
use skein_dialect::{Name, QualifiedName, parse_type};

use crate::pick;

pub struct NamedType {
    pub schema: String,
    pub name: String,
    /// SQL that names no other type.
    pub definition: String,
}

#[derive(Default)]
pub struct CompositeTypes {
    pub types: Vec<NamedType>,
    pub search_path: Vec<String>,
}

impl CompositeTypes {
    pub fn find(&self, QualifiedName { schema, name }: &QualifiedName) -> Result<Option<&NamedType>> {
        let mut homes: Vec<_> = self.types.iter().map(|named| &named.schema).collect();
        homes.dedup();
        let schemas = match schema {
            Some(schema) => pick("schema", schema, homes, |home| home)?.into_iter().collect(),
            None => Vec::from_iter(&self.search_path),
        };
        let find_in = |schema: &String| {
            pick("type", name, self.types.iter().filter(|named| named.schema == *schema), |named| &named.name)
        };
        schemas.into_iter().find_map(|schema| find_in(schema).transpose()).transpose()
    }

    /// Leaves any name that is not a composite type's, for [`column_type`](crate::column_type) to refuse.
    pub fn expand(&self, data_type: &mut ast::DataType) -> Result<()> {
        const LONGEST: usize = 1 << 20;
        let mut length = 0;
        for named in named_parts(data_type) {
            let Some(name) = name_of(named) else { continue };
            let Some(found) = self.find(&name)? else { continue };
            // Each type may hold many of the one before it.
            length += found.definition.len();
            if length > LONGEST {
                return Err(Error::limit_exceeded(format!(
                    "spelt out, a type can take at most {LONGEST} bytes"
                )));
            }
            *named = parse_type(&found.definition)?;
        }
        Ok(())
    }
}

/// The types within a type, itself included, that are not built in.
pub(crate) fn named_parts(data_type: &mut ast::DataType) -> Vec<&mut ast::DataType> {
    match data_type {
        ast::DataType::Custom(..) => vec![data_type],
        ast::DataType::Struct(fields, _) => {
            fields.iter_mut().flat_map(|field| named_parts(&mut field.field_type)).collect()
        }
        ast::DataType::Array(
            ArrayElemTypeDef::SquareBracket(element, _)
            | ArrayElemTypeDef::AngleBracket(element)
            | ArrayElemTypeDef::Parenthesis(element),
        ) => named_parts(element),
        _ => Vec::new(),
    }
}

fn name_of(data_type: &ast::DataType) -> Option<QualifiedName> {
    let ast::DataType::Custom(name, modifiers) = data_type else { return None };
    let parts: Vec<_> = name.0.iter().map(|part| part.as_ident().map(Name::from)).collect::<Option<_>>()?;
    let (name, schema) = parts.split_last().filter(|(_, schema)| schema.len() < 2 && modifiers.is_empty())?;
    Some(QualifiedName { schema: schema.first().cloned(), name: name.clone() })
}
