//! TRUNCATE, and changes to a table's columns. Neither touches a file.

use skein_api::{Error, Result};
use skein_dialect::Name;
use skein_metastore::Contents;
use tokio_util::sync::CancellationToken;

use super::folder::Files;
use super::shape::{NewColumn, Shape};
use super::table::OpenNativeTable;

pub(crate) enum Alteration {
    Add { column: Box<NewColumn>, if_not_exists: bool },
    Drop { name: Name, if_exists: bool },
    Rename { name: Name, new_name: String },
}

impl OpenNativeTable {
    pub(crate) async fn truncate(&self, cancellation: &CancellationToken) -> Result<()> {
        self.change(cancellation, |contents| {
            contents.files.clear();
            Ok(())
        })
        .await
    }

    /// All of them, in order, or none.
    pub(crate) async fn alter(
        &self,
        alterations: Vec<Alteration>,
        cancellation: &CancellationToken,
    ) -> Result<()> {
        self.change(cancellation, |contents| {
            let has_rows = !contents.files.is_empty();
            let shape = alterations
                .into_iter()
                .try_fold(Shape::decode(&contents.columns)?, |shape, one| one.apply(shape, has_rows))?;
            shape.encode().map(|columns| contents.columns = columns)
        })
        .await
    }

    /// The wait behind another editor may be long, and is the last chance to stop.
    async fn change(
        &self,
        cancellation: &CancellationToken,
        change: impl FnOnce(&mut Contents) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let turn = cancellation.run_until_cancelled(self.ledger.take_turn()).await;
        let turn = turn.filter(|_| !cancellation.is_cancelled()).ok_or_else(Error::statement_cancelled)?;
        self.ledger.commit(Some(turn), Files::default(), change).await
    }
}

impl Alteration {
    fn apply(self, shape: Shape, has_rows: bool) -> Result<Shape> {
        let missing = |name: &Name, shape: &Shape| {
            Error::invalid(format!("column {:?} does not exist", name.text))
                .suggest(&name.text, shape.schema.fields().iter().map(|field| field.name()))
        };
        match self {
            Self::Add { column, if_not_exists: true } if shape.has(column.field.name()) => Ok(shape),
            Self::Add { column, .. } => {
                let refuse = |reason: &str| {
                    Error::invalid(format!(
                        "cannot add column {:?} to a table that has rows",
                        column.field.name()
                    ))
                    .with_detail(reason)
                };
                match &column.initial {
                    None if has_rows => Err(refuse("Its default would differ from row to row.")
                        .with_hint("Make a new table, and INSERT the rows.")),
                    Some(value) if has_rows && value.is_null() && !column.field.is_nullable() => {
                        Err(refuse("It is NOT NULL, and has no default.").with_hint("Give it a DEFAULT."))
                    }
                    _ => shape.add(*column),
                }
            }
            Self::Drop { name, if_exists } => match shape.position(&name)? {
                Some(position) => shape.remove(position),
                None if if_exists => Ok(shape),
                None => Err(missing(&name, &shape)),
            },
            Self::Rename { name, new_name } => {
                let position = shape.position(&name)?.ok_or_else(|| missing(&name, &shape))?;
                shape.rename(position, &new_name)
            }
        }
    }
}
