//! Binding one join, with `USING` and `NATURAL` spelt out as `ON`.

use skein_api::{Error, Result};
use skein_dialect::Name;
use skein_dialect::ast::{self, BinaryOperator, JoinConstraint, JoinOperator};

use super::scope::{Column, Scope, no_such_column};
use super::{Binder, syntax};
use crate::pick;

/// Which side of a join gives the value of a column that `USING` merges.
#[derive(Clone, Copy)]
enum Preserved {
    Left,
    Right,
    Both,
}

impl Binder<'_> {
    pub(super) fn bind_join(
        &mut self,
        operator: &mut JoinOperator,
        left: Scope,
        right: Scope,
    ) -> Result<Scope> {
        let (constraint, preserved) = match operator {
            JoinOperator::CrossJoin(JoinConstraint::None) => return left.beside(right),
            JoinOperator::Join(on)
            | JoinOperator::Inner(on)
            | JoinOperator::Left(on)
            | JoinOperator::LeftOuter(on) => (on, Preserved::Left),
            JoinOperator::Right(on) | JoinOperator::RightOuter(on) => (on, Preserved::Right),
            JoinOperator::FullOuter(on) => (on, Preserved::Both),
            _ => {
                return Err(Error::unsupported("this kind of join is not supported")
                    .with_hint("Use INNER, LEFT, RIGHT, FULL or CROSS JOIN, or EXISTS."));
            }
        };
        let shared: Vec<Name> = match constraint {
            JoinConstraint::On(condition) => {
                let scope = left.beside(right)?;
                self.within(scope.clone(), |binder| binder.bind_exprs(condition))?;
                return Ok(scope);
            }
            JoinConstraint::None => {
                return Err(Error::syntax("JOIN needs ON or USING")
                    .with_hint("For every pair of rows, write CROSS JOIN."));
            }
            JoinConstraint::Using(names) => names.iter().map(using_name).collect::<Result<_>>()?,
            JoinConstraint::Natural => {
                let shown =
                    |scope: &Scope, name: &str| scope.columns.iter().any(|c| c.name == name && !c.hidden);
                let names = left.columns.iter().map(|column| &column.name);
                let names = names.filter(|name| shown(&left, name) && shown(&right, name));
                names.map(Name::exact).collect()
            }
        };
        let (scope, condition) = merge(&shared, preserved, left, right)?;
        *constraint = JoinConstraint::On(condition);
        Ok(scope)
    }
}

fn using_name(name: &ast::ObjectName) -> Result<Name> {
    match name.0.as_slice() {
        [ast::ObjectNamePart::Identifier(ident)] => Ok(Name::from(ident)),
        _ => Err(Error::syntax(format!("USING takes bare column names, not {name}"))),
    }
}

/// Joins two scopes on their `shared` columns, which become one each and come first.
fn merge(
    shared: &[Name],
    preserved: Preserved,
    mut left: Scope,
    mut right: Scope,
) -> Result<(Scope, ast::Expr)> {
    let take = |name: &Name, scope: &mut Scope, side: &str| match pick(
        "column",
        name,
        scope.columns.iter().enumerate(),
        |(_, column)| &column.name,
    )? {
        Some((position, _)) => Ok(scope.columns.remove(position)),
        None => Err(no_such_column(name, &scope.columns)
            .with_detail(format_args!("USING needs it on the {side} side of the join."))),
    };
    let (mut merged, mut equalities) = (Vec::new(), Vec::new());
    for name in shared {
        let (from_left, from_right) = (take(name, &mut left, "left")?, take(name, &mut right, "right")?);
        equalities.push(syntax::binary(
            from_left.value.clone(),
            BinaryOperator::Eq,
            from_right.value.clone(),
        ));
        let value = match preserved {
            Preserved::Left => from_left.value,
            Preserved::Right => from_right.value,
            Preserved::Both => syntax::call("coalesce", [from_left.value, from_right.value]),
        };
        merged.push(Column { name: from_left.name, value, hidden: false });
    }
    let mut scope = left.beside(right)?;
    scope.columns.splice(0..0, merged);
    let condition = equalities.into_iter().reduce(|all, next| syntax::binary(all, BinaryOperator::And, next));
    Ok((scope, condition.unwrap_or_else(|| ast::Expr::value(ast::Value::Boolean(true)))))
}
