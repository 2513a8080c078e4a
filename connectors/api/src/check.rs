//! The rows of `TEST STORAGE` and `TEST CATALOG`.

use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    pub name: &'static str,
    /// `None` if it could not be tried.
    pub ok: Option<bool>,
    pub detail: String,
}

impl Check {
    pub fn passed(name: &'static str, detail: impl Into<String>) -> Self {
        Self { name, ok: Some(true), detail: detail.into() }
    }

    pub fn failed(name: &'static str, error: &Error) -> Self {
        Self { name, ok: Some(false), detail: error.paragraph() }
    }

    pub fn not_tried(name: &'static str, reason: impl Into<String>) -> Self {
        Self { name, ok: None, detail: reason.into() }
    }

    pub fn of(name: &'static str, outcome: Result<String>) -> Self {
        outcome.map_or_else(|error| Self::failed(name, &error), |detail| Self::passed(name, detail))
    }
}
