//! Placeholders: counting them, inferring their types, and filling them in.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{ScalarValue, internal_err};
use datafusion::logical_expr::{Cast, Expr, LogicalPlan, Values, lit};
use skein_api::{Error, Result, UTC, from_datafusion};
use skein_dialect::ast::{self, Visit, Visitor};
use skein_dialect::limits::MAX_PARAMETERS;

use crate::scalar::{Caster, narrowest_decimal, rewrite_expressions};

/// Each row of parameters gives a query a plan of its own, and all are made before the first runs.
const MAX_PLANS: usize = 10_000;

/// Values for a statement's placeholders, by position. The statement runs once for each row.
#[derive(Clone, Debug)]
pub struct Parameters {
    columns: Vec<ArrayRef>,
    rows: usize,
}

impl Default for Parameters {
    /// One run, with no values.
    fn default() -> Self {
        Self { columns: Vec::new(), rows: 1 }
    }
}

impl Parameters {
    /// Takes what a client sent for placeholders whose types were inferred as `inferred`.
    ///
    /// A value acts as a literal would. Text and NULL take the type of their place, though a decimal keeps
    /// all its digits. Anything else keeps its own type,
    /// so that `id = ?` with 1.5 matches nothing rather than matching 1.
    pub fn new(values: &RecordBatch, inferred: &[Option<DataType>]) -> Result<Self> {
        if values.num_columns() != inferred.len() {
            return Err(wrong_count(inferred.len(), values.num_columns()));
        }
        if inferred.is_empty() {
            return Ok(Self::default());
        }
        let convert = |(index, (column, inferred)): (usize, (&ArrayRef, &Option<DataType>))| {
            let is_uuid = values.schema_ref().field(index).extension_type_name() == Some("arrow.uuid");
            as_literals(
                uuids_as_text(column).filter(|_| is_uuid).as_ref().unwrap_or(column),
                inferred.as_ref(),
            )
            .map_err(|error| {
                from_datafusion(error).context(format!("invalid value for parameter ${}", index + 1))
            })
        };
        let columns =
            values.columns().iter().zip(inferred).enumerate().map(convert).collect::<Result<_>>()?;
        Ok(Self { columns, rows: values.num_rows() })
    }

    pub fn types(&self) -> Vec<DataType> {
        self.columns.iter().map(|column| column.data_type().clone()).collect()
    }

    pub(crate) fn each_run(&self) -> impl Iterator<Item = Self> {
        let run =
            |row| Self { columns: self.columns.iter().map(|column| column.slice(row, 1)).collect(), rows: 1 };
        (0..self.rows).map(run)
    }

    /// The plans to run, one after another. There is one for each row, but that the rows of a
    /// `VALUES` list are gathered into one, which makes a large `executemany` a single plan.
    pub(crate) fn fill_in(&self, plan: &LogicalPlan, placeholders: usize) -> Result<Vec<LogicalPlan>> {
        if self.columns.len() != placeholders {
            return Err(wrong_count(placeholders, self.columns.len()));
        }
        if placeholders == 0 {
            return Ok(vec![plan.clone()]);
        }
        let mut plans: Vec<LogicalPlan> = Vec::new();
        for row in 0..self.rows {
            let values = self.columns.iter().map(|column| ScalarValue::try_from_array(column, row));
            let values = values.collect::<Result<Vec<_>, _>>().map_err(from_datafusion)?;
            match (with_values(plan.clone(), &values).map_err(from_datafusion)?, plans.last_mut()) {
                (LogicalPlan::Values(Values { values, .. }), Some(LogicalPlan::Values(gathered))) => {
                    gathered.values.extend(values);
                }
                (filled, _) => plans.push(filled),
            }
            if plans.len() > MAX_PLANS {
                return Err(Error::limit_exceeded(format!(
                    "a query can take at most {MAX_PLANS} rows of parameters"
                ))
                .with_hint("Send fewer at a time, or ingest them into a temporary table and join to it."));
            }
        }
        Ok(plans)
    }
}

/// Our UUIDs are text.
fn uuids_as_text(column: &ArrayRef) -> Option<ArrayRef> {
    let uuids = column.as_fixed_size_binary_opt().filter(|uuids| uuids.value_length() == 16)?;
    let texts = uuids.iter().map(|bytes| Some(uuid::Uuid::from_slice(bytes?).ok()?.to_string()));
    Some(Arc::new(texts.collect::<StringArray>()))
}

fn as_literals(column: &ArrayRef, inferred: Option<&DataType>) -> datafusion::error::Result<ArrayRef> {
    let caster = Caster::new(UTC)?;
    let column = caster.cast(column, &plain_type(column.data_type()))?;
    let data_type = match (column.data_type(), inferred) {
        // The plan reads these, since it knows the session's time zone.
        (DataType::Utf8, Some(DataType::Timestamp(_, Some(_)) | DataType::Duration(_))) => return Ok(column),
        (DataType::Utf8, Some(DataType::Decimal128(..))) => {
            narrowest_decimal(column.as_string::<i32>().iter().flatten())
        }
        (DataType::Utf8 | DataType::Null, Some(inferred)) => inferred.clone(),
        _ => return Ok(column),
    };
    caster.cast(&column, &data_type)
}

/// The plan was bound for the types of these values, so no schema in it changes.
fn with_values(plan: LogicalPlan, values: &[ScalarValue]) -> datafusion::error::Result<LogicalPlan> {
    let fill = |expr: Expr| {
        let Expr::Placeholder(placeholder) = &expr else { return Ok(Transformed::no(expr)) };
        let value = match (position(&placeholder.id).and_then(|index| values.get(index)), &placeholder.field)
        {
            (Some(ScalarValue::Null), Some(field)) => ScalarValue::try_new_null(field.data_type())?,
            (Some(value), _) => value.clone(),
            (None, _) => return internal_err!("parameter {} has no value", placeholder.id),
        };
        Ok(Transformed::yes(lit(value)))
    };
    plan.transform_up_with_subqueries(|node| {
        rewrite_expressions(node, |expr, _| expr.transform_up(fill).data()).map(Transformed::yes)
    })
    .data()
}

fn wrong_count(needed: usize, given: usize) -> Error {
    Error::invalid(format!("the statement needs {needed} parameter value(s), but {given} were given"))
}

/// The type that holds the same values in the layout and unit that tables use.
fn plain_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Dictionary(_, values) => plain_type(values),
        DataType::LargeUtf8 | DataType::Utf8View => DataType::Utf8,
        DataType::LargeBinary | DataType::BinaryView => DataType::Binary,
        DataType::Timestamp(unit, zone) => {
            DataType::Timestamp((*unit).max(TimeUnit::Microsecond), zone.as_ref().map(|_| Arc::from(UTC)))
        }
        DataType::Time32(_) => DataType::Time64(TimeUnit::Microsecond),
        other => other.clone(),
    }
}

pub(crate) fn position(placeholder: &str) -> Option<usize> {
    placeholder
        .strip_prefix('$')?
        .parse::<usize>()
        .ok()?
        .checked_sub(1)
        .filter(|index| *index < MAX_PARAMETERS)
}

/// The highest `$n` in the text. The plan will not do: planning can discard an expression.
pub(crate) fn count(query: &ast::Query) -> Result<usize> {
    struct Highest(usize);
    impl Visitor for Highest {
        type Break = Error;

        fn pre_visit_value(&mut self, value: &ast::ValueWithSpan) -> ControlFlow<Error> {
            if let ast::Value::Placeholder(name) = &value.value {
                let Some(index) = position(name) else {
                    let hint = format!("Write ? or a number from $1 to ${MAX_PARAMETERS}.");
                    return ControlFlow::Break(
                        Error::invalid(format!("invalid parameter {name}")).with_hint(hint),
                    );
                };
                self.0 = self.0.max(index + 1);
            }
            ControlFlow::Continue(())
        }
    }
    let mut highest = Highest(0);
    query.visit(&mut highest).break_value().map_or(Ok(highest.0), Err)
}

/// The type that each placeholder's place calls for, where it calls for one.
pub(crate) fn infer_types(plan: &LogicalPlan, count: usize) -> Result<Vec<Option<DataType>>> {
    let mut types = vec![None; count];
    if count == 0 {
        return Ok(types);
    }
    let mut note = |expr: &Expr, wanted: Option<&DataType>| {
        if let Expr::Placeholder(placeholder) = expr
            && let Some(slot @ None) = position(&placeholder.id).and_then(|index| types.get_mut(index))
        {
            let own = placeholder.field.as_ref().map(|field| field.data_type()).filter(|own| !own.is_null());
            *slot = own.or(wanted).map(plain_type);
        }
    };
    plan.apply_with_subqueries(|node| {
        let counts_rows = matches!(node, LogicalPlan::Limit(_)).then_some(&DataType::Int64);
        node.apply_expressions(|root| {
            root.apply(|expr| {
                match expr {
                    // Not TRY_CAST, whose value need not be of its type.
                    Expr::Cast(Cast { expr, field }) => note(expr, Some(field.data_type())),
                    other => note(other, counts_rows),
                }
                Ok(TreeNodeRecursion::Continue)
            })
        })
    })
    .map_err(from_datafusion)?;
    Ok(types)
}
