//! Arithmetic that fails where DataFusion's would wrap, outgrow its type or divide by zero.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::compute::kernels::numeric;
use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Decimal128Type, Float64Type};
use arrow::error::ArrowError;
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::binary::BinaryTypeCoercer;
use datafusion::logical_expr::{Expr, Operator};
use serde::{Deserialize, Serialize};

use super::narrow_decimals;
use crate::scalar::kernel::{Arguments, Kernel, invalid};

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(in crate::scalar) struct Checked {
    #[serde(with = "crate::scalar::encoding::sign")]
    op: Operator,
    result: DataType,
}

impl Checked {
    /// `None` if the plain operator cannot go wrong.
    pub(in crate::scalar) fn for_operands(
        left: &DataType,
        op: Operator,
        right: &DataType,
    ) -> Result<Option<Self>> {
        if !left.is_numeric() || !right.is_numeric() {
            return Ok(None);
        }
        let result = BinaryTypeCoercer::new(left, &op, right).get_result_type()?;
        let divides = matches!(op, Operator::Divide | Operator::Modulo);
        let needs_check = match result {
            // Any lesser precision was chosen to hold every result.
            DataType::Decimal128(precision, _) => precision == DECIMAL128_MAX_PRECISION && !divides,
            _ if divides => result.is_floating(),
            _ => result.is_integer(),
        };
        Ok(needs_check.then_some(Self { op, result }))
    }

    /// For two decimals, with which it is also the faster.
    pub(in crate::scalar) fn for_decimals(
        left: &DataType,
        op: Operator,
        right: &DataType,
    ) -> Result<Option<Self>> {
        if !matches!((left, right), (DataType::Decimal128(..), DataType::Decimal128(..))) {
            return Ok(None);
        }
        Ok(Some(Self { op, result: BinaryTypeCoercer::new(left, &op, right).get_result_type()? }))
    }
}

impl Kernel for Checked {
    fn name(&self) -> &str {
        operator_name(self.op)
    }

    fn column_name(&self, operands: &[Expr]) -> String {
        infix_name(self.op, operands)
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.result.clone())
    }

    fn evaluate(&self, arguments: &Arguments) -> Result<ArrayRef> {
        let apply = match self.op {
            Operator::Plus => numeric::add,
            Operator::Minus => numeric::sub,
            Operator::Multiply => numeric::mul,
            Operator::Divide => numeric::div,
            _ => numeric::rem,
        };
        let (left, right) = (arguments.datum(0)?, arguments.datum(1)?);
        if let Some(result) = narrow_decimals::apply(left.as_ref(), self.op, right.as_ref(), &self.result) {
            return Ok(result);
        }
        let result = apply(left.as_ref(), right.as_ref())?;
        match self.result {
            DataType::Decimal128(precision, _) => {
                let decimals = result.as_primitive::<Decimal128Type>();
                decimals.validate_decimal_precision(precision).map_err(|_| out_of_range())?;
            }
            _ if self.result.is_floating() => check_divisors(right.get().0, arguments)?,
            _ => {}
        }
        Ok(result)
    }
}

/// NULL and NaN may be divided by zero, and stay as they are.
fn check_divisors(divisors: &dyn Array, arguments: &Arguments) -> Result<()> {
    let doubles = |array: &dyn Array| {
        cast(array, &DataType::Float64).map(|array| array.as_primitive::<Float64Type>().clone())
    };
    if !doubles(divisors)?.values().contains(&0.0) {
        return Ok(());
    }
    let (dividends, divisors) = (doubles(&arguments.array(0)?)?, doubles(&arguments.array(1)?)?);
    let mut rows = dividends.iter().zip(&divisors);
    if rows.any(|(dividend, divisor)| {
        divisor == Some(0.0) && dividend.is_some_and(|dividend| !dividend.is_nan())
    }) {
        return Err(ArrowError::DivideByZero.into());
    }
    Ok(())
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(in crate::scalar) struct Negate;

impl Kernel for Negate {
    fn name(&self) -> &str {
        "negate"
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments.first().cloned().unwrap_or(DataType::Null))
    }

    fn evaluate(&self, arguments: &Arguments) -> Result<ArrayRef> {
        Ok(numeric::neg(&arguments.array(0)?)?)
    }
}

pub(super) fn out_of_range() -> DataFusionError {
    invalid("value out of range")
}

pub(super) fn operator_name(op: Operator) -> &'static str {
    match op {
        Operator::Plus => "add",
        Operator::Minus => "subtract",
        Operator::Multiply => "multiply",
        Operator::Divide => "divide",
        _ => "remainder",
    }
}

/// The operator's own name for its column, so that a plan's names do not change.
pub(super) fn infix_name(op: Operator, operands: &[Expr]) -> String {
    let operands: Vec<_> = operands.iter().map(|operand| operand.schema_name().to_string()).collect();
    operands.join(&format!(" {op} "))
}
