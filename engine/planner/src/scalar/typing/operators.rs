//! The operands of comparisons, arithmetic and `||`.

use std::mem;

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::DFSchema;
use datafusion::error::Result;
use datafusion::logical_expr::binary::BinaryTypeCoercer;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator, binary_expr};
use skein_dialect::ast::BinaryOperator;

use super::common_type::{INTERVAL, Operand, Purpose};
use super::operands::{as_condition, convert, is_untyped, operand, unify};
use super::settle_expr;
use crate::scalar::decimal::narrowest_decimal;
use crate::scalar::functions::decimal_arithmetic::Rounded;
use crate::scalar::kernel::Kernel;

/// Types the operations that DataFusion would refuse, or misjudge, before a plan even exists.
#[derive(Debug)]
pub(in crate::scalar) struct OperatorPlanner;

impl ExprPlanner for OperatorPlanner {
    fn plan_binary_op(&self, raw: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        let op = match raw.op {
            BinaryOperator::Plus => Operator::Plus,
            BinaryOperator::Minus => Operator::Minus,
            BinaryOperator::Multiply => Operator::Multiply,
            BinaryOperator::Divide => Operator::Divide,
            BinaryOperator::Modulo => Operator::Modulo,
            BinaryOperator::StringConcat => Operator::StringConcat,
            _ => return Ok(PlannerResult::Original(raw)),
        };
        let (Ok(left), Ok(right)) = (raw.left.get_type(schema), raw.right.get_type(schema)) else {
            return Ok(PlannerResult::Original(raw));
        };
        let is_refused = op != Operator::StringConcat
            && BinaryTypeCoercer::new(&left, &op, &right).get_result_type().is_err();
        let has_untyped = is_untyped(&raw.left) || is_untyped(&raw.right);
        // Lists are joined by a planner further on.
        if (is_refused || has_untyped) && !left.is_nested() && !right.is_nested() {
            return settle_expr(binary_expr(raw.left, op, raw.right), schema, &[])
                .map(PlannerResult::Planned);
        }
        Ok(PlannerResult::Original(raw))
    }
}

/// Casts the operands in place. Returns a function, if one is to take the operator's place.
pub(super) fn settle(binary: &mut BinaryExpr, schema: &DFSchema) -> Option<Expr> {
    use Operator::*;
    let (left, right) = (&mut *binary.left, &mut *binary.right);
    match binary.op {
        Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom => {
            unify([left, right], Purpose::Compare, schema);
            None
        }
        And | Or => {
            [left, right].into_iter().for_each(|side| as_condition(side, schema));
            None
        }
        StringConcat => {
            concatenation(left, right, schema);
            concatenation(right, left, schema);
            None
        }
        op @ (Plus | Minus | Multiply | Divide | Modulo) => arithmetic(left, op, right, schema),
        _ => None,
    }
}

fn concatenation(part: &mut Expr, other: &Expr, schema: &DFSchema) {
    if is_untyped(part) {
        let is_binary = other.get_type(schema).is_ok_and(|other| other.is_binary());
        convert(part, if is_binary { &DataType::Binary } else { &DataType::Utf8 }, schema);
    }
}

fn arithmetic(left: &mut Expr, op: Operator, right: &mut Expr, schema: &DFSchema) -> Option<Expr> {
    use DataType::*;
    if is_untyped(left) && is_untyped(right) {
        // Not an integer, which JDBC would cut a fraction down to.
        convert(left, &Float64, schema);
    }
    take_type_from(left, op, right, schema);
    take_type_from(right, op, left, schema);

    let (left_type, right_type) = (left.get_type(schema).ok()?, right.get_type(schema).ok()?);
    if left_type.is_numeric() && right_type.is_numeric() {
        if left_type.is_floating() || right_type.is_floating() {
            unify([left, right], Purpose::Compare, schema);
            return None;
        }
        let rounded = Rounded::for_operands(&left_type, op, &right_type)?;
        return Some(rounded.call(vec![mem::take(left), mem::take(right)]));
    }
    if let (Date32 | Timestamp(..), Date32 | Timestamp(..)) = (&left_type, &right_type) {
        unify([left, right], Purpose::Compare, schema);
        return None;
    }
    for (value, own, other) in [(left, &left_type, &right_type), (right, &right_type, &left_type)] {
        match (own, other) {
            (Date32, Interval(_) | Duration(_) | Time64(_)) => {
                convert(value, &Timestamp(TimeUnit::Microsecond, None), schema);
            }
            (Time64(unit), Date32) => {
                convert(value, &Int64, schema);
                convert(value, &Duration(*unit), schema);
            }
            (_, Interval(_)) if own.is_integer() && op == Operator::Multiply => {
                convert(value, &Int64, schema)
            }
            _ => {}
        }
    }
    None
}

/// Gives a quoted literal or an untyped parameter the type that the other operand calls for.
fn take_type_from(value: &mut Expr, op: Operator, other: &Expr, schema: &DFSchema) -> Option<()> {
    use DataType::*;
    let text = match value {
        Expr::Literal(..) | Expr::Placeholder(_) => match operand(value, schema)? {
            Operand::Quoted(text) => text,
            Operand::Typed(_) => is_untyped(value).then_some(None)?,
        },
        _ => return None,
    };
    let wanted = match (other.get_type(schema).ok()?, op) {
        (Date32, Operator::Plus) if text.is_none_or(|days| days.parse::<i32>().is_ok()) => Int32,
        (Date32 | Timestamp(..) | Time64(_) | Duration(_), Operator::Plus)
        | (Duration(_), Operator::Minus) => INTERVAL,
        (Interval(_), Operator::Multiply) => Int64,
        (Decimal128(..), _) if text.is_some() => narrowest_decimal(text),
        // The other operand says nothing of how large a parameter may be.
        (Decimal128(precision, scale), _) => Decimal128(precision.max(PARAMETER_PRECISION), scale),
        (same, _) if same.is_numeric() || same.is_temporal() => same,
        _ => return None,
    };
    convert(value, &wanted, schema);
    Some(())
}

const PARAMETER_PRECISION: u8 = 28;
