//! The rights that a result rests on, so that one that waits to be fetched can be refused.

use std::sync::Arc;

use parking_lot::Mutex;
use skein_api::{Error, Result};
use skein_dialect::{Name, Privilege};
use skein_metastore::View;
use skein_planner::TableId;

use super::Rights;
use crate::environment::StatementEnvironment;
use crate::files::Access;
use crate::home::Home;
use crate::sources::Intent;

#[derive(Default)]
pub(crate) struct Needs(Mutex<Vec<Need>>);

enum Need {
    /// The user is the caller, or the owner of a view.
    Table { user: String, privilege: Privilege, table: TableId },
    /// Narrowing a view takes rows away as a revoke does.
    View(TableId, View),
    /// A listing shows whatever these let it.
    Listing(Arc<Rights>),
    /// The rights that reached a path, and how. They are those of the caller, or of an owner.
    Files(Arc<Rights>, String, Access),
}

impl Needs {
    pub(crate) fn add_table(&self, user: &str, privilege: Privilege, table: &TableId) {
        self.0.lock().push(Need::Table { user: user.to_owned(), privilege, table: table.clone() });
    }

    pub(crate) fn add_view(&self, name: &TableId, view: &View) {
        self.0.lock().push(Need::View(name.clone(), view.clone()));
    }

    pub(crate) fn add_listing(&self, rights: &Arc<Rights>) {
        self.0.lock().push(Need::Listing(Arc::clone(rights)));
    }

    pub(crate) fn add_files(&self, rights: &Arc<Rights>, location: &str, access: &Access) {
        self.0.lock().push(Need::Files(Arc::clone(rights), location.to_owned(), access.clone()));
    }

    /// `now` is the caller, freshly loaded.
    pub(crate) async fn check_again(&self, now: &Home) -> Result<()> {
        let needs = std::mem::take(&mut *self.0.lock());
        for need in needs {
            match need {
                Need::Listing(then) => require_kept(&now.rights, &then)?,
                Need::Files(then, location, access) => {
                    let user = StatementEnvironment::plain(now.as_owner(then.user.clone()).await?);
                    require_kept(user.rights(), &then)?;
                    user.storage_for(&location, &access, Intent::Read).await?;
                }
                Need::View(name, then) => {
                    if now.engine.native.find(&name.path).await?.and_then(|found| found.definition.view)
                        != Some(then)
                    {
                        return Err(Error::conflict("a view was changed after this result was made")
                            .with_hint("Run the statement again."));
                    }
                }
                Need::Table { user, privilege, table } => {
                    let home = now.as_owner(user).await?;
                    home.authorise(privilege, &table).await?;
                    if !table.is_native() {
                        // Its secret, or its owner's grant on its storage, may be what has gone.
                        let catalog = home.find_catalog(&Name::exact(table.catalog).into()).await?;
                        home.engine.sources.open(catalog).await?;
                    }
                }
            }
        }
        Ok(())
    }
}

fn require_kept(now: &Rights, then: &Rights) -> Result<()> {
    if now.keeps_all_of(then) {
        return Ok(());
    }
    Err(Error::permission_denied("privileges were revoked after this result was made")
        .with_hint("Run the statement again."))
}
