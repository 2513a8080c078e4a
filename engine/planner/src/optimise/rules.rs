//! The rewrites that only make a statement faster, each of which a session can switch off.

use skein_api::{Error, Result};

#[derive(Clone, Copy)]
pub(crate) enum Rule {
    CompactText,
    FastKernels,
    FusedFilters,
    JoinOrder,
    KeyFilters,
    LateMaterialisation,
    PreAggregation,
    RuntimeFilters,
}

/// In the order of [`Rule`].
const NAMES: [&str; 8] = [
    "compact_text",
    "fast_kernels",
    "fused_filters",
    "join_order",
    "key_filters",
    "late_materialisation",
    "pre_aggregation",
    "runtime_filters",
];
const ALL: &str = "all";

/// Which are in use. By default all are.
#[derive(Clone, Copy, Default)]
pub struct Rules {
    is_off: [bool; NAMES.len()],
}

impl Rules {
    /// `names` has commas between them.
    pub fn all_but(names: &str) -> Result<Self> {
        let mut is_off = [false; NAMES.len()];
        for name in names.split(',').map(str::trim).filter(|name| !name.is_empty()) {
            match NAMES.iter().position(|known| known.eq_ignore_ascii_case(name)) {
                Some(position) => is_off[position] = true,
                None if name.eq_ignore_ascii_case(ALL) => is_off.fill(true),
                None => {
                    return Err(Error::invalid(format!("rule {name:?} does not exist"))
                        .with_hint(format!("The rules are: {}, or {ALL}.", NAMES.join(", ")))
                        .suggest(name, NAMES));
                }
            }
        }
        Ok(Self { is_off })
    }

    /// As [`Rules::all_but`] takes them.
    pub fn disabled(&self) -> String {
        let off = NAMES.into_iter().zip(self.is_off).filter_map(|(name, is_off)| is_off.then_some(name));
        Vec::from_iter(off).join(", ")
    }

    pub(crate) fn has(self, rule: Rule) -> bool {
        !self.is_off[rule as usize]
    }

    pub(crate) fn without(mut self, rule: Rule) -> Self {
        self.is_off[rule as usize] = true;
        self
    }
}
