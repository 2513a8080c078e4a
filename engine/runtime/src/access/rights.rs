//! What one user may do, as of one moment. Everything not found here is denied.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::Display;

use skein_api::{Error, Result, TablePath, matches_pattern};
use skein_dialect::Privilege;
use skein_metastore::{Grant, Holdings, Metastore, NativeTableDefinition, Object, ObjectKind, Part};
use skein_planner::schema_name;
use skein_storage::Allowance;

pub(crate) struct Rights {
    pub(crate) user: String,
    pub(crate) superuser: bool,
    /// The user's own name too.
    roles: Vec<String>,
    /// By object, and then by the privilege's keyword.
    grants: HashMap<Object, HashMap<String, Parts>>,
    owned: HashSet<Object>,
}

/// What the grants of one privilege cover of one object.
#[derive(Default)]
struct Parts {
    is_whole: bool,
    patterns: BTreeSet<String>,
    /// Those of the patterns that match more than one name. The others, which may be many, are looked up.
    wildcards: Vec<String>,
    namespaces: HashSet<String>,
    tables: HashSet<String>,
}

impl Parts {
    fn add(&mut self, part: Part) {
        match part {
            Part::Whole => self.is_whole = true,
            Part::Pattern(pattern) => {
                self.wildcards.extend(pattern.ends_with('*').then(|| pattern.clone()));
                self.patterns.insert(pattern);
            }
            Part::Namespace(namespace) => _ = self.namespaces.insert(namespace),
            Part::Table(table) => _ = self.tables.insert(table),
        }
    }

    fn has_all_of(&self, other: &Self) -> bool {
        (self.is_whole || !other.is_whole)
            && self.patterns.is_superset(&other.patterns)
            && self.namespaces.is_superset(&other.namespaces)
            && self.tables.is_superset(&other.tables)
    }
}

impl Rights {
    pub(super) fn new(Holdings { user, roles, grants: given, owned }: Holdings) -> Self {
        let mut grants = HashMap::<_, HashMap<_, Parts>>::new();
        for Grant { object, privilege, part, .. } in given {
            grants.entry(object).or_default().entry(privilege).or_default().add(part);
        }
        Self { user: user.name, superuser: user.superuser, roles, grants, owned: owned.into_iter().collect() }
    }

    /// Those of an object's owner, who need not be logged in.
    pub(crate) fn of(store: &Metastore, user: &str) -> Result<Self> {
        let missing = || Error::permission_denied(format!("user {user:?} does not exist"));
        store.holdings(user)?.map(Self::new).ok_or_else(missing)
    }

    pub(crate) fn acts_as(&self, role: &str) -> bool {
        self.superuser || self.roles.iter().any(|own| own == role)
    }

    pub(crate) fn may_use_schema(&self, schema: &str) -> bool {
        self.holds(Privilege::Usage, &Object::schema(schema))
    }

    /// Nothing that is owned or granted counts without USAGE on its schema.
    pub(crate) fn reaches(&self, object: &Object) -> bool {
        object.schema.is_empty() || self.may_use_schema(&object.schema)
    }

    fn owns(&self, object: &Object) -> bool {
        self.superuser || self.owned.contains(object) && self.reaches(object)
    }

    /// On the whole of the object.
    pub(crate) fn holds(&self, privilege: Privilege, object: &Object) -> bool {
        self.owns(object) || self.parts(privilege, object).is_some_and(|parts| parts.is_whole)
    }

    /// On the whole of the object, or on some of the tables in it.
    pub(crate) fn holds_in_part(&self, privilege: Privilege, object: &Object) -> bool {
        self.owns(object) || self.parts(privilege, object).is_some()
    }

    /// Whether listings show it.
    pub(crate) fn sees(&self, object: &Object) -> bool {
        self.owns(object) || self.grants.contains_key(object) && self.reaches(object)
    }

    pub(crate) fn holds_in_catalog(&self, privilege: Privilege, catalog: &Object, path: &TablePath) -> bool {
        let covers = |parts: &Parts| {
            let (namespace, whole_path) = (schema_name(&path.namespace), path.to_string());
            parts.is_whole
                || parts.tables.contains(&format!("{namespace}.{}", path.name))
                    && self.may_use_namespace(catalog, &namespace)
                || parts.patterns.contains(&whole_path)
                || parts.wildcards.iter().any(|pattern| matches_pattern(pattern, &whole_path))
        };
        self.owns(catalog) || self.parts(privilege, catalog).is_some_and(covers)
    }

    pub(crate) fn sees_in_catalog(&self, catalog: &Object, path: &TablePath) -> bool {
        [Privilege::Select, Privilege::Insert]
            .into_iter()
            .any(|privilege| self.holds_in_catalog(privilege, catalog, path))
    }

    /// Whether some table that it could hold would be seen.
    pub(crate) fn sees_namespace(&self, catalog: &Object, namespace: &[String]) -> bool {
        let prefix = TablePath { namespace: namespace.to_vec(), name: String::new() }.to_string();
        let reaches_in = |pattern: &String| pattern.starts_with(&prefix) || matches_pattern(pattern, &prefix);
        self.owns(catalog)
            || self.may_use_namespace(catalog, &schema_name(namespace))
            || [Privilege::Select, Privilege::Insert]
                .into_iter()
                .filter_map(|privilege| self.parts(privilege, catalog))
                .any(|parts| parts.is_whole || parts.patterns.iter().any(reaches_in))
    }

    /// How much of a storage may be used. None of it is a refusal.
    pub(crate) fn allowance(&self, storage: &Object) -> Result<Allowance> {
        if self.owns(storage) {
            return Ok(Allowance::Whole);
        }
        let patterns = |privilege| -> Vec<String> {
            let Some(parts) = self.parts(privilege, storage) else { return Vec::new() };
            parts.is_whole.then(|| "*".to_owned()).into_iter().chain(parts.patterns.clone()).collect()
        };
        match (patterns(Privilege::Select), patterns(Privilege::Insert)) {
            (read, write) if read.is_empty() && write.is_empty() => {
                Err(denied(&self.user, Privilege::Select, storage))
            }
            (read, write) => Ok(Allowance::Granted { user: self.user.clone(), read, write }),
        }
    }

    /// Whether every role and grant of `earlier` is still held.
    pub(super) fn keeps_all_of(&self, earlier: &Self) -> bool {
        let keeps = |object, privilege, then| {
            let now = self.grants.get(object).and_then(|privileges| privileges.get::<String>(privilege));
            now.is_some_and(|now| now.has_all_of(then))
        };
        self.superuser
            || !earlier.superuser
                && earlier.roles.iter().all(|role| self.acts_as(role))
                && earlier.grants.iter().all(|(object, privileges)| {
                    privileges.iter().all(|(privilege, parts)| keeps(object, privilege, parts))
                })
                && earlier.owned.is_subset(&self.owned)
    }

    pub(crate) fn require(&self, privilege: Privilege, object: &Object) -> Result<()> {
        match object.kind {
            _ if self.holds(privilege, object) => Ok(()),
            ObjectKind::Server => {
                Err(Error::permission_denied(format!("permission denied without {privilege}"))
                    .with_detail(format_args!("User {:?} lacks it. A superuser can grant it.", self.user)))
            }
            _ => Err(denied(&self.user, privilege, object)),
        }
    }

    pub(crate) fn require_owner(&self, object: &Object) -> Result<()> {
        if self.owns(object) {
            return Ok(());
        }
        Err(Error::permission_denied(format!("permission denied for {object}"))
            .with_detail(format_args!("User {:?} is not its owner.", self.user)))
    }

    pub(crate) fn require_table_owner(&self, table: &NativeTableDefinition) -> Result<()> {
        if self.acts_as(&table.owner) {
            return Ok(());
        }
        self.require_owner(&Object::table(&table.schema, &table.name))
    }

    /// `action` completes "permission denied to".
    pub(crate) fn require_superuser(&self, action: &str) -> Result<()> {
        if self.superuser {
            return Ok(());
        }
        Err(Error::permission_denied(format!("permission denied to {action}"))
            .with_detail(format_args!("User {:?} is not a superuser.", self.user)))
    }

    fn may_use_namespace(&self, catalog: &Object, namespace: &str) -> bool {
        self.holds(Privilege::Usage, catalog)
            && self.parts(Privilege::Usage, catalog).is_some_and(|parts| parts.namespaces.contains(namespace))
    }

    fn parts(&self, privilege: Privilege, object: &Object) -> Option<&Parts> {
        self.grants.get(object)?.get(privilege.keyword()).filter(|_| self.reaches(object))
    }
}

pub(crate) fn denied(user: &str, privilege: Privilege, object: impl Display) -> Error {
    Error::permission_denied(format!("permission denied for {object}"))
        .with_detail(format_args!("User {user:?} lacks {privilege} on it."))
}
