//! Checks many conditions on a batch, and decodes or copies the rows that pass them all only once.
//!
//! The conditions go in the order that has proved cheapest, decoding included, and the later ones see
//! only the rows that are left, if those are few.

use std::sync::Arc;
use std::time::Instant;

use arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use datafusion::common::cast::as_boolean_array;
use datafusion::error::Result;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::split_conjunction;
use datafusion::physical_expr::utils::collect_columns;
use skein_api::{LazyBatch, pick_rows, to_datafusion};

use super::{Expression, KeyFilter, renumber};

/// With no more than this share of rows left, picking them out costs less than testing the others.
const FEW: f64 = 0.4;
/// A key filter that passes more than this share is only tried now and then.
const TOO_MANY: f64 = 0.8;
const NOW_AND_THEN: usize = 32;
/// How much of a test's record is kept from one batch to the next.
const MEMORY: f64 = 0.9;

pub(super) struct Sieve {
    schema: SchemaRef,
    condition: Option<Expression>,
    tests: Vec<Test>,
    /// The columns to give.
    projection: Vec<usize>,
    batches: usize,
}

struct Test {
    /// Over `columns` alone.
    expression: Expression,
    columns: Vec<usize>,
    /// If given, `expression` is its key.
    keys: Option<KeyFilter>,
    rows: f64,
    passed: f64,
    seconds: f64,
}

impl Sieve {
    pub(super) fn new(
        schema: SchemaRef,
        condition: Option<Expression>,
        keys: &[KeyFilter],
        projection: Vec<usize>,
    ) -> Result<Self> {
        let conjuncts =
            condition.iter().flat_map(split_conjunction).map(|conjunct| Test::new(conjunct, None));
        let keys = keys.iter().map(|filter| Test::new(&filter.key, Some(filter.clone())));
        Ok(Self {
            tests: conjuncts.chain(keys).collect::<Result<_>>()?,
            schema,
            condition,
            projection,
            batches: 0,
        })
    }

    pub(super) fn sift(&mut self, batch: &dyn LazyBatch) -> Result<RecordBatch> {
        let schema = Arc::clone(&self.schema);
        let batch = &mut Columns { whole: vec![None; schema.fields().len()], schema, batch };
        let survivors = match self.survivors(batch) {
            Ok(survivors) => survivors,
            // A test met a row that the statement's own order, or a join, might have kept from it.
            Err(_) => {
                self.tests =
                    Vec::from_iter(self.condition.as_ref().map(|whole| Test::new(whole, None)).transpose()?);
                self.survivors(batch)?
            }
        };
        let are_all = survivors.passed.count_set_bits() == batch.rows();
        batch.pick(&self.projection, (!are_all).then(|| survivors.positions()).as_ref())
    }

    fn survivors(&mut self, batch: &mut Columns<'_>) -> Result<Survivors> {
        self.batches += 1;
        self.tests.sort_by(|one, other| one.cost_of_a_drop().total_cmp(&other.cost_of_a_drop()));
        let tries_all = self.batches.is_multiple_of(NOW_AND_THEN);
        let mut count = batch.rows();
        let mut left = Survivors { rows: None, passed: BooleanBuffer::new_set(count) };
        for test in self.tests.iter_mut().filter(|test| test.is_worth_running(tries_all)) {
            if count == 0 {
                break;
            }
            if count as f64 <= left.passed.len() as f64 * FEW {
                left = Survivors { rows: Some(left.positions()), passed: BooleanBuffer::new_set(count) };
            }
            let started = Instant::now();
            left.passed &= &test.run(&batch.pick(&test.columns, left.rows.as_ref())?)?;
            let (before, after) = (count as f64, left.passed.count_set_bits());
            let seconds = started.elapsed().as_secs_f64() * before / left.passed.len() as f64;
            test.rows = test.rows * MEMORY + before;
            test.passed = test.passed * MEMORY + after as f64;
            test.seconds = test.seconds * MEMORY + seconds;
            count = after;
        }
        Ok(left)
    }
}

impl Test {
    fn new(expression: &Expression, keys: Option<KeyFilter>) -> Result<Self> {
        let used = Vec::from_iter(collect_columns(expression));
        let expression = renumber(expression, |old| {
            let position = used.iter().position(|column| column.index() == old)?;
            Some(Column::new(used[position].name(), position))
        })?;
        let columns = used.iter().map(Column::index).collect();
        Ok(Self { expression, columns, keys, rows: 0.0, passed: 0.0, seconds: 0.0 })
    }

    fn cost_of_a_drop(&self) -> f64 {
        self.seconds / (self.rows - self.passed).max(f64::EPSILON)
    }

    fn is_worth_running(&self, tries_all: bool) -> bool {
        let helps = tries_all || self.passed <= self.rows * TOO_MANY;
        self.keys.as_ref().is_none_or(|keys| keys.is_ready() && helps)
    }

    fn run(&self, batch: &RecordBatch) -> Result<BooleanBuffer> {
        let values = self.expression.evaluate(batch)?.into_array(batch.num_rows())?;
        let passed = match &self.keys {
            Some(keys) => keys.admits(&values)?,
            None => as_boolean_array(&values)?.values().clone(),
        };
        Ok(match values.nulls() {
            Some(nulls) => &passed & nulls.inner(),
            None => passed,
        })
    }
}

struct Survivors {
    /// The positions in the batch that `passed` speaks of, if not all.
    rows: Option<UInt32Array>,
    passed: BooleanBuffer,
}

impl Survivors {
    fn positions(&self) -> UInt32Array {
        let mut positions = Vec::with_capacity(self.passed.count_set_bits());
        match &self.rows {
            Some(rows) => positions.extend(self.passed.set_indices().map(|at| rows.value(at))),
            None => positions.extend(self.passed.set_indices_u32()),
        }
        positions.into()
    }
}

/// Keeps those that were decoded for every row, since another test or the output may need them too.
struct Columns<'a> {
    batch: &'a dyn LazyBatch,
    schema: SchemaRef,
    whole: Vec<Option<ArrayRef>>,
}

impl Columns<'_> {
    fn rows(&self) -> usize {
        self.batch.rows()
    }

    fn pick(&mut self, columns: &[usize], rows: Option<&UInt32Array>) -> Result<RecordBatch> {
        let column = |&column: &usize| match (&mut self.whole[column], rows) {
            (Some(whole), rows) => pick_rows(whole, rows),
            (whole @ None, None) => Ok(Arc::clone(whole.insert(self.batch.decode(column, None)?))),
            (None, rows) => self.batch.decode(column, rows),
        };
        let arrays = columns.iter().map(column).collect::<Result<_, _>>().map_err(to_datafusion)?;
        let options =
            RecordBatchOptions::new().with_row_count(Some(rows.map_or(self.rows(), UInt32Array::len)));
        Ok(RecordBatch::try_new_with_options(Arc::new(self.schema.project(columns)?), arrays, &options)?)
    }
}
