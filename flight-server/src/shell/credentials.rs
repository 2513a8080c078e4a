//! Which text may be saved to the history file, and which repeated in an error.
//!
//! A false alarm costs little and a miss costs a credential, so every doubt counts against the text.

use skein_dialect::{Statement, TableChange, parse};

use super::input::{Action, steps};
use super::text::first_word;

/// Looked for everywhere, in strings and comments too, once blanks and underscores are taken out.
const TELLTALES: [&str; 13] = [
    "passw",
    "pwd",
    "secret",
    "credential",
    "token",
    "identifiedby",
    "accesskey",
    "accountkey",
    "apikey",
    "privatekey",
    "cred(",
    "with(",
    "options(",
];
const HARMLESS_SETTINGS: [&str; 6] =
    ["application_name", "catalog", "pushdown", "schema", "search_path", "timezone"];
const QUERY_VERBS: [&str; 7] = ["DELETE", "EXPLAIN", "INSERT", "SELECT", "UPDATE", "VALUES", "WITH"];
/// After these, `(name = ` starts a condition and not a list of options.
const BEFORE_CONDITIONS: [&str; 8] = ["and", "having", "not", "on", "or", "select", "when", "where"];

/// Only what is understood is saved: the rest could be anything, such as a password pasted by mistake.
pub(super) fn may_be_saved(entry: &str) -> bool {
    let is_understood_and_harmless = |sql| parse(sql).is_ok_and(|parsed| parsed.iter().all(is_harmless));
    !has_telltale(entry)
        && steps(entry, false).is_ok_and(|steps| {
            steps.iter().all(|step| match step.action {
                Action::Statement => is_understood_and_harmless(step.source.text),
                Action::Load(_) => false,
                Action::Command(_) => true,
            })
        })
}

/// Text that does not parse can pass here, or no syntax error could be pointed at.
pub(super) fn may_be_echoed(sql: &str) -> bool {
    !has_telltale(sql)
        && match parse(sql) {
            Ok(parsed) => parsed.iter().all(is_harmless),
            Err(_) => !may_be_mistyped_options(sql),
        }
}

/// A kind of statement that is not listed here is taken to carry a credential.
fn is_harmless(statement: &Statement) -> bool {
    use Statement::*;
    match statement {
        CreateTable(table) => table.options.is_empty(),
        CopyFrom(copy) => copy.options.credentials.is_none(),
        CopyTo(copy) => copy.options.credentials.is_none(),
        CreateExternalTable(table) => table.options.is_empty(),
        AlterTable { change, .. } => !matches!(change, TableChange::Options(_)),
        Update(_) | Delete(_) | Truncate { .. } | CreateType { .. } | DropType { .. } => true,
        CreateNamespace { options, .. } => options.is_empty(),
        Set { name, .. } => HARMLESS_SETTINGS.contains(&name.as_str()),
        Query(_)
        | Explain { .. }
        | Insert { .. }
        | Refresh { .. }
        | Archive { .. }
        | Kill { .. }
        | Show { .. }
        | Use(_) => true,
        CreateSchema { .. } | DropSchema { .. } | DropTable { .. } | DropNamespace { .. } => true,
        DropStorage { .. } | DropCatalog { .. } | Deallocate { .. } | Begin | Commit | Rollback => true,
        CreateView(_) | DropView { .. } | DropUser { .. } | AlterOwner { .. } | Report(_) => true,
        Grant(_) | Revoke(_) | GrantRole { .. } | RevokeRole { .. } | Attach { .. } | Detach { .. } => true,
        _ => false,
    }
}

fn has_telltale(text: &str) -> bool {
    let squeezed = text.to_lowercase().replace(|c: char| c.is_whitespace() || c == '_', "");
    let has_login_in_url = text
        .split_whitespace()
        .any(|word| word.split_once("://").is_some_and(|(_, address)| address.contains('@')));
    has_login_in_url || TELLTALES.iter().any(|telltale| squeezed.contains(telltale))
}

fn may_be_mistyped_options(sql: &str) -> bool {
    let text = sql.to_lowercase().replace("=>", ".");
    let names_a_source = text.split(is_not_in_word).any(|word| matches!(word, "storage" | "catalog"));
    let has_values = text.contains(['\'', '"', '`', '$', '=']);
    let is_query = QUERY_VERBS.contains(&first_word(sql).as_str());
    // A statement that lacks its semicolon runs on into the next, so a query may end in anything.
    names_a_source || (has_values && !is_query) || has_option_list(&text)
}

/// Whether there is a `word (name = `.
fn has_option_list(text: &str) -> bool {
    text.split('(').zip(text.split('(').skip(1)).any(|(before, inside)| {
        let word = before.trim_end().rsplit(is_not_in_word).next().unwrap_or_default();
        let after_name =
            inside.trim_start_matches(|c: char| !is_not_in_word(c) || " \t\r\n.'\"-".contains(c));
        !word.is_empty() && !BEFORE_CONDITIONS.contains(&word) && after_name.starts_with('=')
    })
}

fn is_not_in_word(character: char) -> bool {
    !character.is_alphanumeric() && character != '_'
}
