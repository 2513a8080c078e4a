//! A session as one statement sees it.

use std::sync::Arc;

use async_trait::async_trait;
use skein_api::{Catalog, Error, Result};
use skein_dialect::{Name, PG_CATALOG, QualifiedName, Statement, ast};
use skein_metastore::{Metastore, NativeTable, NativeTableDefinition, Object, STAGING_SCHEMA};
use skein_planner::{
    CompositeTypes, Environment, FileRequest, NATIVE_CATALOG, NamedCatalog, NamedType, Privilege, Progress,
    Rules, Supervisor, TableId, View, Workers, pick,
};
use tokio_util::sync::CancellationToken;

use crate::access::{Origin, Rights, audit};
use crate::activity::{Record, Supervised};
use crate::engine::Shared;
use crate::external::ExternalTable;
use crate::home::{Home, TEMP_SCHEMA, is_reserved_schema};
use crate::settings::Settings;
use crate::sources::Source;
use crate::system;

/// The user's rights and the session's settings, as they stood when the statement began.
pub(crate) struct StatementEnvironment {
    pub(crate) home: Home,
    pub(crate) settings: Settings,
    pub(crate) cancellation: CancellationToken,
    /// `None` for what only describes or lists.
    pub(crate) record: Option<Arc<Record>>,
    pub(crate) origin: Origin,
}

impl StatementEnvironment {
    /// For work that no session's settings may affect, such as finding the tables of a view.
    pub(crate) fn plain(home: Home) -> Self {
        Self {
            home,
            settings: Settings::default(),
            cancellation: CancellationToken::new(),
            record: None,
            origin: Origin::default(),
        }
    }

    pub(crate) fn rights(&self) -> &Rights {
        &self.home.rights
    }

    pub(crate) async fn store<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Metastore) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.engine().store.call(call).await
    }

    pub(crate) fn audit(&self, event: &'static str, detail: impl ToString) {
        audit(event, Some(self.user()), self.origin, detail);
    }

    pub(crate) fn engine(&self) -> &Shared {
        &self.home.engine
    }

    /// The schemas of the native catalog that are searched. In another catalog, just the default.
    pub(crate) fn native_search_path(&self) -> Vec<String> {
        if self.settings.catalog == NATIVE_CATALOG {
            self.settings.search_path.clone()
        } else {
            Settings::default().search_path
        }
    }

    /// The stored schema that a name means, which the user may use. With no name, the first such
    /// on the search path.
    pub(crate) async fn schema(&self, name: Option<&Name>) -> Result<String> {
        let schemas = self.store(Metastore::schema_names).await?;
        let usable = || schemas.iter().filter(|schema| self.rights().may_use_schema(schema));
        let Some(name) = name else {
            let found =
                self.native_search_path().into_iter().find(|schema| usable().any(|usable| usable == schema));
            return found.ok_or_else(|| {
                Error::not_found("no schema on the search path can be used")
                    .with_hint("Name a schema, or SET search_path.")
            });
        };
        refuse_reserved_schema(name)?;
        let schema = pick("schema", name, &schemas, |schema| schema)?.ok_or_else(|| {
            Error::not_found(format!("schema {:?} does not exist", name.text)).suggest(&name.text, usable())
        })?;
        self.rights().require(Privilege::Usage, &Object::schema(schema)).map(|()| schema.clone())
    }

    pub(crate) fn require_create(&self, schema: &str) -> Result<()> {
        self.rights().require(Privilege::Create, &Object::schema(schema))?;
        if schema == STAGING_SCHEMA {
            return Err(Error::invalid(format!("schema {schema:?} is reserved"))
                .with_detail("It is kept for external tables."));
        }
        Ok(())
    }

    /// A catalog that the user is to change something in.
    pub(crate) async fn owned_source(&self, name: &QualifiedName) -> Result<Arc<Source>> {
        let catalog = self.home.find_catalog(name).await?;
        self.rights().require_owner(&catalog.definition.object())?;
        self.home.open_linked(&catalog, &[Privilege::Select]).await
    }

    /// The exact name of a user or a role. Its errors tell which exist, so it is for superusers.
    pub(crate) async fn user_named(&self, name: &Name) -> Result<String> {
        let users: Vec<String> =
            self.store(Metastore::users).await?.into_iter().map(|user| user.name).collect();
        pick("user", name, &users, |user| user)?.cloned().ok_or_else(|| {
            Error::not_found(format!("user {:?} does not exist", name.text)).suggest(&name.text, &users)
        })
    }

    /// For a statement that carries a credential, either way.
    pub(crate) fn require_private_connection(&self) -> Result<()> {
        if self.origin.is_private() {
            return Ok(());
        }
        Err(Error::permission_denied(
            "a statement that carries a credential needs TLS or a loopback connection",
        )
        .with_hint("Connect with TLS, and replace any credential that was just sent in the clear."))
    }
}

pub(crate) fn parse_view(query: &str) -> Result<Box<ast::Query>> {
    match skein_dialect::parse(query)?.pop() {
        Some(Statement::Query(query)) => Ok(query),
        _ => Err(Error::internal("the stored query of a view is damaged")),
    }
}

pub(crate) fn refuse_reserved_schema(name: &Name) -> Result<()> {
    if is_reserved_schema(&name.text) {
        return Err(Error::invalid(format!("schema {:?} is reserved", name.text))
            .with_detail("Skein keeps it and what is in it."));
    }
    Ok(())
}

#[async_trait]
impl Environment for StatementEnvironment {
    fn user(&self) -> &str {
        &self.home.rights.user
    }

    fn current_schema(&self) -> (&str, &str) {
        (&self.settings.catalog, self.settings.schema())
    }

    /// A temporary table hides any other, and Skein's own schemas are in sight from every catalog.
    fn search_path(&self, namespace: &[Name], table: &Name) -> (QualifiedName, Vec<Vec<Name>>) {
        let (catalog, namespaces) = match namespace {
            [] if self.home.temporary.answers_to(table) => {
                (NATIVE_CATALOG, vec![vec![Name::exact(TEMP_SCHEMA)]])
            }
            [] if system::is_in_pg_catalog(&table.text) => {
                (NATIVE_CATALOG, vec![vec![Name::exact(PG_CATALOG)]])
            }
            [] => (
                self.settings.catalog.as_str(),
                self.settings.search_path.iter().map(|schema| vec![Name::exact(schema)]).collect(),
            ),
            [schema] if is_reserved_schema(&schema.text) => (NATIVE_CATALOG, vec![namespace.to_vec()]),
            _ => (self.settings.catalog.as_str(), vec![namespace.to_vec()]),
        };
        (Name::exact(catalog).into(), namespaces)
    }

    fn time_zone(&self) -> &str {
        &self.settings.time_zone
    }

    fn pushdown(&self) -> bool {
        self.settings.pushdown
    }

    fn rules(&self) -> Rules {
        self.settings.rules
    }

    fn stable_order(&self) -> bool {
        self.settings.stable_order
    }

    fn cancellation(&self) -> &CancellationToken {
        &self.cancellation
    }

    fn supervisor(&self) -> Option<Arc<dyn Supervisor>> {
        self.record.clone().map(|record| Arc::new(Supervised(record)) as _)
    }

    fn workers(&self) -> Option<Arc<dyn Workers>> {
        self.engine().cluster.as_ref()?.workers_for(self.record.as_ref()?.id, self.settings.distributed)
    }

    fn progress(&self) -> Arc<dyn Progress> {
        Arc::clone(&self.home.advance) as _
    }

    async fn catalog(&self, name: &QualifiedName) -> Result<NamedCatalog> {
        self.home.catalog(name).await
    }

    async fn authorise(&self, privilege: Privilege, table: &TableId) -> Result<()> {
        self.home.authorise(privilege, table).await
    }

    async fn view(&self, table: &TableId) -> Result<Option<View>> {
        let found = if table.is_native() { self.engine().native.find(&table.path).await? } else { None };
        let Some(NativeTable {
            id, definition: NativeTableDefinition { owner, view: Some(view), .. }, ..
        }) = found
        else {
            return Ok(None);
        };
        if self.store(move |store| store.reads_impostor(id)).await? {
            return Err(Error::permission_denied(format!("could not read view {:?}", table.to_string()))
                .with_detail("Something that it reads was dropped, and created again by another user.")
                .with_hint("Its owner can accept that with CREATE OR REPLACE VIEW."));
        }
        self.home.needs.add_view(table, &view);
        Ok(Some(View {
            query: parse_view(&view.query)?,
            columns: view.outputs.into_iter().zip(view.columns).collect(),
            is_guarded: !self.home.caller.acts_as(&owner),
            owner: Arc::new(Self::plain(self.home.as_owner(owner).await?)),
        }))
    }

    async fn external(&self, table: &TableId) -> Result<Option<Arc<dyn Catalog>>> {
        let found = if table.is_native() { self.engine().native.find(&table.path).await? } else { None };
        let Some(found) = found.filter(|found| found.is_external) else { return Ok(None) };
        let external = ExternalTable::load(&self.engine().store, &found).await?;
        let owner = Self::plain(self.home.as_owner(found.definition.owner).await?);
        let catalog = external.catalog(&owner).await;
        catalog
            .map(Some)
            .map_err(|error| error.context(format!("could not open table {:?}", table.to_string())))
    }

    async fn files(&self, request: &FileRequest) -> Result<Arc<dyn Catalog>> {
        self.requested_files(request).await
    }

    async fn composite_types(&self) -> Result<CompositeTypes> {
        let usable = self
            .store(Metastore::types)
            .await?
            .into_iter()
            .filter(|its| self.rights().may_use_schema(&its.schema));
        let types =
            usable.map(|its| NamedType { schema: its.schema, name: its.name, definition: its.definition });
        Ok(CompositeTypes { types: types.collect(), search_path: self.native_search_path() })
    }
}
