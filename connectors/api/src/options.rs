//! `WITH (...)` options, declared as data so that one table drives checking, masking and the docs.

use std::collections::BTreeMap;
use std::fmt;

use secrecy::{ExposeSecret, SecretString};

use crate::{Error, Result, refuse_metadata_address};

/// What is shown in place of a sensitive value.
pub const MASK: &str = "***";

/// ```
/// # use skein_api::OptionSpec;
/// const OPTIONS: &[OptionSpec] = &[
///     OptionSpec::text("topic", "The topic to read.").required().fixed(),
///     OptionSpec::choice("policy", &["FAIL", "SKIP"], "What a bad record does.").default("FAIL"),
/// ];
/// ```
#[derive(Clone, Copy, Debug)]
pub struct OptionSpec {
    /// In lower case.
    pub name: &'static str,
    pub kind: OptionKind,
    pub default: Option<&'static str>,
    pub required: bool,
    /// Encrypted at rest and never shown.
    pub sensitive: bool,
    pub alterable: bool,
    /// It decides where the server connects, and so where credentials go.
    pub is_address: bool,
    /// The key of a stored secret that can supply it.
    pub secret_key: Option<&'static str>,
    pub description: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub enum OptionKind {
    Text,
    Flag,
    Integer {
        min: i64,
        max: i64,
    },
    /// Matched without regard to case, and kept as spelt here.
    Choice(&'static [&'static str]),
    /// The name of a stored secret of this type. The engine fills in the options that it supplies.
    SecretName(&'static str),
    /// With one of these schemes. The engine moves a password in it to the option `password`.
    Url(&'static [&'static str]),
}

impl OptionKind {
    pub fn takes_url(self, url: &str) -> bool {
        let (Self::Url(schemes), Some((scheme, _))) = (self, url.split_once("://")) else { return false };
        schemes.iter().any(|known| known.eq_ignore_ascii_case(scheme))
    }
}

impl OptionSpec {
    const fn new(name: &'static str, kind: OptionKind, description: &'static str) -> Self {
        Self {
            name,
            kind,
            default: None,
            required: false,
            sensitive: false,
            alterable: true,
            is_address: false,
            secret_key: None,
            description,
        }
    }

    pub const fn text(name: &'static str, description: &'static str) -> Self {
        Self::new(name, OptionKind::Text, description)
    }

    pub const fn secret(name: &'static str, description: &'static str) -> Self {
        Self { sensitive: true, ..Self::text(name, description) }
    }

    pub const fn secret_name(secret_type: &'static str) -> Self {
        let description = "The stored secret that holds the credentials, in place of giving them here.";
        Self::new("secret", OptionKind::SecretName(secret_type), description)
    }

    pub const fn url(
        name: &'static str,
        schemes: &'static [&'static str],
        description: &'static str,
    ) -> Self {
        Self::new(name, OptionKind::Url(schemes), description)
    }

    pub const fn flag(name: &'static str, description: &'static str) -> Self {
        Self::new(name, OptionKind::Flag, description)
    }

    pub const fn integer(name: &'static str, min: i64, max: i64, description: &'static str) -> Self {
        Self::new(name, OptionKind::Integer { min, max }, description)
    }

    pub const fn choice(
        name: &'static str,
        choices: &'static [&'static str],
        description: &'static str,
    ) -> Self {
        Self::new(name, OptionKind::Choice(choices), description)
    }

    pub const fn required(self) -> Self {
        Self { required: true, ..self }
    }

    pub const fn default(self, value: &'static str) -> Self {
        Self { default: Some(value), ..self }
    }

    /// ALTER may not change it.
    pub const fn fixed(self) -> Self {
        Self { alterable: false, ..self }
    }

    pub const fn address(self) -> Self {
        Self { is_address: true, ..self }
    }

    pub const fn in_secret_as(self, key: &'static str) -> Self {
        Self { secret_key: Some(key), ..self }
    }

    /// For a value that is not text, and must not be shown either.
    pub const fn hidden(self) -> Self {
        Self { sensitive: true, ..self }
    }

    /// The one spelling of a value that is stored and compared.
    fn canonical(&self, value: &str) -> Result<String> {
        let refuse = |expected: String| {
            let may_hold_password = self.sensitive || matches!(self.kind, OptionKind::Url(_));
            let shown = if may_hold_password { String::new() } else { format!(" {value:?}") };
            Error::invalid(format!("invalid value{shown} for option {:?}", self.name))
                .with_hint(format!("Use {expected}."))
        };
        if self.sensitive && value == MASK {
            return Err(refuse("the real value, which listings show only as a mask".to_owned()));
        }
        if self.is_address {
            refuse_metadata_address(self.name, value)?;
        }
        match self.kind {
            OptionKind::Text if self.required && value.trim().is_empty() => {
                Err(Error::invalid(format!("option {:?} cannot be empty", self.name)))
            }
            OptionKind::Text | OptionKind::SecretName(_) => Ok(value.to_owned()),
            OptionKind::Url(_) if self.kind.takes_url(value) => Ok(value.to_owned()),
            OptionKind::Url(schemes) => {
                Err(refuse(format!("a URL that starts with {}://", schemes.join(":// or "))))
            }
            OptionKind::Flag => match value.trim().to_ascii_lowercase().as_str() {
                "true" | "t" | "1" => Ok("true".to_owned()),
                "false" | "f" | "0" => Ok("false".to_owned()),
                _ => Err(refuse("true or false".to_owned())),
            },
            OptionKind::Integer { min, max } => match value.trim().parse::<i64>() {
                Ok(number) if (min..=max).contains(&number) => Ok(number.to_string()),
                _ => Err(refuse(format!("a whole number from {min} to {max}"))),
            },
            OptionKind::Choice(choices) => choices
                .iter()
                .find(|choice| choice.eq_ignore_ascii_case(value.trim()))
                .map(|choice| (*choice).to_owned())
                .ok_or_else(|| refuse(format!("one of {}", choices.join(", ")))),
        }
    }
}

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
                return Err(Error::invalid(format!("option {key:?} is not supported for {subject}"))
                    .with_hint(format!("The options are: {}.", names().collect::<Vec<_>>().join(", ")))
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
