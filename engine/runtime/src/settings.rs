//! What `SET` changes and `SHOW` shows.

use skein_api::{Error, Result};
use skein_metastore::PUBLIC_SCHEMA;

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) pushdown: bool,
    pub(crate) search_path: Vec<String>,
    application_name: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self { pushdown: true, search_path: vec![PUBLIC_SCHEMA.to_owned()], application_name: String::new() }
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
        name: "pushdown",
        show: |settings| if settings.pushdown { "on" } else { "off" }.to_owned(),
        set: |settings, value| switch(value).map(|on| settings.pushdown = on),
    },
    Setting {
        name: "search_path",
        show: |settings| settings.search_path.join(", "),
        set: |settings, value| schema_list(value).map(|schemas| settings.search_path = schemas),
    },
];

impl Settings {
    pub(crate) fn show(&self, name: &str) -> Result<String> {
        Ok((setting(name)?.show)(self))
    }

    /// With no value, goes back to the default.
    pub(crate) fn set(&mut self, name: &str, value: Option<&str>) -> Result<()> {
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

fn switch(value: &str) -> Result<bool> {
    match value.to_ascii_lowercase().as_str() {
        "on" | "true" | "1" => Ok(true),
        "off" | "false" | "0" => Ok(false),
        _ => Err(Error::invalid("it is either on or off")),
    }
}

fn schema_list(value: &str) -> Result<Vec<String>> {
    let schemas: Vec<String> =
        value.split(',').map(|schema| schema.trim().trim_matches('"').to_owned()).collect();
    if schemas.iter().any(String::is_empty) {
        return Err(Error::invalid("it is a list of schema names, with commas between them"));
    }
    Ok(schemas)
}
