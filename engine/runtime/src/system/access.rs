//! Users, grants, tokens and secrets. A user sees their own, and a superuser everyone's.

use chrono::DateTime;
use futures::FutureExt;
use secrecy::ExposeSecret;
use skein_api::{MASK, Result};
use skein_dialect::Privilege;
use skein_metastore::{Grant, Metastore, Object, ObjectKind, Part};
use skein_planner::NATIVE_CATALOG;

use super::{Definition, INFORMATION_SCHEMA, SYSTEM};
use crate::home::Home;
use crate::sources::is_named;
use crate::text_rows::{Row, bigint, flag, row, text, time};

pub(super) const PATTERN_GRANTS: Definition = Definition {
    schema: INFORMATION_SCHEMA,
    name: "role_external_relation_grants",
    columns: &[
        text("grantor"),
        text("grantee"),
        text("database_name"),
        text("schema_name"),
        text("source_name"),
        text("relation_pattern"),
        text("privilege_type"),
        text("is_grantable"),
    ],
    rows: |home, _| grants(home, pattern_grant).boxed(),
};

pub(super) const TABLE_GRANTS: Definition = Definition {
    schema: INFORMATION_SCHEMA,
    name: "role_table_grants",
    columns: &[
        text("grantor"),
        text("grantee"),
        text("table_catalog"),
        text("table_schema"),
        text("table_name"),
        text("privilege_type"),
        text("is_grantable"),
    ],
    rows: |home, _| grants(home, table_grant).boxed(),
};

pub(crate) const GRANTS: Definition = Definition {
    schema: SYSTEM,
    name: "grants",
    columns: &[
        text("grantee"),
        text("privilege_type"),
        text("object_type"),
        text("schema_name"),
        text("object_name"),
        text("part").nullable(),
        text("grantor").nullable(),
    ],
    rows: |home, _| grants(home, any_grant).boxed(),
};

pub(crate) const USERS: Definition = Definition {
    schema: SYSTEM,
    name: "users",
    columns: &[text("name"), flag("is_superuser"), flag("can_login"), text("member_of")],
    rows: |home, _| users(home).boxed(),
};

pub(crate) const TOKENS: Definition = Definition {
    schema: SYSTEM,
    name: "tokens",
    columns: &[text("name"), text("user_name"), time("valid_until").nullable()],
    rows: |home, _| tokens(home).boxed(),
};

pub(crate) const SECRETS: Definition = Definition {
    schema: SYSTEM,
    name: "secrets",
    columns: &[
        text("name"),
        text("type"),
        text("state"),
        bigint("active_version").nullable(),
        time("created_at"),
        time("updated_at"),
        text("scope").nullable(),
        text("owner").nullable(),
    ],
    rows: |home, _| secrets(home).boxed(),
};

async fn grants(home: Home, describe: fn(&Grant) -> Option<Row>) -> Result<Vec<Row>> {
    let grants = home.engine.store.call(Metastore::grants).await?;
    Ok(grants.iter().filter(|grant| home.rights.acts_as(&grant.grantee)).filter_map(describe).collect())
}

fn pattern_grant(Grant { grantor, grantee, privilege, object, part }: &Grant) -> Option<Row> {
    let (Part::Pattern(pattern) | Part::Table(pattern)) = part else { return None };
    Some(row![grantor, grantee, NATIVE_CATALOG, object.schema, object.name, pattern, privilege, "NO"])
}

fn table_grant(Grant { grantor, grantee, privilege, object, part }: &Grant) -> Option<Row> {
    let is_listed = *part == Part::Whole
        && matches!(object.kind, ObjectKind::Table | ObjectKind::Catalog | ObjectKind::Storage);
    is_listed.then(|| row![grantor, grantee, NATIVE_CATALOG, object.schema, object.name, privilege, "NO"])
}

fn any_grant(Grant { grantor, grantee, privilege, object, part }: &Grant) -> Option<Row> {
    let part = match part {
        Part::Whole => None,
        Part::Pattern(name) | Part::Namespace(name) | Part::Table(name) => Some(name),
    };
    Some(row![grantee, privilege, object.kind.word(), object.schema, object.name, part, grantor])
}

async fn users(home: Home) -> Result<Vec<Row>> {
    let (users, memberships) =
        home.engine.store.call(|store| Ok((store.users()?, store.memberships()?))).await?;
    let seen = users.iter().filter(|user| home.rights.acts_as(&user.name));
    let rows = seen.map(|user| {
        let roles: Vec<_> = memberships
            .iter()
            .filter(|(member, _)| *member == user.name)
            .map(|(_, role)| role.as_str())
            .collect();
        row![user.name, user.superuser, user.verifier.is_some(), roles.join(", ")]
    });
    Ok(rows.collect())
}

async fn tokens(home: Home) -> Result<Vec<Row>> {
    let tokens = home.engine.store.call(Metastore::tokens).await?.into_iter();
    let seen = tokens.filter(|token| home.rights.superuser || token.user == home.rights.user);
    Ok(seen
        .map(|token| {
            row![token.name, token.user, token.valid_until.and_then(DateTime::from_timestamp_micros)]
        })
        .collect())
}

async fn secrets(Home { engine, rights, .. }: Home) -> Result<Vec<Row>> {
    let list = move |store: &Metastore| {
        let mut rows = Vec::new();
        for secret in store.secrets()? {
            let is_seen = rights.holds(Privilege::SecretAdmin, &Object::SERVER)
                || rights.sees(&Object::secret(&secret.name));
            // A dropped one is of interest for as long as something is broken for want of it.
            if !is_seen || secret.owner.is_none() && !is_named(store, &secret.name)? {
                continue;
            }
            let scope = secret
                .values
                .iter()
                .find(|value| value.key == "scope")
                .map(|scope| redact(scope.value.expose_secret()));
            let (state, version) =
                if secret.owner.is_some() { ("active", Some(secret.version)) } else { ("revoked", None) };
            let [created, updated] = [secret.created, secret.updated].map(DateTime::from_timestamp_micros);
            rows.push(row![secret.name, secret.kind, state, version, created, updated, scope, secret.owner]);
        }
        Ok(rows)
    };
    engine.store.call(list).await
}

/// Keeps the scheme and the bucket.
fn redact(scope: &str) -> String {
    match scope.split_once("://") {
        Some((scheme, rest)) => {
            format!("{scheme}://{}/{MASK}", rest.split(['/', '?']).next().unwrap_or_default())
        }
        None => MASK.to_owned(),
    }
}
