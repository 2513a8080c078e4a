//! The cheapest tree of joins: by trying all where there are few relations, and otherwise greedily.

use std::rc::Rc;

use datafusion::common::internal_datafusion_err;
use datafusion::error::Result;

use super::graph::{Graph, Set, is_within, members};
use super::size::Sizes;

/// The work grows as 3 to this power.
const MOST_TRIED: usize = 11;

// The cost of a row, where giving one costs 1. Most that will not match are dropped at their scan.
const HELD: f64 = 3.0;
const STREAMED: f64 = 0.3;

pub(super) struct Tree {
    pub(super) relations: Set,
    pub(super) rows: f64,
    cost: f64,
    /// The side that is held in memory, and the one that is streamed past it.
    pub(super) sides: Option<[Rc<Tree>; 2]>,
}

pub(super) fn cheapest(graph: &Graph, sizes: &Sizes, rows: impl Iterator<Item = f64>) -> Result<Rc<Tree>> {
    let leaf = |(relation, rows): (usize, f64)| {
        Rc::new(Tree { relations: 1 << relation, rows, cost: 0.0, sides: None })
    };
    let mut forest = Vec::from_iter(rows.enumerate().map(leaf));
    let search = Search::new(graph, sizes);
    if forest.len() <= MOST_TRIED {
        forest = search.try_all(forest);
    }
    while forest.len() > 1 {
        let tree =
            search.smallest_join(&forest).ok_or_else(|| internal_datafusion_err!("no join is possible"))?;
        forest.retain(|other| !is_within(other.relations, tree.relations));
        forest.push(Rc::new(tree));
    }
    forest.pop().ok_or_else(|| internal_datafusion_err!("a join has no input"))
}

struct Search<'a> {
    graph: &'a Graph,
    sizes: &'a Sizes,
    /// For each relation, those that it shares a class with.
    neighbours: Vec<Set>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Method {
    Hash,
    EveryPair,
}

impl<'a> Search<'a> {
    fn new(graph: &'a Graph, sizes: &'a Sizes) -> Self {
        let mut neighbours = vec![0; graph.relations.len()];
        for class in &graph.classes {
            let all = class.iter().fold(0, |all, term| all | term.needs);
            members(all).for_each(|relation| neighbours[relation] |= all);
        }
        Self { graph, sizes, neighbours }
    }

    /// The cheapest tree of each of the largest sets that hash joins alone can bring together.
    fn try_all(&self, leaves: Vec<Rc<Tree>>) -> Vec<Rc<Tree>> {
        let mut best: Vec<Option<Rc<Tree>>> = vec![None; 1 << leaves.len()];
        for leaf in leaves {
            let set = leaf.relations as usize;
            best[set] = Some(leaf);
        }
        for set in 1..best.len() {
            let mut part = (set - 1) & set;
            while part > set ^ part {
                if let (Some(one), Some(other)) = (&best[part], &best[set ^ part])
                    && self.method(one.relations, other.relations) == Some(Method::Hash)
                {
                    let rows =
                        best[set].as_ref().map_or_else(|| self.sizes.rows(set as Set), |tree| tree.rows);
                    let tree = join(one, other, rows);
                    if best[set].as_ref().is_none_or(|so_far| tree.cost < so_far.cost) {
                        best[set] = Some(Rc::new(tree));
                    }
                }
                part = (part - 1) & set;
            }
        }
        let mut forest = Vec::from_iter(best.into_iter().flatten());
        forest.sort_by_key(|tree| tree.relations.count_zeros());
        let mut taken = 0;
        forest.retain(|tree| {
            let is_new = tree.relations & taken == 0;
            taken |= if is_new { tree.relations } else { 0 };
            is_new
        });
        forest
    }

    fn smallest_join(&self, forest: &[Rc<Tree>]) -> Option<Tree> {
        let pairs = forest
            .iter()
            .enumerate()
            .flat_map(|(at, one)| forest[..at].iter().map(move |other| (one, other)));
        let possible =
            pairs.filter_map(|(one, other)| Some((self.method(one.relations, other.relations)?, one, other)));
        let best_method = possible.clone().map(|(method, ..)| method).min()?;
        (possible.filter(|(method, ..)| *method == best_method))
            .map(|(_, one, other)| join(one, other, self.sizes.rows(one.relations | other.relations)))
            .min_by(|one, other| one.rows.total_cmp(&other.rows))
    }

    /// `None` if the two may not be joined.
    fn method(&self, one: Set, other: Set) -> Option<Method> {
        match (self.graph.attachment(one), self.graph.attachment(other)) {
            (Some(_), Some(_)) => None,
            (Some(attachment), None) => is_within(attachment.needs, other).then_some(Method::Hash),
            (None, Some(attachment)) => is_within(attachment.needs, one).then_some(Method::Hash),
            (None, None) => {
                let has_key = members(one).any(|relation| self.neighbours[relation] & other != 0)
                    || self.graph.conditions.iter().any(|condition| condition.as_key(one, other).is_some());
                Some(if has_key { Method::Hash } else { Method::EveryPair })
            }
        }
    }
}

fn join(one: &Rc<Tree>, other: &Rc<Tree>, rows: f64) -> Tree {
    // Of two that seem alike, the one that the statement names first is held.
    let (held, streamed) =
        if (one.rows, one.relations) < (other.rows, other.relations) { (one, other) } else { (other, one) };
    Tree {
        relations: one.relations | other.relations,
        rows,
        cost: one.cost + other.cost + held.rows * HELD + streamed.rows * STREAMED + rows,
        sides: Some([Rc::clone(held), Rc::clone(streamed)]),
    }
}
