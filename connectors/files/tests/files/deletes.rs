//! Deleted rows, and the positions that name them.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::datatypes::{DataType, Int64Type};
use datafusion::prelude::{col, lit};
use skein_files::POSITION_ID;

use crate::folder::{Folder, ROWS_PER_GROUP, columns, context, field, flat, metric, physical};

#[tokio::test]
async fn a_row_keeps_its_position_whatever_is_deleted_or_pruned_before_it() {
    let (folder, rows) = (Folder::new(), 4 * ROWS_PER_GROUP as i64);
    let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values((0..rows).map(|row| row * 10)));
    let mut file = folder.put("numbers", &columns([("n", numbers)]));
    // Some of every row group, and the whole of the third.
    let is_deleted = |row: &i64| row % 7 < 2 || (2000..3000).contains(row);
    (0..rows).filter(is_deleted).for_each(|row| _ = file.deleted.insert(row as u64));

    let mut context = context([field("n", DataType::Int64), field("at", DataType::Int64)]);
    context.hints = vec![physical(col("n").gt_eq(lit(15_000_i64)), &context)];
    let read = folder.scan(&flat(&[("n", 1), ("at", POSITION_ID)]), &[file], &context).await.unwrap();

    let expected: Vec<i64> = (1500..rows).filter(|row| !is_deleted(row)).collect();
    let [numbers, positions] = [0, 1].map(|column| read.column(column).as_primitive::<Int64Type>().values());
    assert_eq!(positions.to_vec(), expected);
    assert_eq!(numbers.to_vec(), Vec::from_iter(expected.iter().map(|row| row * 10)));
    assert_eq!(metric(&context, "row_groups_pruned"), 1);
}
