//! Binding UNNEST as a FROM item.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::{Column, DFSchema, NullHandling, UnnestOptions};
use datafusion::functions::core::expr_fn::{get_field, greatest};
use datafusion::functions_nested::expr_fn::{array_length, gen_series};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Unnest, cast, lit};
use skein_api::{Error, Result, from_datafusion};
use skein_dialect::{Name, ast};

use super::from::Item;
use super::scope::Scope;
use super::{Binder, syntax};

const ORDINALITY: &str = "ordinality";

impl Binder<'_> {
    /// A row for each position in the longest list. As in PostgreSQL, a list of structs gives a
    /// column for each field, and the item's own name means the whole struct.
    pub(super) fn plan_unnest(
        &mut self,
        arguments: Vec<ast::Expr>,
        with_ordinality: bool,
        alias: Option<&ast::TableAlias>,
    ) -> Result<Item> {
        let lists = arguments.into_iter().map(|list| self.plan_list(list)).collect::<Result<Vec<_>>>()?;
        let own_name = match (lists.len(), alias) {
            (0, _) => return Err(Error::invalid("UNNEST needs a list")),
            (1, Some(alias)) => Name::from(&alias.name).text,
            _ => "unnest".to_owned(),
        };
        let count = lists.len();
        let elements = elements(lists, with_ordinality).map_err(from_datafusion)?;

        let (mut columns, mut hidden) = (Vec::new(), Vec::new());
        for (position, field) in elements.schema().fields().iter().enumerate() {
            let element = Expr::Column(Column::new_unqualified(field.name()));
            match field.data_type() {
                DataType::Struct(members) if !members.is_empty() => {
                    let names = members.iter().map(|member| member.name());
                    columns
                        .extend(names.map(|name| (name.clone(), get_field(element.clone(), name.as_str()))));
                    if count == 1 && members.find(&own_name).is_none() && own_name != ORDINALITY {
                        hidden.push(own_name.clone());
                        columns.push((own_name.clone(), element));
                    }
                }
                _ if position == count => columns.push((ORDINALITY.to_owned(), element)),
                _ => columns.push((own_name.clone(), element)),
            }
        }
        let mut fields = syntax::UniqueNames::default();
        let (columns, values): (Vec<String>, Vec<Expr>) = columns.into_iter().unzip();
        let values = values.into_iter().zip(&columns).map(|(value, name)| value.alias(fields.claim(name)));
        let plan = LogicalPlanBuilder::from(elements).project(values).and_then(LogicalPlanBuilder::build);
        Ok(Item { plan: plan.map_err(from_datafusion)?, name: vec!["unnest".to_owned()], columns, hidden })
    }

    /// In a scope of its own, so that the FROM items to the left are an outer query.
    fn plan_list(&mut self, mut list: ast::Expr) -> Result<Expr> {
        let (list, _) = self.within(Scope::default(), |binder| {
            binder.bind_exprs(&mut list)?;
            binder.plan_bound_expr(list)
        })?;
        match list.get_type(&DFSchema::empty()).map_err(from_datafusion)? {
            DataType::List(_) | DataType::LargeList(_) | DataType::FixedSizeList(..) => Ok(list),
            DataType::Map(..) => {
                Err(Error::invalid("UNNEST needs a list, not a map")
                    .with_hint("Write unnest(map_entries(m))."))
            }
            other => Err(Error::invalid(format!("UNNEST needs a list, not a value of type {other}"))),
        }
    }
}

/// One column for each list, and then one for the position if it is wanted.
fn elements(mut lists: Vec<Expr>, with_ordinality: bool) -> datafusion::error::Result<LogicalPlan> {
    if with_ordinality {
        let lengths = lists.iter().map(|list| cast(array_length(list.clone()), DataType::Int64));
        lists.push(gen_series(lit(1_i64), greatest(lengths.collect()), lit(1_i64)));
    }
    let named = lists.into_iter().enumerate().map(|(position, list)| list.alias(format!("#{position}")));
    let row = LogicalPlanBuilder::empty(true).project(named)?.build()?;
    let (columns, options) =
        (row.schema().columns(), UnnestOptions::new().with_null_handling(NullHandling::Drop));
    Unnest::try_new(Arc::new(row), columns, options).map(LogicalPlan::Unnest)
}
