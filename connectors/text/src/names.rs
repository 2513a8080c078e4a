//! Finding a column by the name that a file gives it.

use std::collections::HashMap;

#[derive(Default)]
pub(crate) struct Names {
    exact: HashMap<String, usize>,
    /// `None` where several names differ only by case.
    folded: HashMap<String, Option<usize>>,
}

impl Names {
    pub(crate) fn of<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut this = Self::default();
        names.into_iter().enumerate().for_each(|(index, name)| this.insert(name, index));
        this
    }

    pub(crate) fn insert(&mut self, name: &str, index: usize) {
        self.exact.entry(name.to_owned()).or_insert(index);
        self.folded.entry(fold(name)).and_modify(|only| *only = None).or_insert(Some(index));
    }

    pub(crate) fn exactly(&self, name: &str) -> Option<usize> {
        self.exact.get(name).copied()
    }

    /// The only name that is the same but for case and surrounding spaces.
    pub(crate) fn loosely(&self, name: &str) -> Option<usize> {
        *self.folded.get(&fold(name))?
    }

    /// Gives each of `others` its partner here, and no two the same. Exact names go first.
    pub(crate) fn pair(&self, others: &[&str]) -> Vec<Option<usize>> {
        let among_others = Self::of(others.iter().copied());
        let partner = |name: &&str| {
            // A name that has a twin in another case could only take the twin's partner, or guess.
            self.exactly(name).or_else(|| among_others.loosely(name).and(self.loosely(name)))
        };
        others.iter().map(partner).collect()
    }
}

fn fold(name: &str) -> String {
    name.trim().to_lowercase()
}
