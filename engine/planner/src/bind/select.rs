//! Binding one SELECT, and expanding its stars.

use std::collections::HashSet;

use datafusion::logical_expr::utils::{find_aggregate_exprs, find_window_exprs};
use skein_api::{Error, Result};
use skein_dialect::Name;
use skein_dialect::ast::{self, Expr, GroupByExpr, SelectItem, SelectItemQualifiedWildcardKind as Starred};

use super::query::Output;
use super::scope::{Column, no_such_column};
use super::window::inline_named_windows;
use super::{Binder, limits, namesakes, refuse_any, syntax};
use crate::pick;
use crate::rewrite::has_subquery;

impl Binder<'_> {
    /// ORDER BY comes along because it sees the FROM clause.
    pub(super) fn bind_select(
        &mut self,
        select: &mut ast::Select,
        mut order_by: Option<&mut ast::OrderBy>,
    ) -> Result<Vec<Output>> {
        let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) = &select.group_by;
        refuse_any(&[
            (select.into.is_some(), "SELECT INTO"),
            (select.prewhere.is_some(), "PREWHERE"),
            (!select.connect_by.is_empty(), "CONNECT BY"),
            (!select.distribute_by.is_empty(), "DISTRIBUTE BY"),
            (select.exclude.is_some(), "EXCLUDE after the select list"),
            (!modifiers.is_empty(), "GROUP BY ... WITH"),
            (select.projection.is_empty(), "an empty select list"),
        ])?;
        let scope = self.bind_from(&mut select.from)?;
        self.within(scope, |binder| {
            binder.bind_exprs(&mut select.selection)?;
            let names = name_items(select);
            inline_named_windows(select, order_by.as_deref_mut())?;
            let items = binder.bind_select_list(std::mem::take(&mut select.projection), names)?;
            let values: Vec<Expr> = items.iter().map(|item| item.value.clone()).collect();
            let (outputs, references) = binder.project(items, &mut select.projection);

            if let Some(scope) = binder.scopes.last_mut() {
                scope.outputs.clone_from(&references);
            }
            binder.bind_exprs(&mut select.group_by)?;
            group_by_position(&mut select.group_by, &references);
            if matches!(select.group_by, GroupByExpr::All(_)) {
                select.group_by = binder.group_by_all(&values)?;
            }
            binder.bind_exprs(&mut select.having)?;
            binder.bind_exprs(&mut select.qualify)?;
            if let Some(ast::Distinct::On(keys)) = &mut select.distinct {
                keys.iter_mut().try_for_each(|key| binder.bind_sort_key(key, &references))?;
            }
            if let Some(order_by) = order_by.as_deref_mut() {
                binder.bind_order_by(order_by, &references)?;
                if select.distinct == Some(ast::Distinct::Distinct) {
                    binder.order_by_outputs(order_by, &values, &references);
                }
            }
            limits::check_select(binder.context.state, select, order_by.as_deref())?;
            namesakes::tell_apart(select, order_by, &values);
            Ok(outputs)
        })
    }

    /// Groups by each item that has no aggregate or window function. A constant is a key only if
    /// nothing is aggregated, so that a total of no rows is still one row.
    fn group_by_all(&self, values: &[Expr]) -> Result<GroupByExpr> {
        let planned = values.iter().map(|value| Ok(self.plan_bound_expr(value.clone())?.0));
        let planned = planned.collect::<Result<Vec<_>>>()?;
        let has_aggregates = !find_aggregate_exprs(&planned).is_empty();
        let is_key = |value| {
            find_aggregate_exprs([value]).is_empty()
                && find_window_exprs([value]).is_empty()
                && !(has_aggregates && is_constant(value))
        };
        let keys = planned.iter().zip(1..).filter(|(value, _)| is_key(*value));
        Ok(GroupByExpr::Expressions(keys.map(|(_, position)| syntax::number(position)).collect(), Vec::new()))
    }

    /// After DISTINCT only the outputs are left, so a key that repeats one must refer to it.
    fn order_by_outputs(&self, order_by: &mut ast::OrderBy, values: &[Expr], outputs: &[Column]) {
        let ast::OrderByKind::Expressions(keys) = &mut order_by.kind else { return };
        // Planned, so that brackets and the case of a function's name make no difference.
        let plan = |expr: &Expr| self.plan_bound_expr(expr.clone()).ok().map(|(planned, _)| planned);
        let values: Vec<_> = values.iter().map(plan).collect();
        for key in keys {
            let planned = plan(&key.expr);
            if let Some((_, output)) =
                values.iter().zip(outputs).find(|(value, _)| value.is_some() && **value == planned)
            {
                key.expr = output.value.clone();
            }
        }
    }

    fn bind_select_list(&mut self, items: Vec<SelectItem>, texts: Vec<String>) -> Result<Vec<Column>> {
        let mut columns = Vec::new();
        for (item, text) in items.into_iter().zip(texts) {
            limits::check_columns(columns.len())?;
            let (mut value, alias) = match item {
                SelectItem::UnnamedExpr(value) => (value, None),
                SelectItem::ExprWithAlias { expr, alias } => (expr, Some(Name::from(&alias).text)),
                SelectItem::ExprWithAliases { .. } => {
                    return Err(Error::unsupported("a list of aliases is not supported"));
                }
                SelectItem::Wildcard(options) => {
                    columns.extend(self.expand_star(None, options)?);
                    continue;
                }
                SelectItem::QualifiedWildcard(starred, options) => {
                    columns.extend(self.expand_star(Some(starred), options)?);
                    continue;
                }
            };
            let own_name = self.bind_node(uncast(&mut value))?;
            self.bind_exprs(&mut value)?;
            columns.push(Column { name: alias.or(own_name).unwrap_or(text), value, hidden: false });
        }
        if columns.is_empty() {
            return Err(Error::invalid("the select list has no columns"));
        }
        limits::check_columns(columns.len()).map(|()| columns)
    }

    /// Writes the select list so that no two of its fields, and no alias and input, share a name.
    /// Returns its outputs, and how later clauses refer to each.
    fn project(&self, items: Vec<Column>, projection: &mut Vec<SelectItem>) -> (Vec<Output>, Vec<Column>) {
        let inputs: HashSet<&str> = self
            .scopes
            .iter()
            .flat_map(|scope| scope.schema.fields().iter().map(|field| field.name().as_str()))
            .collect();
        let mut aliases = syntax::UniqueNames::default();
        inputs.iter().for_each(|input| drop(aliases.claim(input)));

        let mut passed_through = HashSet::new();
        let (mut outputs, mut references) = (Vec::new(), Vec::<Column>::new());
        let mut values: Vec<Expr> = Vec::new();
        for Column { name, value, .. } in items {
            let own_field = self.local_field(&value).filter(|field| passed_through.insert(field.clone()));
            let output = Output { field: own_field.clone().unwrap_or_else(|| aliases.claim(&name)), name };
            // `SELECT a, a ... ORDER BY a` is not ambiguous.
            let twin =
                references.iter().zip(&values).find(|(twin, its)| twin.name == output.name && **its == value);
            references.push(match (twin, &own_field) {
                (Some((twin, _)), _) => twin.clone(),
                (None, Some(_)) => Column { value: value.clone(), ..output.as_column() },
                (None, None) => output.as_column(),
            });
            values.push(value.clone());
            projection.push(match own_field {
                Some(_) => SelectItem::UnnamedExpr(value),
                None => SelectItem::ExprWithAlias { expr: value, alias: syntax::bound(&output.field) },
            });
            outputs.push(output);
        }
        (outputs, references)
    }

    /// The field's name, if a bound expression is just a column of this SELECT's own FROM clause.
    fn local_field(&self, value: &Expr) -> Option<String> {
        let Expr::CompoundIdentifier(parts) = value else { return None };
        let [qualifier, field] = parts.as_slice() else { return None };
        let column = datafusion::common::Column::new(
            Some(datafusion::common::TableReference::bare(qualifier.value.as_str())),
            &field.value,
        );
        self.scopes.last()?.schema.has_column(&column).then(|| field.value.clone())
    }

    fn expand_star(
        &mut self,
        starred: Option<Starred>,
        options: ast::WildcardAdditionalOptions,
    ) -> Result<Vec<Column>> {
        refuse_any(&[
            (options.opt_ilike.is_some(), "* ILIKE"),
            (options.opt_rename.is_some(), "* RENAME"),
            (options.opt_alias.is_some(), "an alias on *"),
        ])?;
        let mut columns = match starred {
            None => match self.scopes.last().filter(|scope| !scope.relations.is_empty()) {
                Some(scope) => scope.columns.clone(),
                None => return Err(Error::invalid("SELECT * needs a FROM clause")),
            },
            Some(Starred::Expr(value)) => self.spread_struct(value)?,
            Some(Starred::ObjectName(name)) => {
                let idents: Vec<ast::Ident> =
                    name.0.iter().filter_map(|part| part.as_ident().cloned()).collect();
                match self.relation_columns(&idents)? {
                    Some(columns) => columns,
                    None => self.spread_struct(Expr::CompoundIdentifier(idents))?,
                }
            }
        };

        for excluded in excluded_names(&options) {
            columns.remove(position(&excluded, &columns)?);
        }
        columns.retain(|column| !column.hidden);
        for mut replacement in options.opt_replace.into_iter().flat_map(|replace| replace.items) {
            self.bind_exprs(&mut replacement.expr)?;
            let position = position(&Name::from(&replacement.column_name), &columns)?;
            columns[position].value = replacement.expr;
        }
        Ok(columns)
    }

    fn relation_columns(&self, qualifier: &[ast::Ident]) -> Result<Option<Vec<Column>>> {
        let qualifier: Vec<Name> = qualifier.iter().map(Name::from).collect();
        for scope in self.scopes.iter().rev() {
            if let Some(relation) = scope.relation(&qualifier)? {
                return Ok(Some(relation.columns.clone()));
            }
        }
        Ok(None)
    }

    fn spread_struct(&mut self, mut value: Expr) -> Result<Vec<Column>> {
        self.bind_exprs(&mut value)?;
        let column = |name: &String| Column {
            name: name.clone(),
            value: syntax::field(value.clone(), name),
            hidden: false,
        };
        Ok(self.struct_fields(&value)?.iter().map(|field| column(field.name())).collect())
    }
}

/// DataFusion would put an alias's expression in its place, and then take a constant for a position.
fn group_by_position(group_by: &mut GroupByExpr, outputs: &[Column]) {
    let GroupByExpr::Expressions(keys, _) = group_by else { return };
    for key in keys.iter_mut().filter(|key| matches!(key, Expr::Identifier(_))) {
        if let Some(index) = outputs.iter().position(|output| output.value == *key) {
            *key = syntax::number(index + 1);
        }
    }
}

fn is_constant(value: &datafusion::logical_expr::Expr) -> bool {
    !value.any_column_refs() && !value.is_volatile() && !has_subquery(value)
}

/// What each item is called if nothing better names it: its text, before binding changes that.
fn name_items(select: &ast::Select) -> Vec<String> {
    let text = |item: &SelectItem| match item {
        SelectItem::UnnamedExpr(value) => value.to_string(),
        _ => String::new(),
    };
    select.projection.iter().map(text).collect()
}

/// `amount::TEXT` is still called `amount`.
fn uncast(value: &mut Expr) -> &mut Expr {
    match value {
        Expr::Cast { expr, .. } => uncast(expr),
        other => other,
    }
}

fn excluded_names(options: &ast::WildcardAdditionalOptions) -> Vec<Name> {
    let exclude = match &options.opt_exclude {
        Some(ast::ExcludeSelectItem::Single(name)) => std::slice::from_ref(name),
        Some(ast::ExcludeSelectItem::Multiple(names)) => names,
        None => &[],
    };
    let exclude = exclude.iter().filter_map(|name| name.0.last()?.as_ident());
    let except = options
        .opt_except
        .iter()
        .flat_map(|except| [&except.first_element].into_iter().chain(&except.additional_elements));
    exclude.chain(except).map(Name::from).collect()
}

fn position(name: &Name, columns: &[Column]) -> Result<usize> {
    let found = pick("column", name, columns.iter().enumerate(), |(_, column)| &column.name)?;
    found.map(|(position, _)| position).ok_or_else(|| no_such_column(name, columns))
}
