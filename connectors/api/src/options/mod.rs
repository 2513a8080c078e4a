//! `WITH (...)` options, declared as data so that one table drives checking, masking and the docs.

mod spec;

use std::collections::BTreeMap;
use std::fmt;

use secrecy::{ExposeSecret, SecretString};

pub use self::spec::{OptionKind, OptionSpec};
use crate::{Error, Result};

/// What is shown in place of a sensitive value.
pub const MASK: &str = "***";

/// Options that were checked against their declarations.
///
/// A sensitive value comes out only through [`Options::secret`] and [`Options::given`], as a type
/// that cannot be printed.
#[derive(Clone)]
pub struct Options {
    specs: &'static [OptionSpec],
    given: BTreeMap<&'static str, SecretString>,
}

impl Options {
    /// Refuses unknown, repeated, missing and ill-typed options. `subject` names their owner in
    /// errors: "a Kafka catalog".
    pub fn check<'a>(
        specs: &'static [OptionSpec],
        subject: &str,
        pairs: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self> {
        let mut given = BTreeMap::new();
        for (key, value) in pairs {
            let Some(spec) = specs.iter().find(|spec| spec.name.eq_ignore_ascii_case(key)) else {
                let names = || specs.iter().map(|spec| spec.name);
                let hint = match specs {
                    [] => "There are no options.".to_owned(),
                    _ => format!("The options are: {}.", names().collect::<Vec<_>>().join(", ")),
                };
                return Err(Error::invalid(format!("option {key:?} is not supported for {subject}"))
                    .with_hint(hint)
                    .suggest(key, names()));
            };
            if given.insert(spec.name, spec.canonical(value)?.into()).is_some() {
                return Err(Error::invalid(format!("option {:?} is given more than once", spec.name)));
            }
        }
        match specs.iter().find(|spec| spec.required && !given.contains_key(spec.name)) {
            Some(spec) => Err(Error::invalid(format!("option {:?} is required for {subject}", spec.name))
                .with_detail(spec.description)),
            None => Ok(Self { specs, given }),
        }
    }

    /// What the user wrote, without defaults, in the order declared.
    pub fn given(&self) -> impl Iterator<Item = (&'static OptionSpec, &SecretString)> {
        self.specs.iter().filter_map(|spec| Some((spec, self.given.get(spec.name)?)))
    }

    /// As [`Options::given`], with [`MASK`] for each sensitive value.
    pub fn masked(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.given().map(|(spec, _)| (spec.name, self.text(spec.name).unwrap_or(MASK)))
    }

    pub fn specs(&self) -> &'static [OptionSpec] {
        self.specs
    }

    /// The value or default of any option, to compare it with another.
    pub fn exposed(&self, spec: &OptionSpec) -> Option<&str> {
        self.given.get(spec.name).map(ExposeSecret::expose_secret).or(spec.default)
    }

    pub fn is_given(&self, name: &str) -> bool {
        self.given.contains_key(self.spec(name).map_or("", |spec| spec.name))
    }

    /// The value or default of an option that is not sensitive.
    pub fn text(&self, name: &str) -> Option<&str> {
        let spec = self.spec(name).filter(|spec| !spec.sensitive)?;
        self.given.get(name).map(ExposeSecret::expose_secret).or(spec.default)
    }

    /// As [`Options::text`], where the caller cannot go on without a value.
    pub fn require(&self, name: &str) -> Result<&str> {
        self.text(name).ok_or_else(|| Error::invalid(format!("option {name:?} is required")))
    }

    /// False if it has no value.
    pub fn flag(&self, name: &str) -> bool {
        self.text(name) == Some("true")
    }

    pub fn integer(&self, name: &str) -> Option<i64> {
        self.text(name)?.parse().ok()
    }

    pub fn secret(&self, name: &str) -> Option<&SecretString> {
        self.given.get(self.spec(name)?.name)
    }

    fn spec(&self, name: &str) -> Option<&'static OptionSpec> {
        let spec = self.specs.iter().find(|spec| spec.name == name);
        debug_assert!(spec.is_some(), "option {name:?} is read but not declared");
        spec
    }
}

impl PartialEq for Options {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.specs, other.specs)
            && self.specs.iter().all(|spec| self.exposed(spec) == other.exposed(spec))
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.masked()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPECS: &[OptionSpec] = &[
        OptionSpec::text("topic", "The topic.").required(),
        OptionSpec::secret("password", "The password."),
        OptionSpec::flag("framed", "Whether values are framed.").default("true"),
        OptionSpec::integer("timeout", 1, 100, "Seconds to wait."),
        OptionSpec::choice("policy", &["FAIL", "SKIP"], "What a bad record does.").default("FAIL"),
    ];

    fn check(pairs: &[(&str, &str)]) -> Result<Options> {
        Options::check(SPECS, "a test", pairs.iter().copied())
    }

    #[test]
    fn keys_and_choices_ignore_case_and_defaults_fill_in() {
        let options = check(&[("TOPIC", "Orders"), ("policy", "skip"), ("timeout", " 7")]).unwrap();
        assert_eq!(options.text("topic"), Some("Orders"));
        assert_eq!(options.text("policy"), Some("SKIP"));
        assert_eq!(options.integer("timeout"), Some(7));
        assert!(options.flag("framed") && !options.is_given("framed"));
    }

    #[test]
    fn each_mistake_names_its_option() {
        let message = |pairs| check(pairs).unwrap_err().to_string();
        assert_eq!(
            message(&[("topik", "t")]),
            "option \"topik\" is not supported for a test\nHINT: Did you mean \"topic\"?"
        );
        assert_eq!(message(&[("topic", "a"), ("Topic", "b")]), "option \"topic\" is given more than once");
        assert_eq!(message(&[]), "option \"topic\" is required for a test\nDETAIL: The topic.");
        assert_eq!(message(&[("topic", " ")]), "option \"topic\" cannot be empty");
        assert_eq!(
            message(&[("timeout", "0")]),
            "invalid value \"0\" for option \"timeout\"\nHINT: Use a whole number from 1 to 100."
        );
    }

    #[test]
    fn a_sensitive_value_is_neither_text_nor_printed() {
        let options = check(&[("topic", "t"), ("password", "hunter2")]).unwrap();
        assert_eq!(options.text("password"), None);
        assert_eq!(options.secret("password").unwrap().expose_secret(), "hunter2");
        assert_eq!(format!("{options:?}"), r#"{"topic": "t", "password": "***"}"#);
    }
}
