//! About how many rows a set of relations gives once joined, in whatever order.

use std::collections::BTreeMap;

use datafusion::common::JoinType;

use super::graph::{Attachment, Graph, Set, Term, is_within, members};
use crate::optimise::estimate::{Estimate, Values};
use crate::optimise::selectivity::selectivity;

/// Of the rows that seem to have a match, the share that do. An anti join would not be asked for if all did.
const SURELY_MATCHED: f64 = 0.8;

pub(super) struct Sizes {
    pub(super) columns: Vec<Values>,
    /// What each relation multiplies the rows by, before any condition.
    factors: Vec<f64>,
    /// With the term of the largest table first.
    classes: Vec<Vec<Key>>,
    /// The relations of each condition, and the share of rows that it keeps.
    conditions: Vec<(Set, f64)>,
}

#[derive(Clone, Copy)]
struct Key {
    relations: Set,
    values: Values,
    /// Those of its relation, after that one's own filters.
    rows: f64,
}

impl Sizes {
    pub(super) fn new(graph: &Graph, estimates: &[Estimate]) -> Self {
        let columns = Vec::from_iter(estimates.iter().flat_map(|estimate| &estimate.columns).copied());
        let key = |term: &Term| {
            let rows = members(term.needs).map(|relation| estimates[relation].rows).fold(1.0, f64::max);
            Key { relations: term.needs, values: Values::of(&term.expression, &columns, rows), rows }
        };
        let attached = |attachment: &Attachment, rows: f64| {
            let keys = attachment.keys.iter().map(|sides| sides.each_ref().map(key));
            let passing: f64 =
                attachment.filters.iter().map(|filter| selectivity(filter, &columns)).product();
            let matches =
                rows * passing / keys.fold(Link::NONE, |link, [one, other]| link.and(one, other)).values();
            match attachment.kind {
                JoinType::LeftSemi => matches.min(1.0),
                JoinType::LeftAnti => 1.0 - matches.min(1.0) * SURELY_MATCHED,
                _ => matches.max(1.0),
            }
        };
        let factors = graph.relations.iter().zip(estimates).map(|(relation, estimate)| {
            relation
                .attachment
                .as_ref()
                .map_or(estimate.rows, |attachment| attached(attachment, estimate.rows))
        });
        let classes = graph.classes.iter().map(|class| {
            let mut keys = Vec::from_iter(class.iter().map(key));
            keys.sort_by(|one, other| other.values.rows.total_cmp(&one.values.rows));
            keys
        });
        let conditions = graph.conditions.iter().map(|condition| {
            let share = match &condition.sides {
                Some([one, other]) => Link::NONE.and(key(one), key(other)).values().recip(),
                None => selectivity(&condition.term.expression, &columns),
            };
            (condition.term.needs, share)
        });
        Self {
            factors: factors.collect(),
            classes: classes.collect(),
            conditions: conditions.collect(),
            columns,
        }
    }

    pub(super) fn rows(&self, set: Set) -> f64 {
        let mut links = BTreeMap::new();
        for class in &self.classes {
            let mut keys = class.iter().filter(|key| is_within(key.relations, set));
            let Some(largest) = keys.next() else { continue };
            for key in keys {
                let link = links.entry(largest.relations | key.relations).or_insert(Link::NONE);
                *link = link.and(*largest, *key);
            }
        }
        let conditions = self.conditions.iter().filter(|(needs, _)| is_within(*needs, set));
        let factors = (members(set).map(|relation| self.factors[relation]))
            .chain(links.values().map(|link| link.values().recip()))
            .chain(conditions.map(|(_, share)| *share));
        // The product of many tables would overflow on the way.
        factors.map(f64::ln).sum::<f64>().exp().clamp(1.0, f64::from(f32::MAX))
    }
}

/// The equalities between two relations.
#[derive(Clone, Copy)]
struct Link {
    combinations: f64,
    /// Several columns together are most likely the key of the smaller table.
    most: f64,
}

impl Link {
    const NONE: Self = Self { combinations: 1.0, most: 1.0 };

    fn and(self, one: Key, other: Key) -> Self {
        let (small, large) = if one.values.rows < other.values.rows { (one, other) } else { (other, one) };
        let shared = small.values.keys().min(large.values.keys());
        // A row matches a unique key at most once, however many values that has beside those shared.
        let unique = [small, large].into_iter().find(|key| key.values.is_unique());
        let values = unique.map_or(shared, |key| key.values.keys().min(key.rows).max(shared));
        Self { combinations: self.combinations * values, most: self.most.max(small.values.rows).max(values) }
    }

    /// Two rows match one time in this many.
    fn values(self) -> f64 {
        self.combinations.min(self.most)
    }
}
