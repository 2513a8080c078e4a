//! Casts, whether written, implied by an operator or made by assigning to a column.
//!
//! A cast that Arrow does as PostgreSQL would stays a cast. Any other becomes a function, which also
//! keeps the simplifier from moving it to the other side of a comparison: `d::int = 2` is not `d = 2`.

mod literals;
mod moments;
mod nested;
mod numbers;
mod spans;
mod text;

use std::fmt::Debug;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::CastOptions;
use arrow::datatypes::{DataType, Field, FieldRef, IntervalUnit};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::preimage::PreimageResult;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Cast, ColumnarValue, Expr, ExprSchemable, cast, lit};
use serde::{Deserialize, Serialize};
use skein_dialect::ast;

pub(crate) use self::nested::is_assignable;
use self::text::TextForm;
pub(super) use self::text::from_hex;
use super::kernel::{Arguments, Kernel, invalid};
use super::zone::Zone;

/// The target of a cast has a name only if the statement asked for the cast.
const WRITTEN: &str = "written";

/// The target of `CAST(x AS sql)`.
pub(crate) fn written_type(sql: &ast::DataType, data_type: DataType) -> FieldRef {
    Arc::new(Field::new(TextForm::of(sql).map_or(WRITTEN, TextForm::name), data_type, true))
}

/// A cast that stands whatever other values are beside it.
pub(crate) fn written_cast(value: Expr, to: DataType) -> Expr {
    Expr::Cast(Cast::new_from_field(Box::new(value), Arc::new(Field::new(WRITTEN, to, true))))
}

/// `JSON` or `UUID`, if the cast is to one of them.
pub(crate) fn text_form_of(cast: &Cast) -> Option<&'static str> {
    TextForm::named(cast.field.name()).map(TextForm::name)
}

pub(crate) fn is_written(cast: &Cast) -> bool {
    !cast.field.name().is_empty()
}

pub(super) fn plan_cast(
    value: Expr,
    target: &Field,
    tries: bool,
    schema: &DFSchema,
    zone: &str,
) -> Result<Expr> {
    let (to, form) = (target.data_type().clone(), TextForm::named(target.name()));
    let is_plain = !tries
        && form.is_none()
        && Caster::new(zone)?.own_conversion(&value.get_type(schema)?, &to).is_none();
    if is_plain {
        return Ok(cast(value, to));
    }
    let function = CastFunction { to, form, tries, zone: zone.to_owned() };
    match value {
        // A bad literal is an error even if no row ever comes.
        Expr::Literal(value, _) => {
            ScalarValue::try_from_array(&function.apply(&value.to_array()?)?, 0).map(lit)
        }
        value => Ok(function.call(vec![value])),
    }
}

type Conversion = fn(&Caster, &ArrayRef, &DataType) -> Result<ArrayRef>;

pub(crate) struct Caster {
    zone: Zone,
    /// A value that does not convert becomes NULL.
    tries: bool,
}

impl Caster {
    pub(crate) fn new(zone: &str) -> Result<Self> {
        Ok(Self { zone: Zone::named(zone)?, tries: false })
    }

    pub(crate) fn cast(&self, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
        self.own_conversion(array.data_type(), to).unwrap_or(Self::by_arrow)(self, array, to)
    }

    fn own_conversion(&self, from: &DataType, to: &DataType) -> Option<Conversion> {
        use DataType::*;
        Some(match (from, to) {
            _ if from == to => return None,
            (Dictionary(_, values), _) => return self.own_conversion(values, to).and(Some(nested::unpack)),
            (List(from) | LargeList(from) | FixedSizeList(from, _), List(to)) => {
                return self.own_conversion(from.data_type(), to.data_type()).and(Some(nested::list));
            }
            (Struct(from), Struct(to)) if nested::needs_own_conversion(self, from, to) => nested::fields,
            (_, List(_)) if from.is_string() => literals::list,
            (_, Struct(_)) if from.is_string() => literals::row,

            _ if from.is_floating() && to.is_integer() => numbers::float_to_integer,
            _ if from.is_decimal() && to.is_integer() => numbers::decimal_to_integer,
            _ if from.is_decimal() && to.is_floating() => numbers::decimal_to_float,
            (_, Decimal128(..) | Decimal256(..)) if from.is_floating() || from.is_string() => {
                numbers::digits_to_decimal
            }
            (Decimal128(_, from) | Decimal256(_, from), Decimal128(_, to)) if to < from => Self::by_arrow,

            (Timestamp(from_unit, from_zone), Timestamp(to_unit, to_zone))
                if from_unit == to_unit
                    && (self.zone.is_utc() || from_zone.is_some() == to_zone.is_some()) =>
            {
                return None;
            }
            (Timestamp(..), Timestamp(..) | Date32 | Time64(_)) | (Date32, Timestamp(..)) => moments::convert,
            (_, Timestamp(..)) if from.is_string() => moments::parse,
            (_, Date32 | Time64(_)) if from.is_string() => moments::parse_part,
            (Timestamp(..), _) if to.is_string() => moments::show,
            (_, Interval(IntervalUnit::MonthDayNano)) if from.is_string() => spans::parse,
            (Interval(_), Duration(_)) => spans::interval_to_duration,
            (Duration(_), Interval(IntervalUnit::MonthDayNano)) => spans::duration_to_interval,
            (_, Binary | LargeBinary | BinaryView) if from.is_string() => text::to_bytes,
            _ => return None,
        })
    }

    fn by_arrow(&self, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
        let options = CastOptions { safe: self.tries, ..CastOptions::default() };
        ColumnarValue::Array(Arc::clone(array)).cast_to(to, Some(&options))?.into_array(array.len())
    }

    /// Converts each value that is not NULL. `kind` names the new type in errors.
    fn each<V: Copy + Debug, T>(
        &self,
        values: impl IntoIterator<Item = Option<V>>,
        kind: &str,
        convert: impl Fn(V) -> Option<T>,
    ) -> Result<Vec<Option<T>>> {
        let one = |value: Option<V>| match value.map(|value| (value, convert(value))) {
            Some((value, None)) if !self.tries => {
                Err(invalid(format!("invalid value for type {kind}: {value:?}")))
            }
            converted => Ok(converted.and_then(|(_, converted)| converted)),
        };
        values.into_iter().map(one).collect()
    }
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct CastFunction {
    to: DataType,
    form: Option<TextForm>,
    tries: bool,
    zone: String,
}

impl CastFunction {
    fn apply(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let caster = Caster { zone: Zone::named(&self.zone)?, tries: self.tries };
        match self.form {
            Some(form) => form.apply(&caster, array),
            None => caster.cast(array, &self.to),
        }
    }
}

impl Kernel for CastFunction {
    fn name(&self) -> &str {
        if self.tries { "try_cast" } else { "cast" }
    }

    /// As for any cast, which keeps a plan's names from changing.
    fn column_name(&self, arguments: &[Expr]) -> String {
        arguments.iter().map(|value| value.schema_name().to_string()).collect()
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.to.clone())
    }

    fn makes_nulls(&self) -> bool {
        self.tries
    }

    fn evaluate(&self, arguments: &Arguments) -> Result<ArrayRef> {
        self.apply(&arguments.array(0)?)
    }

    fn preimage(
        &self,
        arguments: &[Expr],
        result: &Expr,
        context: &SimplifyContext,
    ) -> Option<PreimageResult> {
        let value = arguments.first().filter(|_| !self.tries)?;
        let result = result.as_literal().filter(|result| result.data_type() == self.to)?;
        let range =
            moments::preimage(&context.get_data_type(value).ok()?, result, Zone::named(&self.zone).ok()?)?;
        Some(PreimageResult::Range { expr: value.clone(), interval: Box::new(range) })
    }
}
