//! Arithmetic and casts. Each is done in a type that its operands' types prove cannot overflow, so
//! the database never fails on a row that Skein would not have looked at.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::binary::BinaryTypeCoercer;
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{Expr, Operator};

use super::term::Kind;
use super::{Constant, Number, Scope, Term};
use crate::column::{capacity, scale};

/// The magnitude of the least 64-bit integer.
const LONG: f64 = (1_u64 << 63) as f64;
/// A double holds every integer up to this.
const WHOLE_DOUBLES: f64 = (1_u64 << 53) as f64;

impl Scope<'_> {
    pub(super) fn operator(self, left: &Expr, op: Operator, right: &Expr) -> Option<Term> {
        let (left, right) = (self.comparable(left)?, self.comparable(right)?);
        let result = BinaryTypeCoercer::new(&left.data_type, &op, &right.data_type).get_result_type().ok()?;
        self.arithmetic(&left, op, &right, result)
    }

    /// The planner puts functions of these names in the place of operators that could overflow.
    pub(super) fn checked_operator(self, call: &ScalarFunction, left: &Expr, right: &Expr) -> Option<Term> {
        let op = match call.name() {
            "add" => Operator::Plus,
            "subtract" => Operator::Minus,
            "multiply" => Operator::Multiply,
            _ => return None,
        };
        let (left, right) = (self.comparable(left)?, self.comparable(right)?);
        let result = call.func.return_type(&[left.data_type.clone(), right.data_type.clone()]).ok()?;
        self.arithmetic(&left, op, &right, result)
    }

    pub(super) fn negate(self, operand: &Expr) -> Option<Term> {
        let (zero, operand) = (Term::constant(self.dialect, &0.into())?, self.comparable(operand)?);
        self.arithmetic(&zero, Operator::Minus, &operand, operand.data_type.clone())
    }

    fn arithmetic(self, left: &Term, op: Operator, right: &Term, result: DataType) -> Option<Term> {
        let (left_scale, right_scale) = (scale(&left.data_type)?, scale(&right.data_type)?);
        let (magnitude, exact_scale) = match op {
            Operator::Plus | Operator::Minus => {
                (left.magnitude + right.magnitude, left_scale.max(right_scale))
            }
            Operator::Multiply => {
                (left.magnitude.max(1.0) * right.magnitude.max(1.0), left_scale.checked_add(right_scale)?)
            }
            _ => return self.division(left, op, right, result),
        };
        // A double may have rounded the bound down.
        let magnitude = magnitude.next_up();
        // Skein rounds a product that is too long for its type.
        if scale(&result)? != exact_scale {
            return None;
        }
        let is_small = result.is_integer() && magnitude < LONG;
        if !is_small && !self.holds(magnitude, exact_scale) {
            return None;
        }
        let widen = |operand: &Term, scale| {
            self.dialect.cast(&operand.sql, if is_small { Number::Integer } else { Number::Decimal(scale) })
        };
        // MySQL would take an unsigned constant's result as unsigned.
        let needs_no_cast = right.is_constant() && right.magnitude < LONG;
        let right_sql = if needs_no_cast { right.sql.clone() } else { widen(right, right_scale) };
        let sql = format!("({} {op} {right_sql})", widen(left, left_scale));
        Some(Term { magnitude, ..Term::computed(sql, result, [left, right]) })
    }

    fn division(self, left: &Term, op: Operator, right: &Term, result: DataType) -> Option<Term> {
        let Kind::Constant(divisor) = &right.kind else { return None };
        let cannot_fail = matches!(Constant::of(divisor)?, Constant::Integer(..-1 | 1..));
        if !cannot_fail || !result.is_signed_integer() || left.magnitude > LONG {
            return None;
        }
        let (symbol, magnitude) = match op {
            Operator::Divide => (self.dialect.abilities().integer_division, left.magnitude / right.magnitude),
            _ => ("%", right.magnitude),
        };
        let sql = format!("({} {symbol} {})", self.dialect.cast(&left.sql, Number::Integer), right.sql);
        Some(Term { magnitude, ..Term::computed(sql, result, [left]) })
    }

    /// Whether the database has a decimal type for every such number.
    pub(super) fn holds(self, magnitude: f64, scale: i8) -> bool {
        self.dialect.abilities().decimals.is_some_and(|(digits, finest)| {
            scale <= finest && magnitude.log10() + f64::from(scale) < f64::from(digits - 1)
        })
    }

    /// Only a cast that changes no value. The databases compare exact numbers of any two types rightly,
    /// so most need no SQL.
    pub(super) fn cast(self, value: Term, to: &DataType) -> Option<Term> {
        use DataType::{Binary, BinaryView, Decimal128, Float64, LargeBinary};
        let from = &value.data_type;
        let is_bytes = |data_type: &DataType| matches!(data_type, Binary | BinaryView | LargeBinary);
        let keeps_value = match to {
            Float64 if from.is_integer() && value.magnitude <= WHOLE_DOUBLES => {
                let sql = self.dialect.cast(&value.sql, Number::Double);
                return Some(Term { magnitude: value.magnitude, ..Term::computed(sql, Float64, [&value]) });
            }
            Decimal128(_, finer) => {
                let fits = value.magnitude.min(capacity(from)) <= capacity(to)
                    && self.holds(value.magnitude, *finer);
                fits && scale(from).is_some_and(|own| own <= *finer)
            }
            _ if to.is_integer() => from.is_integer() && is_within(from, to),
            _ => from == to || from.is_string() && to.is_string() || is_bytes(from) && is_bytes(to),
        };
        let kind = match &value.kind {
            Kind::Constant(constant) => Kind::Constant(constant.cast_to(to).ok()?),
            other => other.clone(),
        };
        let is_finer = scale(to) > scale(from);
        let cast = keeps_value.then(|| Term { data_type: to.clone(), kind, ..value })?;
        Some(if is_finer { self.off_index(cast) } else { cast })
    }
}

/// Whether one integer type holds every value of another.
fn is_within(from: &DataType, to: &DataType) -> bool {
    [ScalarValue::min(from), ScalarValue::max(from)].iter().flatten().all(|limit| limit.cast_to(to).is_ok())
}
