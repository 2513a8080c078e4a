//! Binding a FROM clause: planning its items, and leaving a stand-in for each.

use std::sync::Arc;

use datafusion::common::TableReference;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, SubqueryAlias};
use skein_api::{Error, ErrorKind, Result, from_datafusion};
use skein_dialect::ast::{self, TableFactor};
use skein_dialect::{Name, Span, TableName};

use super::files::file_stem;
use super::scope::{Column, Relation, Scope};
use super::tables::Mention;
use super::{Binder, at, limits, refuse_any, syntax};
use crate::TableId;
use crate::pin::BoundSource;
use crate::resolve::Opened;
use crate::rewrite::without_dependencies;

/// A FROM item, planned but not yet aliased.
#[derive(Clone)]
pub(super) struct Item {
    pub(super) plan: LogicalPlan,
    /// Empty for a subquery.
    pub(super) name: Vec<String>,
    /// One for each field of the plan.
    pub(super) columns: Vec<String>,
    pub(super) hidden: Vec<String>,
}

impl Item {
    /// Applies the column list of `AS t (a, b)`, which may be short.
    pub(super) fn rename(&mut self, alias: &ast::TableAlias) -> Result<()> {
        refuse_any(&[(
            alias.columns.iter().any(|column| column.data_type.is_some()),
            "a type in a table alias",
        )])?;
        let shown: Vec<&mut String> =
            self.columns.iter_mut().filter(|name| !self.hidden.contains(name)).collect();
        if alias.columns.len() > shown.len() {
            let (name, has, given) = (&alias.name.value, shown.len(), alias.columns.len());
            return Err(Error::invalid(format!(
                "table {name:?} has {has} column(s), but {given} names were given"
            )));
        }
        for (name, column) in shown.into_iter().zip(&alias.columns) {
            *name = Name::from(&column.name).text;
        }
        self.name = vec![Name::from(&alias.name).text];
        Ok(())
    }
}

impl Binder<'_> {
    pub(super) fn bind_from(&mut self, from: &mut [ast::TableWithJoins]) -> Result<Scope> {
        from.iter_mut().try_fold(Scope::default(), |preceding, joins| {
            let scope = self.bind_joins(joins, &preceding)?;
            limits::check_joins(preceding.relations.len())?;
            preceding.beside(scope)
        })
    }

    /// `preceding` is the part of the FROM clause to the left, which lateral items can see.
    fn bind_joins(&mut self, table: &mut ast::TableWithJoins, preceding: &Scope) -> Result<Scope> {
        let mut left = self.bind_item(&mut table.relation, preceding)?;
        for join in &mut table.joins {
            limits::check_joins(left.relations.len())?;
            let right = self.bind_item(&mut join.relation, &preceding.clone().beside(left.clone())?)?;
            left = self.bind_join(&mut join.join_operator, left, right)?;
        }
        Ok(left)
    }

    /// Plans one item and leaves a stand-in in its place.
    fn bind_item(&mut self, factor: &mut TableFactor, preceding: &Scope) -> Result<Scope> {
        if let TableFactor::NestedJoin { table_with_joins, alias } = factor {
            refuse_any(&[(alias.is_some(), "an alias on a join in parentheses")])?;
            return self.bind_joins(table_with_joins, preceding);
        }
        let lateral = match factor {
            TableFactor::Derived { lateral, .. } => *lateral,
            TableFactor::Function { name, .. } => is_unnest(name),
            _ => matches!(factor, TableFactor::UNNEST { .. }),
        };
        let written = std::mem::replace(factor, syntax::stand_in(""));
        let (mut item, alias) = if lateral {
            self.within(preceding.clone(), |binder| binder.plan_item(written))?
        } else {
            self.plan_item(written)?
        };
        if let Some(alias) = &alias {
            item.rename(alias)?;
        }

        let qualifier = self.qualifiers.claim(item.name.last().map_or("subquery", String::as_str));
        let plan = qualify(item.plan, &qualifier).map_err(from_datafusion)?;
        let columns = item.columns.into_iter().zip(plan.schema().fields()).map(|(name, field)| Column {
            hidden: item.hidden.contains(field.name()),
            value: syntax::column(&qualifier, field.name()),
            name,
        });
        let scope = Scope::of(Relation { name: item.name, columns: columns.collect() }, plan.schema())?;
        *factor = syntax::stand_in(&qualifier);
        self.context.add_relation(qualifier, plan);
        Ok(scope)
    }

    fn plan_item(&mut self, factor: TableFactor) -> Result<(Item, Option<ast::TableAlias>)> {
        match factor {
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                index_hints,
            } => {
                refuse_any(&[
                    (with_ordinality, "WITH ORDINALITY"),
                    (!partitions.is_empty(), "PARTITION on a table in a query"),
                    (json_path.is_some(), "a JSON path on a table"),
                    (sample.is_some(), "TABLESAMPLE"),
                    (!index_hints.is_empty(), "an index hint"),
                    (args.is_some() && version.is_some(), "AT on a table function"),
                ])?;
                let Some(mention) = Mention::of(&name, args.as_ref(), version.as_ref(), &with_hints)? else {
                    let args = args.map_or_else(Vec::new, |args| args.args);
                    return self.plan_item(TableFactor::Function {
                        lateral: false,
                        name,
                        args,
                        with_ordinality,
                        alias,
                    });
                };
                match self.plan_table(&name, mention) {
                    Err(error) if error.kind() == ErrorKind::NotFound => {
                        Err(at(error, name.0.first().and_then(|part| part.as_ident())))
                    }
                    item => Ok((item?, alias)),
                }
            }
            TableFactor::Derived { subquery, alias, sample, .. } => {
                refuse_any(&[(sample.is_some(), "TABLESAMPLE")])?;
                let (plan, columns) = self.plan_query(*subquery)?;
                Ok((Item { plan, name: Vec::new(), columns, hidden: Vec::new() }, alias))
            }
            TableFactor::Function { name, args, with_ordinality, alias, .. } if is_unnest(&name) => {
                let lists = args.into_iter().map(|argument| match argument {
                    ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(list)) => Ok(list),
                    other => Err(Error::invalid(format!("UNNEST needs a list, not {other}"))),
                });
                Ok((self.plan_unnest(lists.collect::<Result<_>>()?, with_ordinality, alias.as_ref())?, alias))
            }
            TableFactor::Function { name, mut args, with_ordinality, alias, .. } => {
                refuse_any(&[(with_ordinality, "WITH ORDINALITY on a function other than UNNEST")])?;
                self.within(Scope::default(), |binder| binder.bind_exprs(&mut args))?;
                let function = name.to_string().to_ascii_lowercase();
                let call = TableFactor::Function { lateral: false, name, args, with_ordinality, alias: None };
                Ok((self.plan_function(call, function, alias.as_ref())?, alias))
            }
            TableFactor::UNNEST { alias, array_exprs, with_offset, with_ordinality, .. } => {
                refuse_any(&[(with_offset, "UNNEST ... WITH OFFSET")])?;
                Ok((self.plan_unnest(array_exprs, with_ordinality, alias.as_ref())?, alias))
            }
            _ => Err(Error::unsupported("this kind of FROM item is not supported")),
        }
    }

    fn plan_table(&mut self, written: &ast::ObjectName, mention: Mention) -> Result<Item> {
        if let Mention::Named(name, version, options) = &mention
            && let Some(cte) = self.find_cte(name)
        {
            refuse_any(&[
                (version.is_some(), "AT on a WITH query"),
                (!options.is_empty(), "an option on a WITH query"),
            ])?;
            let item = cte.clone();
            return self.spent.on_plan(&item.plan).map(|()| item);
        }
        let (id, plan, columns, hidden) = match self.tables.get(self.reads.within.last(), mention.clone())? {
            Opened::View(open) => {
                let (plan, columns) = self.plan_view(&open)?;
                (open.id.clone(), plan, columns, Vec::new())
            }
            Opened::Table(open) => {
                let columns: Vec<String> =
                    open.table.schema().fields().iter().map(|field| field.name().clone()).collect();
                let hidden = columns.iter().filter(|column| open.table.is_hidden(column)).cloned().collect();
                let id = open.id.clone();
                let plan = LogicalPlanBuilder::scan(
                    TableReference::bare(id.to_string()),
                    Arc::new(BoundSource(open)),
                    None,
                );
                (id, plan.and_then(LogicalPlanBuilder::build).map_err(from_datafusion)?, columns, hidden)
            }
        };
        let Mention::Named(name, ..) = mention else {
            return Ok(Item { plan, name: vec![file_stem(&id.path.name).to_owned()], columns, hidden });
        };
        let name = qualifier_parts(&name, &id);
        if self.reads.within.is_empty() {
            let parts = written.0.iter().filter_map(|part| Some(part.as_ident()?.span));
            self.reads.named.push((Span::union_iter(parts), id));
        }
        Ok(Item { plan, name, columns, hidden })
    }

    /// As in PostgreSQL, a function's only column is named for its alias, or else for the function.
    fn plan_function(
        &mut self,
        call: TableFactor,
        function: String,
        alias: Option<&ast::TableAlias>,
    ) -> Result<Item> {
        let plan = self.plan_bound_query(syntax::select_all(call))?;
        let columns = match plan.schema().fields().as_ref() {
            [_] => vec![alias.map_or_else(|| function.clone(), |alias| Name::from(&alias.name).text)],
            fields => fields.iter().map(|field| field.name().clone()).collect(),
        };
        Ok(Item { plan, name: vec![function], columns, hidden: Vec::new() })
    }
}

/// What may stand before a column: the table's own name or, where that is written through an alias
/// or with a namespace as one part, the name as written.
fn qualifier_parts(written: &TableName, id: &TableId) -> Vec<String> {
    let own: Vec<String> = [&id.catalog].into_iter().chain(&id.path.namespace).cloned().collect();
    let mut parts = match written {
        TableName::Dotted(parts) if parts.len() > 2 => {
            let parents: Vec<String> =
                parts[..parts.len() - 1].iter().map(|part| part.text.clone()).collect();
            let is_own = parents.len() == own.len()
                && parents.iter().zip(&own).all(|(a, b)| a.eq_ignore_ascii_case(b));
            if is_own { own } else { parents }
        }
        _ => own,
    };
    parts.push(id.path.name.clone());
    parts
}

/// With no claim that one column determines another, on which DataFusion would add to GROUP BY.
fn qualify(plan: LogicalPlan, qualifier: &str) -> datafusion::error::Result<LogicalPlan> {
    let mut aliased = SubqueryAlias::try_new(Arc::new(plan), TableReference::bare(qualifier))?;
    aliased.schema = without_dependencies(&aliased.schema)?;
    Ok(LogicalPlan::SubqueryAlias(aliased))
}

fn is_unnest(function: &ast::ObjectName) -> bool {
    function.to_string().eq_ignore_ascii_case("unnest")
}
