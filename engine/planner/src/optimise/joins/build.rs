//! The operators of a tree of joins. Each condition is checked as early as it can be, and each
//! column is dropped after its last use.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::common::{JoinSide, JoinType, NullEquality, internal_datafusion_err};
use datafusion::error::Result;
use datafusion::physical_expr::conjunction_opt;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter};
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExecBuilder, NestedLoopJoinExec};
use datafusion::physical_plan::projection::ProjectionExec;

use super::Threads;
use super::graph::{Condition, Graph, Set, Term, is_within};
use super::search::Tree;
use super::{only_side, partition_mode};
use crate::operators::{Expression, Plan, renumber};

/// `inputs` are those of the graph's relations. The columns are named as in `schema`.
pub(super) fn operators(
    graph: &Graph,
    inputs: &[Plan],
    tree: &Tree,
    schema: &Schema,
    threads: Threads,
) -> Result<Plan> {
    let joined = Builder { graph, inputs, threads }.build(tree, &graph.output.iter().copied().collect())?;
    let named = graph.output.iter().zip(schema.fields()).map(|(number, field)| {
        let column = joined.column(*number).ok_or_else(lost)?;
        Ok((Arc::new(column) as Expression, field.name().clone()))
    });
    let named: Vec<_> = named.collect::<Result<_>>()?;
    Ok(Arc::new(ProjectionExec::try_new(named, joined.plan)?))
}

fn lost() -> datafusion::error::DataFusionError {
    internal_datafusion_err!("a join lost a column")
}

struct Built {
    plan: Plan,
    /// Their numbers in the graph.
    columns: Vec<usize>,
}

impl Built {
    fn column(&self, number: usize) -> Option<Column> {
        let position = self.columns.iter().position(|column| *column == number)?;
        Some(Column::new(self.plan.schema().field(position).name(), position))
    }

    fn restate(&self, expression: &Expression) -> Result<Expression> {
        renumber(expression, |number| self.column(number))
    }

    fn filtered(self, conditions: Vec<Expression>) -> Result<Self> {
        let Some(condition) = conjunction_opt(conditions) else { return Ok(self) };
        Ok(Self { plan: Arc::new(FilterExec::try_new(self.restate(&condition)?, self.plan)?), ..self })
    }
}

/// What one join checks.
struct Terms {
    kind: JoinType,
    null_equality: NullEquality,
    keys: Vec<[Expression; 2]>,
    filters: Vec<Expression>,
    /// In an outer join, these must see the rows that were padded.
    afterwards: Vec<Expression>,
}

struct Builder<'a> {
    graph: &'a Graph,
    inputs: &'a [Plan],
    threads: Threads,
}

impl Builder<'_> {
    fn build(&self, tree: &Tree, wanted: &BTreeSet<usize>) -> Result<Built> {
        let Some([held, streamed]) = &tree.sides else { return self.leaf(tree.relations) };
        let terms = self.terms(held.relations, streamed.relations);
        let given = wanted | &numbers_in(&terms.afterwards);
        let used = &given | &numbers_in(terms.keys.iter().flatten().chain(&terms.filters));
        let (left, right) = (self.build(held, &used)?, self.build(streamed, &used)?);

        let filter =
            conjunction_opt(terms.filters).map(|filter| join_filter(&filter, &left, &right)).transpose()?;
        let mut columns = match only_side(terms.kind) {
            JoinSide::Left => left.columns.clone(),
            JoinSide::Right => right.columns.clone(),
            JoinSide::None => [left.columns.as_slice(), &right.columns].concat(),
        };
        let plan: Plan = if !terms.keys.is_empty() {
            let keys = terms.keys.iter().map(|[one, other]| Ok((left.restate(one)?, right.restate(other)?)));
            let keys = keys.collect::<Result<_>>()?;
            let kept =
                Vec::from_iter((0..columns.len()).filter(|position| given.contains(&columns[*position])));
            columns.retain(|column| given.contains(column));
            HashJoinExecBuilder::new(left.plan, right.plan, keys, terms.kind)
                .with_filter(filter)
                .with_null_equality(terms.null_equality)
                .with_projection(Some(kept))
                .with_partition_mode(partition_mode(held.rows, streamed.rows, self.threads))
                .build_exec()?
        } else if filter.is_some() {
            Arc::new(NestedLoopJoinExec::try_new(left.plan, right.plan, filter, &terms.kind, None)?)
        } else {
            Arc::new(CrossJoinExec::new(left.plan, right.plan))
        };
        Built { plan, columns }.filtered(terms.afterwards)
    }

    fn leaf(&self, set: Set) -> Result<Built> {
        let relation = set.trailing_zeros() as usize;
        let (plan, first) = (Arc::clone(&self.inputs[relation]), self.graph.relations[relation].first_column);
        let columns = (first..first + plan.schema().fields().len()).collect();
        let own = self.graph.conditions.iter().filter(|condition| self.is_checked_in(condition, set));
        Built { plan, columns }
            .filtered(own.map(|condition| Arc::clone(&condition.term.expression)).collect())
    }

    fn is_checked_in(&self, condition: &Condition, set: Set) -> bool {
        is_within(condition.term.needs, set) && self.graph.attachment(set).is_none()
    }

    fn terms(&self, left: Set, right: Set) -> Terms {
        let expression = |term: &Term| Arc::clone(&term.expression);
        let due = self.graph.conditions.iter().filter(|condition| {
            let [below_left, below_right, here] =
                [left, right, left | right].map(|set| self.is_checked_in(condition, set));
            here && !below_left && !below_right
        });
        let attached = [(right, false), (left, true)].into_iter();
        let mut attached =
            attached.filter_map(|(set, is_mirrored)| Some((self.graph.attachment(set)?, is_mirrored)));
        if let Some((attachment, is_mirrored)) = attached.next() {
            let key =
                |[kept, its]: &[Term; 2]| if is_mirrored { [its, kept] } else { [kept, its] }.map(expression);
            return Terms {
                kind: if is_mirrored { attachment.kind.swap() } else { attachment.kind },
                null_equality: attachment.null_equality,
                keys: attachment.keys.iter().map(key).collect(),
                filters: attachment.filters.clone(),
                afterwards: due.map(|condition| expression(&condition.term)).collect(),
            };
        }

        // Within each side, the terms of a class are known to be equal already.
        let of_class = |class: &Vec<Term>| {
            let first_in = |set| class.iter().find(|term| is_within(term.needs, set)).map(expression);
            Some([first_in(left)?, first_in(right)?])
        };
        let (mut keys, mut filters) =
            (Vec::from_iter(self.graph.classes.iter().filter_map(of_class)), Vec::new());
        for condition in due {
            match condition.as_key(left, right) {
                Some(sides) => keys.push(sides.map(expression)),
                None => filters.push(expression(&condition.term)),
            }
        }
        let null_equality = NullEquality::NullEqualsNothing;
        Terms { kind: JoinType::Inner, null_equality, keys, filters, afterwards: Vec::new() }
    }
}

fn numbers_in<'a>(expressions: impl IntoIterator<Item = &'a Expression>) -> BTreeSet<usize> {
    expressions.into_iter().flat_map(collect_columns).map(|column| column.index()).collect()
}

/// A join's filter is over a batch of just the columns that it uses, with those of the left first.
fn join_filter(filter: &Expression, left: &Built, right: &Built) -> Result<JoinFilter> {
    let used = numbers_in([filter]);
    let (mut numbers, mut sources, mut fields) = (Vec::new(), Vec::new(), Vec::new());
    for (side, input) in [(JoinSide::Left, left), (JoinSide::Right, right)] {
        for (index, number) in input.columns.iter().enumerate().filter(|(_, number)| used.contains(number)) {
            numbers.push(*number);
            sources.push(ColumnIndex { index, side });
            fields.push(input.plan.schema().field(index).clone());
        }
    }
    let restated = renumber(filter, |number| {
        let position = numbers.iter().position(|its| *its == number)?;
        Some(Column::new(fields[position].name(), position))
    })?;
    Ok(JoinFilter::new(restated, sources, Arc::new(Schema::new(fields))))
}
