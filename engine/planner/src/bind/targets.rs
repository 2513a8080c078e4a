//! Assigning values to the columns of a table.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder};
use skein_api::{Error, Result, from_datafusion};
use skein_dialect::Name;

use crate::pick;
use crate::resolve::OpenTable;
use crate::scalar::{is_assignable, written_cast};

/// The columns of a table, and which of them a statement fills.
pub(super) struct Targets {
    pub(super) fields: Fields,
    /// For each column, its value if it is left out.
    pub(super) defaults: Vec<Expr>,
    /// For each value of a row, its column. Empty if the statement names none.
    pub(super) named: Vec<usize>,
}

impl Targets {
    pub(super) fn new(table: &OpenTable, names: &[Name]) -> Result<Self> {
        let fields = table.table.schema().fields().clone();
        let mut named = Vec::new();
        for name in names {
            match pick("column", name, fields.iter().enumerate(), |(_, field)| field.name())? {
                Some((position, _)) if !named.contains(&position) => named.push(position),
                Some(_) => {
                    return Err(Error::invalid(format!("column {:?} is given more than once", name.text)));
                }
                None => {
                    let message =
                        format!("column {:?} of table {:?} does not exist", name.text, table.id.to_string());
                    return Err(
                        Error::invalid(message).suggest(&name.text, fields.iter().map(|field| field.name()))
                    );
                }
            }
        }
        Ok(Self { named, ..Self::all(fields) })
    }

    pub(super) fn all(fields: Fields) -> Self {
        Self {
            defaults: vec![Expr::Literal(ScalarValue::Null, None); fields.len()],
            fields,
            named: Vec::new(),
        }
    }

    /// The column that a row's value goes to.
    pub(super) fn column_of(&self, position: usize) -> usize {
        self.named.get(position).copied().unwrap_or(position)
    }

    /// Gives a parameter that is selected bare the type of the column that it fills.
    pub(super) fn type_parameters(&self, plan: LogicalPlan) -> datafusion::error::Result<LogicalPlan> {
        let LogicalPlan::Projection(mut select) = plan else { return Ok(plan) };
        for (position, mut value) in select.expr.iter_mut().enumerate() {
            if let Expr::Alias(alias) = value {
                value = &mut alias.expr;
            }
            let column = self.fields.get(self.column_of(position));
            if let (Expr::Placeholder(placeholder), Some(column)) = (value, column)
                && placeholder.field.as_ref().is_none_or(|field| field.data_type().is_null())
            {
                placeholder.field = Some(Arc::new(Field::new("", column.data_type().clone(), true)));
            }
        }
        LogicalPlan::Projection(select).recompute_schema()
    }

    pub(super) fn project(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let row =
            self.arrange(plan.schema().columns().into_iter().map(Expr::Column).collect(), plan.schema())?;
        let named = row.into_iter().enumerate().map(|(position, value)| value.alias(format!("#{position}")));
        LogicalPlanBuilder::from(plan)
            .project(named)
            .and_then(LogicalPlanBuilder::build)
            .map_err(from_datafusion)
    }

    /// Puts a row's values in the table's order, with the default of each column left out.
    pub(super) fn arrange(&self, values: Vec<Expr>, input: &DFSchema) -> Result<Vec<Expr>> {
        let expected = if self.named.is_empty() { self.fields.len() } else { self.named.len() };
        if values.len() > expected || values.len() < self.named.len() {
            return Err(Error::invalid(format!(
                "INSERT has {} value(s) for {expected} column(s)",
                values.len()
            )));
        }
        let mut row = self.defaults.clone();
        for (position, value) in values.into_iter().enumerate() {
            row[self.column_of(position)] = value;
        }
        row.into_iter().zip(&self.fields).map(|(value, field)| assign(value, field, input)).collect()
    }
}

pub(super) fn assign(value: Expr, column: &Field, input: &DFSchema) -> Result<Expr> {
    let given = value.get_type(input).map_err(from_datafusion)?;
    if !is_assignable(&given, column.data_type()) {
        let (name, wanted) = (column.name(), column.data_type());
        return Err(Error::invalid(format!(
            "column {name:?} is of type {wanted}, but the value is of type {given}"
        )));
    }
    Ok(written_cast(value, admitting_nulls(column.data_type())))
}

/// DataFusion refuses to cast to a required member. Each row is held to those as it is written.
fn admitting_nulls(column: &DataType) -> DataType {
    let part = |field: &FieldRef, nullable| {
        Arc::new(
            Field::clone(field).with_data_type(admitting_nulls(field.data_type())).with_nullable(nullable),
        )
    };
    match column {
        DataType::Struct(members) => {
            DataType::Struct(members.iter().map(|member| part(member, true)).collect())
        }
        DataType::List(element) => DataType::List(part(element, true)),
        DataType::Map(entry, sorted) => match entry.data_type() {
            DataType::Struct(pair) if pair.len() == 2 => {
                let pair = DataType::Struct([part(&pair[0], false), part(&pair[1], true)].into());
                DataType::Map(Field::clone(entry).with_data_type(pair).into(), *sorted)
            }
            _ => column.clone(),
        },
        _ => column.clone(),
    }
}
