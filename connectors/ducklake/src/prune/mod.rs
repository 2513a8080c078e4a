//! Ruling files out by their statistics and partitions. Never too narrow: the engine filters again.

mod bucket;
mod partition;
mod statistics;

use std::collections::{BTreeMap, HashMap};

use arrow::datatypes::DataType;
use datafusion::logical_expr::Expr;
use skein_api::{Comparison, FieldPath, Predicate, Result};
use skein_files::{Bounds, may_match};

use self::partition::Partition;
use self::statistics::Statistics;
use crate::database::Transaction;
use crate::metadata::{ListedFile, id_list};
use crate::schema::{Column, Columns};
use crate::table::DuckLakeTable;

/// By the ids of a file and of a column.
type Evidence<T> = HashMap<(i64, i32), T>;

pub(crate) fn can_use(filter: &Expr, columns: &Columns) -> bool {
    Predicate::of(filter)
        .is_some_and(|predicate| fields(&predicate).into_iter().any(|field| usable(columns, field).is_some()))
}

pub(crate) struct Pruner<'a> {
    predicates: Vec<Predicate>,
    columns: BTreeMap<FieldPath, &'a Column>,
    statistics: Evidence<Statistics>,
    partitions: Evidence<Partition>,
}

impl<'a> Pruner<'a> {
    /// Reads only what the metadata says of the columns that `filters` test.
    pub(crate) async fn load(
        transaction: &dyn Transaction,
        table: &'a DuckLakeTable,
        filters: &[Expr],
    ) -> Result<Self> {
        let predicates = Vec::from_iter(filters.iter().filter_map(Predicate::of));
        let tested = predicates.iter().flat_map(fields);
        let columns = BTreeMap::from_iter(
            tested.filter_map(|field| Some((field.clone(), usable(&table.columns, field)?))),
        );
        let mut pruner =
            Self { predicates, columns, statistics: Evidence::new(), partitions: Evidence::new() };
        if !pruner.columns.is_empty() {
            let ids = id_list(pruner.columns.values().map(|column| column.id));
            pruner.statistics = statistics::load(transaction, table, &ids).await?;
            pruner.partitions = partition::load(transaction, table, &pruner.columns, &ids).await?;
        }
        Ok(pruner)
    }

    pub(crate) fn keeps(&self, id: i64, file: &ListedFile) -> bool {
        self.predicates.iter().all(|predicate| self.admits(predicate, id, file))
    }

    fn admits(&self, predicate: &Predicate, id: i64, file: &ListedFile) -> bool {
        let (field, one_of) = match predicate {
            Predicate::And(left, right) => {
                return self.admits(left, id, file) && self.admits(right, id, file);
            }
            Predicate::Or(left, right) => return self.admits(left, id, file) || self.admits(right, id, file),
            Predicate::Compare(field, Comparison::Eq, constant) => {
                (field, Some(std::slice::from_ref(constant)))
            }
            Predicate::In(field, constants) => (field, Some(constants.as_slice())),
            Predicate::Compare(field, ..) | Predicate::IsNull(field) | Predicate::IsNotNull(field) => {
                (field, None)
            }
        };
        let Some(column) = self.columns.get(field) else { return true };
        let fits = |bounds: Option<Bounds>| may_match(predicate, &|_| bounds.clone());
        if let Some((_, value)) = file.data.constants.iter().find(|(its, _)| *its == column.id) {
            return fits(Some(Bounds::of_constant(value)));
        }
        let key = (id, column.id);
        self.statistics
            .get(&key)
            .is_none_or(|statistics| fits(Some(statistics.bounds(column, file.data.rows))))
            && self.partitions.get(&key).is_none_or(|partition| {
                fits(partition.bounds(column))
                    && one_of
                        .is_none_or(|values| values.iter().any(|value| partition.may_hold(column, value)))
            })
    }
}

fn fields(predicate: &Predicate) -> Vec<&FieldPath> {
    match predicate {
        Predicate::And(left, right) | Predicate::Or(left, right) => [fields(left), fields(right)].concat(),
        Predicate::Compare(field, ..)
        | Predicate::In(field, _)
        | Predicate::IsNull(field)
        | Predicate::IsNotNull(field) => {
            vec![field]
        }
    }
}

fn usable<'a>(columns: &'a Columns, FieldPath(names): &FieldPath) -> Option<&'a Column> {
    columns.find(names).filter(|column| match column.data_type() {
        // A promotion may have rounded its values past their bounds.
        DataType::Float32 | DataType::Float64 => {
            column.declared.starts_with("float") && !columns.was_promoted(column)
        }
        DataType::Interval(_) => false,
        _ => column.is_plain(),
    })
}
