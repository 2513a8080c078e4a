//! Functions that can make gigabytes of a few bytes ask the memory pool first. An allocation that fails
//! would end the process.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array};
use arrow::compute::cast;
use arrow::compute::kernels::length::length;
use arrow::datatypes::{DataType, FieldRef, Float64Type, IntervalMonthDayNanoType, TimeUnit};
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};

/// About how many bytes a row's result has.
type Size = fn(&Row) -> f64;

struct Row {
    /// Of each argument.
    magnitudes: Vec<f64>,
    /// For each argument, on average.
    bytes: Vec<f64>,
    among: f64,
}

const FUNCTIONS: [(&str, Size); 8] = [
    ("repeat", |row| row.magnitudes[0] * row.magnitudes[1]),
    ("lpad", |row| row.magnitudes[1]),
    ("rpad", |row| row.magnitudes[1]),
    // The worst case is far from the usual one, so it is allowed for in just one row.
    ("replace", |row| row.magnitudes[0] / row.magnitudes[1].max(1.0) * row.magnitudes[2] / row.among),
    ("array_repeat", |row| row.magnitudes[1] * row.bytes[0].max(ELEMENT_BYTES)),
    ("array_resize", |row| {
        row.magnitudes[1] * row.bytes.get(2).map_or(ELEMENT_BYTES, |of| of.max(ELEMENT_BYTES))
    }),
    ("range", series),
    ("generate_series", series),
];

const ELEMENT_BYTES: f64 = 8.0;
/// A result is copied as it grows, and again if it becomes a constant.
const COPIES: f64 = 3.0;
const DAY_SECONDS: f64 = 86_400.0;

fn series(row: &Row) -> f64 {
    let (start, stop, step) = match row.magnitudes[..] {
        [stop] => (0.0, stop, 1.0),
        [start, stop] => (start, stop, 1.0),
        [start, stop, step] => (start, stop, step),
        _ => return 0.0,
    };
    if step == 0.0 { 0.0 } else { (stop - start) / step * ELEMENT_BYTES }
}

pub(in crate::scalar) fn guard(state: &mut SessionState) -> Result<()> {
    for (name, size) in FUNCTIONS {
        let (stock, pool) = (state.udf(name)?, Arc::clone(&state.runtime_env().memory_pool));
        state.register_udf(Arc::new(ScalarUDF::from(Growing { stock, size, pool })))?;
    }
    Ok(())
}

/// A number itself, the length of text, and a time or an interval in seconds.
fn magnitudes(values: &ArrayRef) -> Result<Float64Array> {
    let as_float = |values: &dyn Array| -> Result<Float64Array> {
        Ok(cast(values, &DataType::Float64)?.as_primitive::<Float64Type>().clone())
    };
    match values.data_type() {
        numeric if numeric.is_numeric() => as_float(values),
        text if text.is_string() => as_float(&length(values)?),
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => {
            as_float(&cast(&cast(values, &DataType::Timestamp(TimeUnit::Second, None))?, &DataType::Int64)?)
        }
        _ => Ok(match values.as_primitive_opt::<IntervalMonthDayNanoType>() {
            Some(spans) => spans.unary(|span| {
                (f64::from(span.months) * 30.0 + f64::from(span.days)) * DAY_SECONDS
                    + span.nanoseconds as f64 / 1e9
            }),
            None => Float64Array::from_value(0.0, values.len()),
        }),
    }
}

#[derive(Debug)]
struct Growing {
    stock: Arc<ScalarUDF>,
    size: Size,
    pool: Arc<dyn MemoryPool>,
}

impl Growing {
    fn bytes(&self, call: &ScalarFunctionArgs) -> Result<f64> {
        let arrays = call.args.iter().map(|argument| match argument {
            ColumnarValue::Array(values) => Ok(Arc::clone(values)),
            ColumnarValue::Scalar(value) => value.to_array(),
        });
        let arrays: Vec<_> = arrays.collect::<Result<_>>()?;
        let arguments: Vec<_> = arrays.iter().map(magnitudes).collect::<Result<_>>()?;
        let rows = arrays.iter().map(Array::len).max().unwrap_or(0);
        let each =
            |values: &ArrayRef| values.to_data().get_slice_memory_size().unwrap_or(0) / values.len().max(1);
        let bytes = arrays.iter().map(|values| each(values) as f64).collect();
        let mut row = Row { magnitudes: Vec::new(), bytes, among: rows as f64 };
        let of_row = |position: usize| {
            row.magnitudes.clear();
            for values in &arguments {
                let position = position.min(values.len().checked_sub(1)?);
                row.magnitudes.push(values.is_valid(position).then(|| values.value(position))?);
            }
            Some((self.size)(&row).max(0.0))
        };
        Ok((0..rows).filter_map(of_row).sum())
    }
}

impl ScalarUDFImpl for Growing {
    fn name(&self) -> &str {
        self.stock.name()
    }

    fn aliases(&self) -> &[String] {
        self.stock.aliases()
    }

    fn signature(&self) -> &Signature {
        self.stock.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.stock.coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.stock.return_type(types)
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs<'_>) -> Result<FieldRef> {
        self.stock.return_field_from_args(arguments)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let memory = MemoryConsumer::new(format!("function {}", self.name())).register(&self.pool);
        memory.try_grow((self.bytes(&call)? * COPIES) as usize)?;
        self.stock.invoke_with_args(call)
    }
}

impl PartialEq for Growing {
    fn eq(&self, other: &Self) -> bool {
        self.stock == other.stock
    }
}

impl Eq for Growing {}

impl Hash for Growing {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.stock.hash(state);
    }
}
