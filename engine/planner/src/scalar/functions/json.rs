//! `->`, `->>`, `#>` and `#>>`. JSON is text, before and after.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion::common::{DFSchema, ScalarValue, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Expr, lit};
use datafusion_functions_json::udfs::{json_as_text_udf, json_get_json_udf};
use serde::{Deserialize, Serialize};
use skein_api::{Error, to_datafusion};
use skein_dialect::ast::BinaryOperator;

use crate::scalar::kernel::{Arguments, Kernel};

#[derive(Debug)]
pub(in crate::scalar) struct JsonOperators;

impl ExprPlanner for JsonOperators {
    fn plan_binary_op(&self, raw: RawBinaryExpr, _: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        let (last, mut keys) = match raw.op {
            BinaryOperator::Arrow => (Member::Json, vec![raw.right]),
            BinaryOperator::LongArrow => (Member::Text, vec![raw.right]),
            BinaryOperator::HashArrow => (Member::Json, path(&raw.right)?),
            BinaryOperator::HashLongArrow => (Member::Text, path(&raw.right)?),
            _ => return Ok(PlannerResult::Original(raw)),
        };
        let last_key = keys.pop();
        let parent = keys.into_iter().fold(raw.left, |json, key| Member::Json.call(vec![json, key]));
        Ok(PlannerResult::Planned(last.call([parent].into_iter().chain(last_key).collect())))
    }
}

/// The keys of `'{a,0,b}'`, where a number is a position in an array.
fn path(path: &Expr) -> Result<Vec<Expr>> {
    let text = path.as_literal().and_then(ScalarValue::try_as_str).flatten();
    let keys = text.and_then(|text| text.trim().strip_prefix('{')?.strip_suffix('}'));
    let keys = keys.filter(|keys| !keys.is_empty() && !keys.contains(['"', '\\', '{'])).ok_or_else(|| {
        to_datafusion(
            Error::unsupported("the path of #> or #>> must be a literal of plain keys, such as '{a,0}'")
                .with_hint("Use -> for each step."),
        )
    })?;
    Ok(keys.split(',').map(str::trim).map(|key| key.parse::<i64>().map_or_else(|_| lit(key), lit)).collect())
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(in crate::scalar) enum Member {
    Json,
    /// A string loses its quotes, and `null` is NULL.
    Text,
}

impl Kernel for Member {
    fn name(&self) -> &str {
        match self {
            Self::Json => "json_member",
            Self::Text => "json_member_text",
        }
    }

    fn coerce(&self, arguments: &[DataType]) -> Result<Vec<DataType>> {
        let text = |given: &DataType| match given {
            DataType::Utf8View => Some(DataType::Utf8View),
            DataType::Dictionary(_, values) => values.is_string().then_some(DataType::Utf8),
            _ => (given.is_string() || given.is_binary() || given.is_null()).then_some(DataType::Utf8),
        };
        let key = |given: &DataType| if given.is_integer() { Some(DataType::Int64) } else { text(given) };
        if let [json, member] = arguments
            && let (Some(json), Some(member)) = (text(json), key(member))
        {
            return Ok(vec![json, member]);
        }
        plan_err!("-> and ->> take JSON, and a key or a position")
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Utf8)
    }

    fn makes_nulls(&self) -> bool {
        true
    }

    fn evaluate(&self, arguments: &Arguments) -> Result<ArrayRef> {
        let function = match self {
            Self::Json => json_get_json_udf(),
            Self::Text => json_as_text_udf(),
        };
        function.inner().invoke_with_args(arguments.0.clone())?.into_array(arguments.0.number_rows)
    }
}
