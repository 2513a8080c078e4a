//! `LIKE '%a%b%'` by searching for each piece in turn. Arrow would run a regular expression.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::datatypes::DataType;
use datafusion::common::internal_datafusion_err;
use datafusion::error::Result;
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use crate::scalar::kernel::{Arguments, Kernel};

/// Its arguments are text, as views, and the pattern, which is there for EXPLAIN.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(in crate::scalar) struct ContainsInOrder(Vec<String>);

impl ContainsInOrder {
    pub(in crate::scalar) fn for_pattern(pattern: &str) -> Option<Self> {
        let inner = pattern.strip_prefix('%')?.strip_suffix('%')?;
        let pieces = Vec::from_iter(inner.split('%').filter(|piece| !piece.is_empty()).map(str::to_owned));
        (pieces.len() > 1 && !inner.contains(['_', '\\'])).then_some(Self(pieces))
    }
}

impl Kernel for ContainsInOrder {
    fn name(&self) -> &str {
        "contains_in_order"
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn evaluate(&self, arguments: &Arguments) -> Result<ArrayRef> {
        let text = arguments.array(0)?;
        let text =
            text.as_string_view_opt().ok_or_else(|| internal_datafusion_err!("the operand is not text"))?;
        let finders = Vec::from_iter(self.0.iter().map(Finder::new));
        Ok(Arc::new(BooleanArray::from_unary(text, |text| {
            let mut finders = finders.iter();
            finders
                .try_fold(text.as_bytes(), |rest, it| rest.get(it.find(rest)? + it.needle().len()..))
                .is_some()
        })))
    }
}
