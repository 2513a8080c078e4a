//! A short way to write a scalar function over whole arrays.

use std::fmt::Debug;
use std::hash::Hash;
use std::sync::Arc;

use arrow::array::{ArrayRef, Datum, Scalar};
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{ScalarValue, internal_datafusion_err};
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::preimage::PreimageResult;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use skein_api::{Error, to_datafusion};

/// An immutable function that gives NULL when any argument is NULL.
pub(super) trait Kernel: Debug + Eq + Hash + Send + Sync + Sized + 'static {
    fn name(&self) -> &str;

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType>;

    fn evaluate(&self, arguments: &Arguments) -> Result<ArrayRef>;

    /// The types to cast the arguments to.
    fn coerce(&self, arguments: &[DataType]) -> Result<Vec<DataType>> {
        Ok(arguments.to_vec())
    }

    /// Whether it can give NULL though no argument is.
    fn makes_nulls(&self) -> bool {
        false
    }

    /// What a column of its results is called in a plan.
    fn column_name(&self, arguments: &[Expr]) -> String {
        let arguments: Vec<_> = arguments.iter().map(|argument| argument.schema_name().to_string()).collect();
        format!("{}({})", self.name(), arguments.join(","))
    }

    /// The range of an argument that gives `result`, which lets a filter on the result be pushed down.
    fn preimage(
        &self,
        _arguments: &[Expr],
        _result: &Expr,
        _context: &SimplifyContext,
    ) -> Option<PreimageResult> {
        None
    }

    fn function(self) -> Arc<ScalarUDF> {
        let signature = Signature::user_defined(Volatility::Immutable);
        Arc::new(ScalarUDF::new_from_impl(Function { kernel: self, signature }))
    }

    /// The other way round from [`Kernel::function`].
    fn within(function: &ScalarUDF) -> Option<&Self> {
        function.inner().downcast_ref::<Function<Self>>().map(|function| &function.kernel)
    }

    fn call(self, arguments: Vec<Expr>) -> Expr {
        Expr::ScalarFunction(datafusion::logical_expr::expr::ScalarFunction::new_udf(
            self.function(),
            arguments,
        ))
    }
}

pub(super) struct Arguments(pub(super) ScalarFunctionArgs);

impl Arguments {
    pub(super) fn return_type(&self) -> &DataType {
        self.0.return_type()
    }

    /// One value for each row.
    pub(super) fn array(&self, position: usize) -> Result<ArrayRef> {
        self.value(position)?.to_array(self.0.number_rows)
    }

    /// As Arrow's kernels take it, with a constant not repeated.
    pub(super) fn datum(&self, position: usize) -> Result<Box<dyn Datum>> {
        Ok(match self.value(position)? {
            ColumnarValue::Array(array) => Box::new(Arc::clone(array)),
            ColumnarValue::Scalar(value) => Box::new(Scalar::new(value.to_array()?)),
        })
    }

    pub(super) fn value(&self, position: usize) -> Result<&ColumnarValue> {
        self.0.args.get(position).ok_or_else(|| internal_datafusion_err!("a function lacks an argument"))
    }
}

pub(super) fn invalid(message: impl Into<String>) -> DataFusionError {
    to_datafusion(Error::invalid(message.into()))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Function<K> {
    kernel: K,
    signature: Signature,
}

impl<K: Kernel> ScalarUDFImpl for Function<K> {
    fn name(&self) -> &str {
        self.kernel.name()
    }

    fn schema_name(&self, arguments: &[Expr]) -> Result<String> {
        Ok(self.kernel.column_name(arguments))
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, arguments: &[DataType]) -> Result<Vec<DataType>> {
        self.kernel.coerce(arguments)
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.kernel.return_type(arguments)
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let types: Vec<_> = call.arg_fields.iter().map(|field| field.data_type().clone()).collect();
        let nullable = self.kernel.makes_nulls() || call.arg_fields.iter().any(|field| field.is_nullable());
        Ok(Arc::new(Field::new(self.name(), self.kernel.return_type(&types)?, nullable)))
    }

    fn is_strict(&self) -> bool {
        true
    }

    fn preimage(
        &self,
        arguments: &[Expr],
        result: &Expr,
        context: &SimplifyContext,
    ) -> Result<PreimageResult> {
        Ok(self.kernel.preimage(arguments, result, context).unwrap_or(PreimageResult::None))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        if call.args.iter().any(|argument| matches!(argument, ColumnarValue::Array(_))) {
            return self.kernel.evaluate(&Arguments(call)).map(ColumnarValue::Array);
        }
        let one_row = self.kernel.evaluate(&Arguments(ScalarFunctionArgs { number_rows: 1, ..call }))?;
        ScalarValue::try_from_array(&one_row, 0).map(ColumnarValue::Scalar)
    }
}
