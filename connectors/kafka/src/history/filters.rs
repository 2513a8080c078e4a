//! Restating a topic's filters for its Iceberg table, so that files and row groups can be skipped.

use std::sync::Arc;

use arrow::datatypes::{DataType, Schema};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, ScalarValue};
use datafusion::functions::core::expr_ext::FieldAccessor;
use datafusion::logical_expr::{Expr, Operator, binary_expr};
use datafusion::physical_expr::expressions::{CastExpr, Column as ColumnAt};
use datafusion::physical_expr::{PhysicalExpr, split_conjunction};
use datafusion::prelude::lit;
use skein_api::{Comparison, FieldPath, Predicate};

use super::{Conversion, Layout};

/// Which of the table's rows may match.
pub(super) enum Restated {
    None,
    Those(Box<Expr>),
    Any,
}

/// Where the values of one of the topic's fields come from.
enum Origin<'a> {
    Nowhere,
    /// A stored field whose values are only cast.
    Field(Vec<&'a str>, &'a DataType),
    Elsewhere,
}

pub(super) fn stored_field(path: &[&str]) -> Expr {
    let column = Expr::Column(Column::new_unqualified(path.first().copied().unwrap_or_default()));
    path.iter().skip(1).fold(column, |parent, name| parent.field(*name))
}

impl Layout {
    pub(super) fn restate(&self, filter: &Expr) -> Restated {
        Predicate::of(filter).map_or(Restated::Any, |predicate| self.restate_predicate(&predicate))
    }

    fn restate_predicate(&self, predicate: &Predicate) -> Restated {
        use Restated::{Any, None, Those};
        match predicate {
            Predicate::And(left, right) => {
                match (self.restate_predicate(left), self.restate_predicate(right)) {
                    (None, _) | (_, None) => None,
                    (Any, other) | (other, Any) => other,
                    (Those(left), Those(right)) => Those(left.and(*right).into()),
                }
            }
            Predicate::Or(left, right) => match (self.restate_predicate(left), self.restate_predicate(right))
            {
                (Any, _) | (_, Any) => Any,
                (None, other) | (other, None) => other,
                (Those(left), Those(right)) => Those(left.or(*right).into()),
            },
            Predicate::IsNull(path) => self.test(path, Any, |field, _| Some(field.is_null())),
            Predicate::IsNotNull(path) => self.test(path, None, |field, _| Some(field.is_not_null())),
            Predicate::In(path, values) => self.test(path, None, |field, stored| {
                Some(field.in_list(
                    values.iter().map(|value| constant(value, stored)).collect::<Option<_>>()?,
                    false,
                ))
            }),
            Predicate::Compare(path, comparison, value) => self.test(path, None, |field, stored| {
                Some(binary_expr(field, operator(*comparison), constant(value, stored)?))
            }),
        }
    }

    fn test(
        &self,
        path: &FieldPath,
        of_nulls: Restated,
        test: impl Fn(Expr, &DataType) -> Option<Expr>,
    ) -> Restated {
        match self.origin(&path.0) {
            Origin::Nowhere => of_nulls,
            Origin::Field(path, stored) => {
                test(stored_field(&path), stored).map_or(Restated::Any, |test| Restated::Those(test.into()))
            }
            Origin::Elsewhere => Restated::Any,
        }
    }

    fn origin(&self, mut path: &[String]) -> Origin<'_> {
        let (mut conversion, mut names) = (&self.row, Vec::new());
        let (mut fields, mut stored) = (Some(self.stored.fields()), None);
        loop {
            match (conversion, path, stored) {
                (Conversion::Null, ..) => return Origin::Nowhere,
                (Conversion::Cast, [], Some(stored)) => return Origin::Field(names, stored),
                (Conversion::Struct(members), [name, rest @ ..], _)
                    if let Some(member) = members.get(name) =>
                {
                    (conversion, path) = (member, rest);
                }
                (Conversion::Member(name, inner), ..)
                    if let Some((_, field)) = fields.and_then(|its| its.find(name)) =>
                {
                    names.push(name.as_str());
                    (conversion, stored) = (inner, Some(field.data_type()));
                    fields = if let DataType::Struct(inner) = field.data_type() { Some(inner) } else { None };
                }
                _ => return Origin::Elsewhere,
            }
        }
    }

    /// Those of the hints on `wanted` that can be put in terms of `read`. A dynamic filter stays live.
    pub(super) fn restate_hints(
        &self,
        hints: &[Arc<dyn PhysicalExpr>],
        wanted: &Schema,
        read: &Schema,
    ) -> Vec<Arc<dyn PhysicalExpr>> {
        let stand_in = |column: &ColumnAt| -> Option<Arc<dyn PhysicalExpr>> {
            let field = wanted.fields().get(column.index())?;
            let Origin::Field(path, stored) = self.origin(std::slice::from_ref(field.name())) else {
                return None;
            };
            let ([name], to) = (&path[..], field.data_type()) else { return None };
            let column = Arc::new(ColumnAt::new(name, read.index_of(name).ok()?));
            if stored == to {
                return Some(column);
            }
            (stored.is_string() && to.is_string())
                .then(|| Arc::new(CastExpr::new(column, to.clone(), None)) as _)
        };
        let restate = |hint: &Arc<dyn PhysicalExpr>| {
            let mut is_usable = true;
            let restated = Arc::clone(hint).transform_up(|node| {
                let replacement = node.downcast_ref::<ColumnAt>().map(stand_in);
                is_usable &= !matches!(replacement, Some(None));
                Ok(replacement.flatten().map_or(Transformed::no(node), Transformed::yes))
            });
            restated.ok().filter(|_| is_usable).map(|restated| restated.data)
        };
        hints.iter().flat_map(split_conjunction).filter_map(restate).collect()
    }
}

/// The same value as the stored type, if values of both types are in the same order.
fn constant(value: &ScalarValue, stored: &DataType) -> Option<Expr> {
    let own = value.data_type();
    let is_alike = own == *stored
        || own.is_string() && stored.is_string()
        || own.is_integer() && stored.is_integer()
        || matches!(
            (&own, stored),
            (DataType::Timestamp(..), DataType::Timestamp(..))
                | (DataType::Decimal128(..), DataType::Decimal128(..))
        );
    let converted = value.cast_to(stored).ok().filter(|_| is_alike)?;
    converted.cast_to(&own).is_ok_and(|back| back == *value).then(|| lit(converted))
}

fn operator(comparison: Comparison) -> Operator {
    match comparison {
        Comparison::Eq => Operator::Eq,
        Comparison::NotEq => Operator::NotEq,
        Comparison::Lt => Operator::Lt,
        Comparison::LtEq => Operator::LtEq,
        Comparison::Gt => Operator::Gt,
        Comparison::GtEq => Operator::GtEq,
    }
}
