//! The snapshots that changed one table.

use skein_api::{Commit, Result};

use super::snapshot::commit_time;
use crate::database::Transaction;

/// Newest first.
pub(crate) async fn history(transaction: &dyn Transaction, table: i64) -> Result<Vec<Commit>> {
    // The list of changes has a new or renamed table by its name, and any other by its id.
    let sql = format!("SELECT begin_snapshot FROM ducklake_table WHERE table_id = {table} ORDER BY 1");
    let namings: Vec<(i64,)> = transaction.select(&sql, &[]).await?;
    let sql = format!(
        "SELECT s.snapshot_id, {}, c.changes_made FROM ducklake_snapshot s \
         LEFT JOIN ducklake_snapshot_changes c ON c.snapshot_id = s.snapshot_id \
         WHERE c.changes_made || ',' LIKE '%:{table},%' \
         OR s.snapshot_id IN (SELECT begin_snapshot FROM ducklake_table WHERE table_id = {table}) \
         ORDER BY s.snapshot_id DESC",
        transaction.as_text("s.snapshot_time")
    );
    let mut commits = Vec::new();
    for (id, time, changes) in transaction.select::<(i64, String, Option<String>)>(&sql, &[]).await? {
        let naming = namings.iter().position(|naming| *naming == (id,));
        let naming = naming.map(|earlier| if earlier == 0 { "created_table" } else { "renamed_table" });
        let changes = changes.unwrap_or_default();
        let operations = Vec::from_iter(naming.into_iter().chain(changes_to(table, &changes)));
        if !operations.is_empty() {
            let (committed_at, operation) = (Some(commit_time(&time)?), Some(operations.join(", ")));
            commits.push(Commit { id, committed_at, operation, references: Vec::new() });
        }
    }
    Ok(commits)
}

/// From a list such as `created_table:"main"."a,b",inserted_into_table:4`.
fn changes_to(table: i64, changes: &str) -> impl Iterator<Item = &str> {
    let unquoted = changes.split('"').step_by(2).flat_map(|stretch| stretch.split(','));
    let pairs = unquoted.filter_map(|change| change.split_once(':'));
    pairs.filter(move |(_, id)| id.parse() == Ok(table)).map(|(kind, _)| kind)
}
