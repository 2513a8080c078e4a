//! Binding WITH.

use std::sync::Arc;

use arrow::datatypes::{Fields, Schema};
use datafusion::common::TableReference;
use datafusion::datasource::cte_worktable::CteWorkTable;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, TableSource};
use skein_api::{Error, Result, from_datafusion};
use skein_dialect::ast::{self, SetExpr, SetOperator, SetQuantifier};
use skein_dialect::{Name, TableName};

use super::from::Item;
use super::{Binder, refuse_any, syntax};
use crate::names::matches;
use crate::nodes::any_node;
use crate::rewrite::share;

pub(super) struct Cte {
    name: String,
    item: Item,
}

impl Binder<'_> {
    /// Plans each query of the clause and brings it into sight.
    pub(super) fn bind_with(&mut self, with: ast::With) -> Result<()> {
        let outer_ctes = self.ctes.len();
        for ast::Cte { alias, query, .. } in with.cte_tables {
            let name = Name::from(&alias.name).text;
            if self.ctes[outer_ctes..].iter().any(|cte| cte.name == name) {
                return Err(Error::invalid(format!("WITH query name {name:?} is used more than once")));
            }
            let mut item = if with.recursive {
                self.plan_recursive(*query, &alias)?
            } else {
                self.plan_cte(*query, &alias)?
            };
            let run = self.qualifiers.claim(&format!("with {name}"));
            item.plan = share(item.plan, run).map_err(from_datafusion)?;
            self.ctes.push(Cte { name, item });
        }
        Ok(())
    }

    pub(super) fn find_cte(&self, name: &TableName) -> Option<&Item> {
        let TableName::Dotted(parts) = name else { return None };
        let [name] = parts.as_slice() else { return None };
        matches(name, &self.ctes, |cte| &cte.name).pop().map(|cte| &cte.item)
    }

    fn plan_cte(&mut self, query: ast::Query, alias: &ast::TableAlias) -> Result<Item> {
        let (plan, columns) = self.plan_query(query)?;
        let mut item = Item { plan, name: Vec::new(), columns, hidden: Vec::new() };
        item.rename(alias)?;
        Ok(item)
    }

    /// `seed UNION [ALL] step`, where the step reads the rows of the round before.
    fn plan_recursive(&mut self, query: ast::Query, alias: &ast::TableAlias) -> Result<Item> {
        let SetExpr::SetOperation { op: SetOperator::Union, set_quantifier, left, right } =
            query.body.as_ref()
        else {
            return self.plan_cte(query, alias);
        };
        let term = |body: &SetExpr| ast::Query { with: query.with.clone(), ..syntax::query(body.clone()) };
        let seed = self.plan_cte(term(left), alias)?;

        let work_name = self.qualifiers.claim(&format!("previous {}", alias.name.value));
        let fields =
            seed.plan.schema().fields().iter().map(|field| field.as_ref().clone().with_nullable(true));
        let schema = Arc::new(Schema::new(fields.collect::<Fields>()));
        let work_table = provider_as_source(Arc::new(CteWorkTable::new(&work_name, schema)));
        let previous =
            LogicalPlanBuilder::scan(TableReference::bare(work_name.as_str()), Arc::clone(&work_table), None)
                .and_then(LogicalPlanBuilder::build)
                .map_err(from_datafusion)?;

        self.ctes
            .push(Cte { name: Name::from(&alias.name).text, item: Item { plan: previous, ..seed.clone() } });
        let step = self.plan_query(term(right));
        self.ctes.pop();
        let (step, _) = step?;
        if !reads(&step, &work_table)? {
            return self.plan_cte(query, alias);
        }
        let sorted_or_cut = query.order_by.is_some() || query.limit_clause.is_some() || query.fetch.is_some();
        refuse_any(&[(sorted_or_cut, "ORDER BY or LIMIT in a recursive query")])?;

        let plan = LogicalPlanBuilder::from(seed.plan)
            .to_recursive_query(work_name, step, *set_quantifier != SetQuantifier::All)
            .and_then(LogicalPlanBuilder::build)
            .map_err(from_datafusion)?;
        Ok(Item { plan, ..seed })
    }
}

fn reads(plan: &LogicalPlan, table: &Arc<dyn TableSource>) -> Result<bool> {
    any_node(plan, |node| matches!(node, LogicalPlan::TableScan(scan) if Arc::ptr_eq(&scan.source, table)))
        .map_err(from_datafusion)
}
