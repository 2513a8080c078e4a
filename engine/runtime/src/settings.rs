//! What `SET` changes and `SHOW` shows.

use std::time::Duration;

use chrono::FixedOffset;
use chrono_tz::TZ_VARIANTS;
use skein_api::{Error, Result, UTC};
use skein_cluster::Distribution;
use skein_metastore::PUBLIC_SCHEMA;
use skein_planner::{NATIVE_CATALOG, Rules};

pub(crate) const CATALOG: &str = "catalog";
pub(crate) const SCHEMA: &str = "schema";

#[derive(Clone)]
pub(crate) struct Settings {
    /// Where names with no catalog are looked for.
    pub(crate) catalog: String,
    /// Schemas of that catalog. Never empty.
    pub(crate) search_path: Vec<String>,
    pub(crate) time_zone: String,
    pub(crate) pushdown: bool,
    pub(crate) stable_order: bool,
    pub(crate) rules: Rules,
    pub(crate) distributed: Distribution,
    pub(crate) statement_timeout: Option<Duration>,
    application_name: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            catalog: NATIVE_CATALOG.to_owned(),
            search_path: vec![PUBLIC_SCHEMA.to_owned()],
            time_zone: UTC.to_owned(),
            pushdown: true,
            stable_order: false,
            rules: Rules::default(),
            distributed: Distribution::default(),
            statement_timeout: None,
            application_name: String::new(),
        }
    }
}

struct Setting {
    name: &'static str,
    show: fn(&Settings) -> String,
    set: fn(&mut Settings, &str) -> Result<()>,
}

const SETTINGS: &[Setting] = &[
    Setting {
        name: "application_name",
        show: |settings| settings.application_name.clone(),
        set: |settings, value| {
            value.clone_into(&mut settings.application_name);
            Ok(())
        },
    },
    Setting {
        name: CATALOG,
        show: |settings| settings.catalog.clone(),
        set: |settings, value| {
            // JDBC names the same catalog again and again, which must not undo the choice of a schema.
            if settings.catalog != value {
                (settings.catalog, settings.search_path) =
                    (value.to_owned(), Settings::default().search_path);
            }
            Ok(())
        },
    },
    Setting {
        name: "disabled_rules",
        show: |settings| settings.rules.disabled(),
        set: |settings, value| Rules::all_but(value).map(|rules| settings.rules = rules),
    },
    Setting {
        name: "distributed",
        show: |settings| format!("{:?}", settings.distributed).to_lowercase(),
        set: |settings, value| distribution(value).map(|chosen| settings.distributed = chosen),
    },
    Setting {
        name: "pushdown",
        show: |settings| on_or_off(settings.pushdown),
        set: |settings, value| switch(value).map(|on| settings.pushdown = on),
    },
    Setting {
        name: SCHEMA,
        show: |settings| settings.schema().to_owned(),
        set: |settings, value| {
            settings.search_path = vec![value.to_owned()];
            Ok(())
        },
    },
    Setting {
        name: "search_path",
        show: |settings| settings.search_path.join(", "),
        set: |settings, value| schema_list(value).map(|schemas| settings.search_path = schemas),
    },
    Setting {
        name: "stable_order",
        show: |settings| on_or_off(settings.stable_order),
        set: |settings, value| switch(value).map(|on| settings.stable_order = on),
    },
    Setting {
        name: "statement_timeout",
        show: |settings| settings.statement_timeout.map_or_else(|| "0".to_owned(), in_words),
        set: |settings, value| timeout(value).map(|timeout| settings.statement_timeout = timeout),
    },
    Setting {
        name: "timezone",
        show: |settings| settings.time_zone.clone(),
        set: |settings, value| time_zone(value).map(|zone| settings.time_zone = zone),
    },
];

/// What PostgreSQL's drivers ask about or insist on: each with its one value, and the other spellings
/// of that, in lower case and without punctuation.
const FIXED: &[(&str, &str, &[&str])] = &[
    ("client_encoding", "UTF8", &["unicode", "sqlascii"]),
    // The order of day and month matters only in spellings that are not read here.
    ("datestyle", "ISO, YMD", &["iso", "isomdy", "isodmy"]),
    // From 1 up, a float has the fewest digits that read back as it.
    ("extra_float_digits", "1", &["2", "3"]),
    ("integer_datetimes", "on", &[]),
    ("intervalstyle", "postgres", &[]),
    ("server_encoding", "UTF8", &[]),
    // The version whose `pg_catalog` ours is a part of.
    ("server_version", concat!("16.0 (Skein ", env!("CARGO_PKG_VERSION"), ")"), &[]),
    ("server_version_num", "160000", &[]),
    ("standard_conforming_strings", "on", &[]),
    ("transaction_isolation", "read committed", &[]),
];

impl Settings {
    pub(crate) fn schema(&self) -> &str {
        self.search_path.first().map_or(PUBLIC_SCHEMA, String::as_str)
    }

    pub(crate) fn all(&self) -> Vec<(&'static str, String)> {
        SETTINGS.iter().map(|setting| (setting.name, (setting.show)(self))).collect()
    }

    pub(crate) fn show(&self, name: &str) -> Result<String> {
        match FIXED.iter().find(|(fixed, ..)| *fixed == name) {
            Some((_, value, _)) => Ok((*value).to_owned()),
            None => Ok((setting(name)?.show)(self)),
        }
    }

    /// With no value, goes back to the default.
    pub(crate) fn set(&mut self, name: &str, value: Option<&str>) -> Result<()> {
        if let Some((_, only, spellings)) = FIXED.iter().find(|(fixed, ..)| *fixed == name) {
            let plain = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase();
            let wanted = plain(value.unwrap_or(only));
            let is_same = wanted == plain(only) || spellings.contains(&wanted.as_str());
            return is_same
                .then_some(())
                .ok_or_else(|| Error::unsupported(format!("setting {name:?} can only be {only:?}")));
        }
        let setting = setting(name)?;
        let default = (setting.show)(&Self::default());
        (setting.set)(self, value.unwrap_or(&default))
            .map_err(|error| error.context(format!("invalid value for setting {name:?}")))
    }
}

fn setting(name: &str) -> Result<&'static Setting> {
    SETTINGS.iter().find(|setting| setting.name == name).ok_or_else(|| {
        let names: Vec<_> = SETTINGS.iter().map(|setting| setting.name).collect();
        Error::invalid(format!("setting {name:?} does not exist"))
            .with_hint(format!("The settings are: {}.", names.join(", ")))
            .suggest(name, names)
    })
}

fn on_or_off(on: bool) -> String {
    if on { "on" } else { "off" }.to_owned()
}

fn switch(value: &str) -> Result<bool> {
    match value.to_ascii_lowercase().as_str() {
        "on" | "true" | "1" => Ok(true),
        "off" | "false" | "0" => Ok(false),
        _ => Err(Error::invalid("it is either on or off")),
    }
}

fn distribution(value: &str) -> Result<Distribution> {
    match value.to_ascii_lowercase().as_str() {
        "auto" => Ok(Distribution::Auto),
        "always" => Ok(Distribution::Always),
        "off" => Ok(Distribution::Off),
        _ => Err(Error::invalid("it is auto, always or off")),
    }
}

/// In milliseconds, the largest first.
const TIME_UNITS: [(&str, u64); 7] =
    [("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("m", 60_000), ("s", 1000), ("ms", 1), ("", 1)];

/// As PostgreSQL shows a setting: `90s`, `2min`.
pub(crate) fn in_words(time: Duration) -> String {
    let time = time.as_millis() as u64;
    let (unit, size) =
        TIME_UNITS.into_iter().find(|(_, size)| time.is_multiple_of(*size)).unwrap_or(("ms", 1));
    format!("{}{unit}", time / size)
}

/// Zero is none.
fn timeout(value: &str) -> Result<Option<Duration>> {
    let (number, unit) = value.split_at(value.find(|c: char| !c.is_ascii_digit()).unwrap_or(value.len()));
    let size = TIME_UNITS.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(unit.trim()));
    let time = size.and_then(|(_, size)| number.parse::<u64>().ok()?.checked_mul(size));
    let time = time.ok_or_else(|| Error::invalid("it is a time such as '30s' or '5min', or 0 for none"))?;
    Ok((time > 0).then(|| Duration::from_millis(time)))
}

/// A zone's name in any case, or its distance east of Greenwich as `+05:30` or in whole hours.
fn time_zone(value: &str) -> Result<String> {
    let names = TZ_VARIANTS.iter().map(|zone| zone.name());
    if let Some(name) = names.clone().find(|name| name.eq_ignore_ascii_case(value)) {
        return Ok(name.to_owned());
    }
    let offset = match value.parse::<i8>() {
        Ok(hours) => FixedOffset::east_opt(i32::from(hours) * 3600),
        Err(_) => value.parse::<FixedOffset>().ok().filter(|offset| offset.to_string() == value),
    };
    offset.map(|offset| offset.to_string()).ok_or_else(|| {
        Error::invalid(format!("time zone {value:?} is not known"))
            .with_hint("Use a name such as 'Europe/Oslo', or an offset such as '+05:30'.")
            .suggest(value, names)
    })
}

fn schema_list(value: &str) -> Result<Vec<String>> {
    let schemas: Vec<String> =
        value.split(',').map(|schema| schema.trim().trim_matches('"').to_owned()).collect();
    if schemas.iter().any(String::is_empty) {
        return Err(Error::invalid("it is a list of schema names, with commas between them"));
    }
    Ok(schemas)
}
