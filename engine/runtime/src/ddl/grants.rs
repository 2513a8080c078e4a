//! `GRANT`, `REVOKE` and `OWNER TO`.

use skein_api::{Error, Result};
use skein_dialect::{self as dialect, Name, Privilege, Target};
use skein_metastore::{Grant, Metastore, Object, ObjectKind, Part};

use super::optional;
use super::targets::{Spelling, resolve};
use crate::environment::StatementEnvironment;

pub(super) async fn grant(environment: &StatementEnvironment, written: &dialect::Grant) -> Result<()> {
    environment.rights().require_superuser("grant privileges")?;
    let (object, part) = resolve(environment, &written.target, Spelling::FromSource).await?;
    let mut privileges = privileges(written, &object, &part)?;
    // Beside SELECT on the whole catalog it would say nothing.
    if written.privileges.is_empty() && privileges.contains(&Privilege::Select) {
        privileges.retain(|privilege| *privilege != Privilege::Usage);
    }
    let mut grants = Vec::new();
    for grantee in users(environment, &written.grantees).await? {
        grants.extend(privileges.iter().map(|privilege| Grant {
            grantee: grantee.clone(),
            privilege: privilege.keyword().to_owned(),
            object: object.clone(),
            part: without_lone_star(&part),
            grantor: Some(environment.rights().user.clone()),
        }));
    }
    let grants = environment.store(move |store| store.grant(&grants).map(|()| grants)).await?;
    grants.iter().for_each(|grant| environment.audit("grant", describe(grant, "to")));
    Ok(())
}

pub(super) async fn revoke(environment: &StatementEnvironment, written: &dialect::Grant) -> Result<()> {
    environment.rights().require_superuser("revoke privileges")?;
    let (object, part) = resolve(environment, &written.target, Spelling::AsWritten).await?;
    let privileges = privileges(written, &object, &part)?;
    let (all, mut taken) = (environment.store(Metastore::grants).await?, Vec::new());
    // A name was folded, and a pattern in quotes was not.
    let is_folded = !matches!(written.target, Target::Source { pattern: Some(_), .. });
    for grantee in users(environment, &written.grantees).await? {
        let held = all.iter().filter(|grant| {
            grant.grantee == grantee
                && grant.object == object
                && privileges.iter().any(|privilege| privilege.keyword() == grant.privilege)
        });
        let mut found: Vec<_> = held
            .clone()
            .filter(|grant| part == Part::Whole || grant.part == without_lone_star(&part))
            .collect();
        if found.is_empty() && is_folded {
            found = held
                .filter(|grant| subject(&object, &grant.part).eq_ignore_ascii_case(&subject(&object, &part)))
                .collect();
        }
        if part != Part::Whole && found.is_empty() {
            return Err(Error::not_found(format!(
                "user {grantee:?} holds no such grant on {}",
                subject(&object, &part)
            ))
            .with_hint(
                "A grant is revoked exactly as it was given, never in part. SHOW GRANTS lists them.",
            ));
        }
        // USAGE on a namespace is a grant of its own, which is no use without that on the catalog.
        found.retain(|grant| {
            written.privileges != [Privilege::Usage] || part != Part::Whole || grant.part == Part::Whole
        });
        taken.extend(found.into_iter().cloned());
    }
    let taken = environment.store(move |store| store.revoke(&taken).map(|()| taken)).await?;
    taken.iter().for_each(|grant| environment.audit("revoke", describe(grant, "from")));
    Ok(())
}

pub(super) async fn change_members(
    environment: &StatementEnvironment,
    roles: &[Name],
    members: &[Name],
    adds: bool,
) -> Result<()> {
    environment.rights().require_superuser("change the members of a role")?;
    let (roles, members) = (users(environment, roles).await?, users(environment, members).await?);
    let (event, preposition) = if adds { ("grant", "to") } else { ("revoke", "from") };
    let detail = format!("roles {roles:?} {preposition} {members:?}");
    let change = if adds { Metastore::add_members } else { Metastore::remove_members };
    environment
        .store(move |store| change(store, &roles, &members))
        .await
        .map(|()| environment.audit(event, detail))
}

pub(super) async fn set_owner(
    environment: &StatementEnvironment,
    target: &Target,
    if_exists: bool,
    owner: &Name,
) -> Result<()> {
    environment.rights().require_superuser("change an owner")?;
    let owner = environment.user_named(owner).await?;
    let Some((object, part)) = optional(resolve(environment, target, Spelling::AsWritten).await, if_exists)?
    else {
        return Ok(());
    };
    if part != Part::Whole {
        return Err(Error::invalid(format!("what is in {object} belongs to the catalog's owner")));
    }
    let detail = format!("{object} to {owner:?}");
    environment
        .store(move |store| store.set_owner(&object, &owner))
        .await
        .map(|()| environment.audit("owner_changed", detail))
}

/// Those that were written, or for `ALL` every one that suits the target.
fn privileges(written: &dialect::Grant, object: &Object, part: &Part) -> Result<Vec<Privilege>> {
    use Privilege::*;
    let suitable: &[Privilege] = match (object.kind, part) {
        (ObjectKind::Server, _) if written.target == Target::Server => &[SecretAdmin, SourceAdmin],
        (ObjectKind::Server, _) => &[Connect],
        (ObjectKind::Schema, _) => &[Usage, Create],
        (ObjectKind::Table, _) => &[Select, Insert, Update, Delete],
        (ObjectKind::Secret | ObjectKind::Type, _) | (_, Part::Namespace(_)) => &[Usage],
        (ObjectKind::Catalog, Part::Whole) => &[Select, Insert, Usage],
        (ObjectKind::Catalog | ObjectKind::Storage, _) => &[Select, Insert],
    };
    match written.privileges.iter().find(|privilege| !suitable.contains(privilege)) {
        Some(privilege) => {
            let names: Vec<_> = suitable.iter().map(|privilege| privilege.keyword()).collect();
            Err(Error::invalid(format!("privilege {privilege} does not apply to {}", subject(object, part)))
                .with_hint(format!("Those that do are: {}.", names.join(", "))))
        }
        None if written.privileges.is_empty() => Ok(suitable.to_vec()),
        None => Ok(written.privileges.clone()),
    }
}

/// No pattern means `*`, so the two are one grant.
fn without_lone_star(part: &Part) -> Part {
    if matches!(part, Part::Pattern(pattern) if pattern == "*") { Part::Whole } else { part.clone() }
}

async fn users(environment: &StatementEnvironment, names: &[Name]) -> Result<Vec<String>> {
    let mut users = Vec::new();
    for name in names {
        users.push(environment.user_named(name).await?);
    }
    Ok(users)
}

fn describe(grant: &Grant, preposition: &str) -> String {
    format!(
        "{} on {} {preposition} {:?}",
        grant.privilege,
        subject(&grant.object, &grant.part),
        grant.grantee
    )
}

fn subject(object: &Object, part: &Part) -> String {
    match part {
        Part::Whole => object.to_string(),
        Part::Pattern(pattern) => format!("pattern {pattern:?} of {object}"),
        Part::Namespace(namespace) => format!("namespace {namespace:?} of {object}"),
        Part::Table(table) => format!("table {table:?} of {object}"),
    }
}
