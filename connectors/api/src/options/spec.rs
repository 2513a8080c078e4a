//! The declaration of one option, and the values that it takes.

use super::MASK;
use crate::{Error, Result, refuse_metadata_address};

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
    pub(super) fn canonical(&self, value: &str) -> Result<String> {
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
