//! Quotients of decimals, and products too long for any type, rounded to a useful scale.
//!
//! Arrow would cut a quotient off four digits past its dividend's, and keep every digit of a
//! product's fraction even where that leaves no room before the point.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Decimal128Array};
use arrow::compute::try_binary;
use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Decimal128Type, DecimalType, i256};
use arrow::error::ArrowError;
use datafusion::common::internal_err;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Operator};
use serde::{Deserialize, Serialize};

use super::arithmetic::{infix_name, operator_name};
use crate::scalar::decimal::{Exact, decimal_type, rounded_quotient};
use crate::scalar::kernel::{Arguments, Kernel};

/// Neither is ever less than an operand's own scale.
const QUOTIENT_SCALE: i32 = 16;
const LONG_PRODUCT_SCALE: i32 = 20;

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(in crate::scalar) struct Rounded {
    #[serde(with = "crate::scalar::encoding::sign")]
    op: Operator,
    result: DataType,
}

impl Rounded {
    /// `None` if the plain operator is exact.
    pub(in crate::scalar) fn for_operands(left: &DataType, op: Operator, right: &DataType) -> Option<Self> {
        if !left.is_decimal() && !right.is_decimal() {
            return None;
        }
        let ((left_whole, left_scale), (right_whole, right_scale)) = (digits(left)?, digits(right)?);
        let finest = left_scale.max(right_scale);
        let result = match op {
            Operator::Divide => decimal_type(left_whole + right_scale + 1, finest.max(QUOTIENT_SCALE)),
            Operator::Multiply => {
                let (whole, exact, scale) =
                    (left_whole + right_whole, left_scale + right_scale, finest.max(LONG_PRODUCT_SCALE));
                (whole + exact > DECIMAL128_MAX_PRECISION.into() && exact > scale)
                    .then(|| decimal_type(whole + 1, scale))?
            }
            _ => return None,
        };
        Some(Self { op, result })
    }
}

/// How many there are before and after the point.
fn digits(number: &DataType) -> Option<(i32, i32)> {
    match number {
        DataType::Decimal128(precision, scale @ 0..) => {
            Some((i32::from(*precision) - i32::from(*scale), (*scale).into()))
        }
        _ => number.is_integer().then_some((u64::MAX.ilog10().cast_signed() + 1, 0)),
    }
}

impl Kernel for Rounded {
    fn name(&self) -> &str {
        operator_name(self.op)
    }

    fn column_name(&self, operands: &[Expr]) -> String {
        infix_name(self.op, operands)
    }

    fn coerce(&self, operands: &[DataType]) -> Result<Vec<DataType>> {
        let as_decimal =
            |own: &DataType| digits(own).map_or(own.clone(), |(whole, scale)| decimal_type(whole, scale));
        Ok(operands.iter().map(as_decimal).collect())
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.result.clone())
    }

    fn evaluate(&self, arguments: &Arguments) -> Result<ArrayRef> {
        let (left, right) = (arguments.array(0)?, arguments.array(1)?);
        let (Some(left), Some(right), DataType::Decimal128(precision, scale)) = (
            left.as_primitive_opt::<Decimal128Type>(),
            right.as_primitive_opt::<Decimal128Type>(),
            &self.result,
        ) else {
            return internal_err!("an operand is not a decimal");
        };
        let (left_scale, right_scale) = (i32::from(left.scale()), i32::from(right.scale()));
        let result: Decimal128Array = try_binary(left, right, |left, right| {
            let (left, right) = (i256::from_i128(left), i256::from_i128(right));
            let digits = match self.op {
                Operator::Divide if right == i256::ZERO => return Err(ArrowError::DivideByZero),
                Operator::Divide => Exact { digits: left, scale: left_scale }
                    .at_scale(i32::from(*scale) + right_scale)
                    .and_then(|dividend| rounded_quotient(dividend, right)),
                _ => Exact { digits: left.wrapping_mul(right), scale: left_scale + right_scale }
                    .at_scale((*scale).into()),
            };
            digits
                .and_then(i256::to_i128)
                .filter(|digits| Decimal128Type::is_valid_decimal_precision(*digits, *precision))
                .ok_or_else(|| {
                    ArrowError::ArithmeticOverflow(format!(
                        "The result must fit NUMERIC({precision}, {scale})."
                    ))
                })
        })?;
        Ok(Arc::new(result.with_data_type(self.result.clone())))
    }
}
