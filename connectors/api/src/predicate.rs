//! The plain part of a filter: what a source can act on without evaluating expressions.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

/// A column, then the struct fields to follow within it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldPath(pub Vec<String>);

impl FieldPath {
    /// Reads `column`, or a chain of field accesses on one.
    pub fn of(expr: &Expr) -> Option<Self> {
        match expr {
            Expr::Column(column) => Some(Self(vec![column.name.clone()])),
            Expr::ScalarFunction(call) if call.name() == "get_field" => {
                let (base, names) = call.args.split_first()?;
                let mut path = Self::of(base)?;
                for name in names {
                    path.0.push(name.as_literal()?.try_as_str()??.to_owned());
                }
                Some(path)
            }
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
}

/// A condition on fields and constants. No constant is NULL, each has the type of its field, and
/// a NULL field satisfies nothing but `IsNull`.
///
/// `get_field` also looks up keys in maps, so check a path against the schema before trusting it.
#[derive(Clone, Debug, PartialEq)]
pub enum Predicate {
    Compare(FieldPath, Comparison, ScalarValue),
    In(FieldPath, Vec<ScalarValue>),
    IsNull(FieldPath),
    IsNotNull(FieldPath),
    And(Box<Predicate>, Box<Predicate>),
    Or(Box<Predicate>, Box<Predicate>),
}

impl Predicate {
    /// The predicate that keeps exactly the rows that `filter` keeps, if there is one.
    pub fn of(filter: &Expr) -> Option<Self> {
        Self::within_depth(filter, 64)
    }

    /// Bounding the depth lets every connector walk a predicate by plain recursion.
    fn within_depth(filter: &Expr, depth: usize) -> Option<Self> {
        let operand = |expr| Self::within_depth(expr, depth.checked_sub(1)?).map(Box::new);
        let boolean =
            |expr, value| Some(Self::Compare(FieldPath::of(expr)?, Comparison::Eq, ScalarValue::from(value)));
        match filter {
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => {
                Some(Self::And(operand(left)?, operand(right)?))
            }
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
                Some(Self::Or(operand(left)?, operand(right)?))
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                Self::comparison(left, *op, right).or_else(|| Self::comparison(right, op.swap()?, left))
            }
            Expr::InList(InList { expr, list, negated: false }) => {
                Some(Self::In(FieldPath::of(expr)?, list.iter().map(constant).collect::<Option<_>>()?))
            }
            Expr::IsNull(expr) => FieldPath::of(expr).map(Self::IsNull),
            Expr::IsNotNull(expr) => FieldPath::of(expr).map(Self::IsNotNull),
            Expr::Not(expr) | Expr::IsFalse(expr) => boolean(expr, false),
            Expr::IsTrue(expr) => boolean(expr, true),
            other => boolean(other, true),
        }
    }

    fn comparison(field: &Expr, operator: Operator, value: &Expr) -> Option<Self> {
        let comparison = match operator {
            Operator::Eq => Comparison::Eq,
            Operator::NotEq => Comparison::NotEq,
            Operator::Lt => Comparison::Lt,
            Operator::LtEq => Comparison::LtEq,
            Operator::Gt => Comparison::Gt,
            Operator::GtEq => Comparison::GtEq,
            _ => return None,
        };
        Some(Self::Compare(FieldPath::of(field)?, comparison, constant(value)?))
    }
}

fn constant(expr: &Expr) -> Option<ScalarValue> {
    expr.as_literal().filter(|value| !value.is_null()).cloned()
}

#[cfg(test)]
mod tests {
    use datafusion::functions::core::expr_ext::FieldAccessor;
    use datafusion::prelude::{col, lit};

    use super::*;

    #[test]
    fn a_constant_on_the_left_turns_the_comparison_round() {
        assert_eq!(
            Predicate::of(&lit(5).lt(col("meta").field("offset"))),
            Some(Predicate::Compare(
                FieldPath(vec!["meta".into(), "offset".into()]),
                Comparison::Gt,
                5.into()
            ))
        );
    }

    #[test]
    fn nothing_inexact_is_a_predicate() {
        let null = || lit(ScalarValue::Int32(None));
        for filter in [
            col("a").eq(col("b")),
            col("a").eq(null()),
            (col("a") + lit(1)).gt(lit(2)),
            col("a").in_list(vec![lit(1), null()], false),
            col("a").in_list(vec![lit(1)], true),
            col("a").eq(lit(1)).or(col("b").like(lit("x%"))),
        ] {
            assert_eq!(Predicate::of(&filter), None, "{filter}");
        }
    }
}
