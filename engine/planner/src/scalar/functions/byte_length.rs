//! The length in bytes. DataFusion would refuse a `BYTEA`, or first read it as text.

use arrow::array::ArrayRef;
use arrow::compute::cast;
use arrow::compute::kernels::length::length;
use arrow::datatypes::DataType;
use datafusion::common::plan_err;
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

    fn coerce(&self, arguments: &[DataType]) -> Result<Vec<DataType>> {
        match arguments {
            [value] if value.is_string() || value.is_binary() => Ok(vec![value.clone()]),
            [DataType::Null] => Ok(vec![DataType::Utf8]),
            [DataType::Dictionary(_, values)] => self.coerce(std::slice::from_ref(values)),
            _ => plan_err!("octet_length takes one TEXT or BYTEA"),
        }
    }

    fn evaluate(&self, arguments: &Arguments) -> Result<ArrayRef> {
        Ok(cast(&length(&arguments.array(0)?)?, &DataType::Int32)?)
    }
}
