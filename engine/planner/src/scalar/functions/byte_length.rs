//! The length of a `BYTEA`, which DataFusion would first read as text.

use arrow::array::ArrayRef;
use arrow::compute::cast;
use arrow::compute::kernels::length::length;
use arrow::datatypes::DataType;
use datafusion::error::Result;

use crate::scalar::kernel::{Arguments, Kernel};

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::scalar) struct ByteLength;

impl Kernel for ByteLength {
    fn name(&self) -> &str {
        "octet_length"
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Int32)
    }

    fn evaluate(&self, arguments: &Arguments) -> Result<ArrayRef> {
        Ok(cast(&length(&arguments.array(0)?)?, &DataType::Int32)?)
    }
}
