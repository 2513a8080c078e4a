//! `CREATE TABLE ... AS`: a table and its first rows, in one commit where the catalog allows it.

use std::sync::Arc;

use skein_api::{BatchStream, ErrorKind, Result, TablePath};
use tokio::runtime::Handle;
use uuid::Uuid;

use super::{Appender, Target};
use crate::definition::Definition;
use crate::lake::Lake;
use crate::purge;
use crate::service::Loaded;

pub(crate) async fn create_table_as(
    lake: &Arc<Lake>,
    path: &TablePath,
    definition: &Definition,
    rows: BatchStream,
) -> Result<u64> {
    let add =
        async |table, target| Appender::new(lake.table(path.clone(), table, None)?)?.add(rows, target).await;
    let created = match lake.service.stage_table(path, definition).await {
        Ok(staged) if is_published(lake, path, &staged).await => staged,
        Ok(staged) => return add(staged, Target::StagedTable).await,
        // The catalog cannot stage. If the fault is the definition's, this says so again.
        Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::Invalid) => {
            lake.service.create_table(path, definition).await?;
            lake.service.load_table(path).await?
        }
        Err(error) => return Err(error),
    };
    let mut unfilled = Unfilled(Some((Arc::clone(lake), path.clone(), created.metadata.uuid())));
    let outcome = add(created, Target::ExistingTable).await;
    match outcome {
        Ok(_) => unfilled.0 = None,
        Err(_) => _ = tokio::spawn(unfilled.remove()).await,
    }
    outcome
}

/// Whether a catalog that was asked to stage a table has simply created it.
async fn is_published(lake: &Lake, path: &TablePath, staged: &Loaded) -> bool {
    let is_same = |now: Loaded| now.metadata.uuid() == staged.metadata.uuid();
    staged.file.is_some() && lake.service.load_table(path).await.is_ok_and(is_same)
}

/// A table that was created ahead of its rows, and goes again if they never come.
struct Unfilled(Option<(Arc<Lake>, TablePath, Uuid)>);

impl Unfilled {
    fn remove(&mut self) -> impl Future<Output = ()> + use<> {
        let table = self.0.take();
        async move {
            if let Some((lake, path, id)) = table
                && let Err(error) = drop_if_untouched(&lake, &path, id).await
            {
                tracing::warn!(table = %path, %error, "could not drop a table whose rows never came");
            }
        }
    }
}

impl Drop for Unfilled {
    fn drop(&mut self) {
        if let (Some(_), Ok(runtime)) = (&self.0, Handle::try_current()) {
            runtime.spawn(self.remove());
        }
    }
}

async fn drop_if_untouched(lake: &Lake, path: &TablePath, id: Uuid) -> Result<()> {
    let table = lake.service.load_table(path).await?;
    if table.metadata.uuid() != id || table.metadata.snapshots().next().is_some() {
        return Ok(());
    }
    match purge::run(lake, path, table).await {
        Err(_) => lake.service.drop_table(path).await,
        purged => purged,
    }
}
