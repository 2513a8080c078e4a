//! The names that one FROM clause brings into sight.

use std::sync::Arc;

use datafusion::common::DFSchema;
use skein_api::{Error, Result, from_datafusion};
use skein_dialect::{Name, ast};

use crate::names::{matches, pick};

#[derive(Clone)]
pub(super) struct Column {
    /// As the user knows it.
    pub(super) name: String,
    /// A bound expression that gives it.
    pub(super) value: ast::Expr,
    /// Left out of `*` and of natural joins.
    pub(super) hidden: bool,
}

#[derive(Clone)]
pub(super) struct Relation {
    /// An alias, or a table's whole name. Any tail of it qualifies a column.
    pub(super) name: Vec<String>,
    pub(super) columns: Vec<Column>,
}

#[derive(Clone)]
pub(super) struct Scope {
    pub(super) relations: Vec<Relation>,
    /// What a bare name can mean, in the order of `*`. The two sides of a `USING` are one column.
    pub(super) columns: Vec<Column>,
    /// The select list, in the clauses that may name it.
    pub(super) outputs: Vec<Column>,
    /// The relations' fields, for typing expressions.
    pub(super) schema: Arc<DFSchema>,
}

impl Default for Scope {
    fn default() -> Self {
        Self {
            relations: Vec::new(),
            columns: Vec::new(),
            outputs: Vec::new(),
            schema: Arc::new(DFSchema::empty()),
        }
    }
}

impl Scope {
    pub(super) fn of(relation: Relation, schema: &DFSchema) -> Result<Self> {
        // An outer join may yet make any of them NULL.
        let fields = schema
            .iter()
            .map(|(table, field)| (table.cloned(), Arc::new(field.as_ref().clone().with_nullable(true))));
        let schema =
            DFSchema::new_with_metadata(fields.collect(), Default::default()).map_err(from_datafusion)?;
        Ok(Self {
            columns: relation.columns.clone(),
            relations: vec![relation],
            outputs: Vec::new(),
            schema: Arc::new(schema),
        })
    }

    /// Both scopes side by side.
    pub(super) fn beside(mut self, right: Self) -> Result<Self> {
        let mut names = right.relations.iter().map(|relation| &relation.name).filter(|name| !name.is_empty());
        if let Some(name) = names.find(|name| self.relations.iter().any(|left| left.name == **name)) {
            let name = name.last().map_or("", String::as_str);
            return Err(Error::invalid(format!("table name {name:?} is used more than once"))
                .with_hint("Give each use its own alias."));
        }
        self.relations.extend(right.relations);
        self.columns.extend(right.columns);
        self.schema = Arc::new(self.schema.join(&right.schema).map_err(from_datafusion)?);
        Ok(self)
    }

    pub(super) fn relation(&self, qualifier: &[Name]) -> Result<Option<&Relation>> {
        let Some((name, prefix)) = qualifier.split_last() else { return Ok(None) };
        let under_prefix = self.relations.iter().filter_map(|relation| {
            let (last, parents) = relation.name.split_last()?;
            let parents = parents.get(parents.len().checked_sub(prefix.len())?..)?;
            let agrees = prefix
                .iter()
                .zip(parents)
                .all(|(written, own)| !matches(written, [own], |own| own).is_empty());
            agrees.then_some((last, relation))
        });
        Ok(pick("table", name, under_prefix, |(last, _)| last)?.map(|(_, relation)| relation))
    }

    /// The column that a dotted name starts with, and how many of its parts that took. The rest
    /// name struct fields. `t.a` is a column of table `t` before it is a field of column `t`.
    pub(super) fn column(&self, parts: &[Name]) -> Result<Option<(&Column, usize)>> {
        for (position, name) in parts.iter().enumerate().rev() {
            let columns = match position {
                0 => Some(&self.columns),
                _ => self.relation(&parts[..position])?.map(|relation| &relation.columns),
            };
            if let Some(column) = find_column(name, columns.into_iter().flatten())? {
                return Ok(Some((column, position + 1)));
            }
        }
        Ok(None)
    }
}

pub(super) fn find_column<'a>(
    name: &Name,
    columns: impl IntoIterator<Item = &'a Column>,
) -> Result<Option<&'a Column>> {
    pick("column", name, columns, |column| &column.name)
}

pub(super) fn no_such_column<'a>(name: &Name, columns: impl IntoIterator<Item = &'a Column>) -> Error {
    Error::invalid(format!("column {:?} does not exist", name.text))
        .suggest(&name.text, columns.into_iter().map(|column| &column.name))
}
