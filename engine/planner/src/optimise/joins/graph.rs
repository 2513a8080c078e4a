//! A tree of joins as its inputs and the conditions between them.
//!
//! The columns of all the inputs are numbered in one sequence, and every expression here uses those numbers.

use std::sync::Arc;

use arrow::datatypes::FieldRef;
use datafusion::common::{JoinSide, JoinType, NullEquality};
use datafusion::error::Result;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, Column};
use datafusion::physical_expr::split_conjunction;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::utils::JoinFilter;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::projection::ProjectionExec;

use super::only_side;
use crate::operators::{Expression, Plan, renumber};

/// Of relations, one bit for each.
pub(super) type Set = u64;

pub(super) fn members(set: Set) -> impl Iterator<Item = usize> {
    let rests = std::iter::successors(Some(set), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|rest| *rest != 0).map(|rest| rest.trailing_zeros() as usize)
}

pub(super) fn is_within(part: Set, whole: Set) -> bool {
    part & !whole == 0
}

#[derive(Default)]
pub(super) struct Graph {
    pub(super) relations: Vec<Relation>,
    /// Each with the relation that it belongs to.
    pub(super) columns: Vec<(usize, FieldRef)>,
    /// The terms of a class are all equal. Each is of one relation, and no two of the same.
    pub(super) classes: Vec<Vec<Term>>,
    pub(super) conditions: Vec<Condition>,
    /// The columns that the tree gives.
    pub(super) output: Vec<usize>,
}

pub(super) struct Relation {
    pub(super) plan: Plan,
    pub(super) first_column: usize,
    pub(super) attachment: Option<Attachment>,
}

/// How the second side of an outer, semi or anti join meets the first. That can happen anywhere above
/// the relations that it `needs`, since it treats each of their rows alone.
pub(super) struct Attachment {
    /// With the attached relation on the right.
    pub(super) kind: JoinType,
    pub(super) keys: Vec<[Term; 2]>,
    pub(super) filters: Vec<Expression>,
    pub(super) null_equality: NullEquality,
    pub(super) needs: Set,
}

#[derive(Clone)]
pub(super) struct Term {
    pub(super) expression: Expression,
    pub(super) needs: Set,
}

pub(super) struct Condition {
    pub(super) term: Term,
    /// If it is an equality that a hash table can check.
    pub(super) sides: Option<[Term; 2]>,
}

impl Condition {
    /// Its sides, if the first is of `one` and the second of `other`, or can be made so.
    pub(super) fn as_key(&self, one: Set, other: Set) -> Option<[&Term; 2]> {
        let [left, right] = self.sides.as_ref()?;
        let is_of = |term: &Term, set| term.needs != 0 && is_within(term.needs, set);
        [[left, right], [right, left]]
            .into_iter()
            .find(|[first, second]| is_of(first, one) && is_of(second, other))
    }
}

/// An operator that can be taken apart.
enum Step<'a> {
    Join { sides: [&'a Plan; 2], hashed: Option<&'a HashJoinExec>, filter: Option<&'a JoinFilter> },
    Filter(&'a FilterExec),
    Columns(&'a Plan, Vec<usize>),
}

impl<'a> Step<'a> {
    fn of(node: &'a Plan) -> Option<Self> {
        let is_steady =
            |filter: Option<&JoinFilter>| filter.is_none_or(|filter| !is_volatile(filter.expression()));
        if let Some(join) = node.downcast_ref::<HashJoinExec>() {
            let (sides, filter) = ([join.left(), join.right()], join.filter());
            return (is_movable(join) && is_steady(filter)).then_some(Self::Join {
                sides,
                hashed: Some(join),
                filter,
            });
        }
        if let Some(join) = node.downcast_ref::<NestedLoopJoinExec>() {
            let (sides, filter) = ([join.left(), join.right()], join.filter());
            let is_plain = *join.join_type() == JoinType::Inner && !join.contains_projection();
            return (is_plain && is_steady(filter)).then_some(Self::Join { sides, hashed: None, filter });
        }
        if let Some(join) = node.downcast_ref::<CrossJoinExec>() {
            return Some(Self::Join { sides: [join.left(), join.right()], hashed: None, filter: None });
        }
        // With no join below them, these two are part of a relation.
        if let Some(filter) = node.downcast_ref::<FilterExec>() {
            let is_plain = filter.projection().is_none() && !is_volatile(filter.predicate());
            return Self::of(filter.input()).filter(|_| is_plain).map(|_| Self::Filter(filter));
        }
        let projection = node.downcast_ref::<ProjectionExec>()?;
        let columns =
            projection.expr().iter().map(|column| Some(column.expr.downcast_ref::<Column>()?.index()));
        let columns = columns.collect::<Option<_>>()?;
        Self::of(projection.input()).map(|_| Self::Columns(projection.input(), columns))
    }
}

fn is_movable(join: &HashJoinExec) -> bool {
    // A key may become a filter, to which these are not equal in the same cases.
    let is_plain = |(key, other): &(Expression, Expression)| {
        let of = key.data_type(&join.left().schema());
        of.is_ok_and(|of| !of.is_floating() && !of.is_nested()) && !is_volatile(key) && !is_volatile(other)
    };
    let suits = match join.join_type() {
        JoinType::Inner => join.null_equality() == NullEquality::NullEqualsNothing,
        JoinType::Full | JoinType::LeftMark | JoinType::RightMark => false,
        _ => !join.null_aware,
    };
    suits && !join.contains_projection() && join.on().iter().all(is_plain)
}

impl Graph {
    /// `None` unless `node` is the top of a tree of joins, with few enough inputs for a [`Set`].
    pub(super) fn of(node: &Plan) -> Result<Option<Self>> {
        if Step::of(node).is_none() || count_inputs(node) > Set::BITS as usize {
            return Ok(None);
        }
        let mut graph = Self::default();
        graph.output = graph.add(node)?;
        Ok(Some(graph))
    }

    /// Returns the columns that `node` gives.
    fn add(&mut self, node: &Plan) -> Result<Vec<usize>> {
        let first = self.relations.len();
        match Step::of(node) {
            None => Ok(self.add_relation(node)),
            Some(Step::Columns(input, chosen)) => {
                let columns = self.add(input)?;
                Ok(chosen.into_iter().map(|position| columns[position]).collect())
            }
            Some(Step::Filter(filter)) => {
                let columns = self.add(filter.input())?;
                let predicate = self.numbered(filter.predicate(), &columns)?;
                split_conjunction(&predicate).into_iter().for_each(|it| self.add_condition(it, None, first));
                Ok(columns)
            }
            Some(Step::Join { sides, hashed, filter }) => self.add_join(sides, hashed, filter),
        }
    }

    fn add_relation(&mut self, plan: &Plan) -> Vec<usize> {
        let (relation, first_column) = (self.relations.len(), self.columns.len());
        self.columns.extend(plan.schema().fields().iter().map(|field| (relation, Arc::clone(field))));
        self.relations.push(Relation { plan: Arc::clone(plan), first_column, attachment: None });
        (first_column..self.columns.len()).collect()
    }

    fn add_join(
        &mut self,
        sides: [&Plan; 2],
        hashed: Option<&HashJoinExec>,
        filter: Option<&JoinFilter>,
    ) -> Result<Vec<usize>> {
        let (first, kind) = (self.relations.len(), hashed.map_or(JoinType::Inner, |join| *join.join_type()));
        let is_mirrored = matches!(kind, JoinType::Right | JoinType::RightSemi | JoinType::RightAnti);
        let kept = self.add(sides[usize::from(is_mirrored)])?;
        let other = sides[usize::from(!is_mirrored)];
        let other = if kind == JoinType::Inner { self.add(other)? } else { self.add_relation(other) };
        let (left, right) = if is_mirrored { (other, kept) } else { (kept, other) };

        let mut keys = Vec::new();
        for (of_left, of_right) in hashed.map_or([].as_slice(), HashJoinExec::on) {
            let key = [self.numbered(of_left, &left)?, self.numbered(of_right, &right)?];
            let [one, other] = key.map(|key| self.term(key));
            keys.push(if is_mirrored { [other, one] } else { [one, other] });
        }
        let mut filters = Vec::new();
        if let Some(filter) = filter {
            let columns = filter.column_indices().iter();
            let columns =
                columns.map(|it| if it.side == JoinSide::Left { left[it.index] } else { right[it.index] });
            let filter = self.numbered(filter.expression(), &Vec::from_iter(columns))?;
            filters.extend(split_conjunction(&filter).into_iter().cloned());
        }

        if let Some(join) = hashed.filter(|_| kind != JoinType::Inner) {
            let attached = self.relations.len() - 1;
            let used = keys.iter().map(|[key, _]| key.needs).chain(filters.iter().map(|it| self.needs(it)));
            let needs = used.fold(0, |all, one| all | one) & !(1 << attached);
            let kind = if is_mirrored { kind.swap() } else { kind };
            self.relations[attached].attachment =
                Some(Attachment { kind, keys, filters, null_equality: join.null_equality(), needs });
        } else {
            keys.into_iter().for_each(|key| self.add_equality(key, first));
            filters.iter().for_each(|filter| self.add_condition(filter, None, first));
        }
        Ok(match only_side(kind) {
            JoinSide::Left => left,
            JoinSide::Right => right,
            JoinSide::None => [left, right].concat(),
        })
    }

    fn add_equality(&mut self, sides: [Term; 2], first: usize) {
        let is_simple = |term: &Term| term.needs.is_power_of_two() && self.attachment(term.needs).is_none();
        let class_of = |term: &Term| {
            self.classes.iter().position(|class| class.iter().any(|it| *it.expression == *term.expression))
        };
        let found = sides.each_ref().map(class_of);
        if found[0].is_some() && found[0] == found[1] {
            return;
        }
        let terms = |side: usize| {
            found[side].map_or_else(|| vec![sides[side].clone()], |at| self.classes[at].clone())
        };
        let merged = [terms(0), terms(1)].concat();
        let relations = merged.iter().fold(0, |all, term| all | term.needs);
        if sides.iter().all(is_simple) && relations.count_ones() as usize == merged.len() {
            self.classes.retain(|class| merged.iter().all(|term| *term.expression != *class[0].expression));
            self.classes.push(merged);
        } else {
            let [left, right] = sides.each_ref().map(|side| Arc::clone(&side.expression));
            self.add_condition(
                &(Arc::new(BinaryExpr::new(left, Operator::Eq, right)) as _),
                Some(sides),
                first,
            );
        }
    }

    /// One that names no column is given to the relation `first`, so that it is checked somewhere.
    fn add_condition(&mut self, condition: &Expression, sides: Option<[Term; 2]>, first: usize) {
        let mut term = self.term(Arc::clone(condition));
        if term.needs == 0 {
            term.needs = 1 << first;
        }
        self.conditions.push(Condition { term, sides });
    }

    /// If the set is one relation, and that is attached.
    pub(super) fn attachment(&self, set: Set) -> Option<&Attachment> {
        set.is_power_of_two().then(|| self.relations[set.trailing_zeros() as usize].attachment.as_ref())?
    }

    fn numbered(&self, expression: &Expression, columns: &[usize]) -> Result<Expression> {
        renumber(expression, |position| {
            let number = *columns.get(position)?;
            Some(Column::new(self.columns[number].1.name(), number))
        })
    }

    fn term(&self, expression: Expression) -> Term {
        Term { needs: self.needs(&expression), expression }
    }

    fn needs(&self, expression: &Expression) -> Set {
        collect_columns(expression).iter().fold(0, |all, column| all | 1 << self.columns[column.index()].0)
    }
}

/// Perhaps too many, since an attached side is not taken apart.
fn count_inputs(node: &Plan) -> usize {
    if Step::of(node).is_some() { node.children().into_iter().map(count_inputs).sum() } else { 1 }
}
