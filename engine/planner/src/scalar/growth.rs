//! Keeps DataFusion's rewrites from doubling an expression again and again.
//!
//! Its simplifier writes the operands of `coalesce` and `BETWEEN` twice. And a filter that is pushed
//! below a projection gets a copy of a column's definition for each mention of the column.

use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, ExprSchemable, Filter, LogicalPlan};
use datafusion::optimizer::Optimizer;
use datafusion::optimizer::push_down_filter::PushDownFilter;
use skein_api::{Error, to_datafusion};

use super::guard::guard;

/// The columns, operators and calls of one expression. Constants do not count.
const MAX_PARTS: usize = 100_000;
/// How many more of them simplifying may write.
const MAX_COPIED_PARTS: usize = 20_000;
/// A filter of more stays above a projection that would make it larger.
const MAX_PUSHED_PARTS: usize = 500;

/// `coalesce(coalesce(a, b), c)` is `coalesce(a, b, c)`. A chain of `FULL JOIN ... USING` writes the first.
pub(super) fn flatten_coalesce(arguments: Vec<Expr>) -> Vec<Expr> {
    let flatten = |argument| match argument {
        Expr::ScalarFunction(call) if call.name() == "coalesce" => flatten_coalesce(call.args),
        other => vec![other],
    };
    arguments.into_iter().flat_map(flatten).collect()
}

pub(super) fn check_size(expr: &Expr, schema: &DFSchema) -> Result<()> {
    let Parts { written, simplified } = Parts::of(expr, schema)?;
    let error = if written > MAX_PARTS {
        Error::limit_exceeded(format!("an expression has more than {MAX_PARTS} parts besides its constants"))
            .with_hint("Join to a VALUES list instead.")
    } else if simplified - written > MAX_COPIED_PARTS {
        Error::limit_exceeded("an expression is too large to simplify")
            .with_detail("Each coalesce, BETWEEN or CASE doubles the value that it tests.")
            .with_hint("Compute an inner part of it in a subquery.")
    } else {
        return Ok(());
    };
    Err(to_datafusion(error))
}

#[derive(Default)]
struct Parts {
    written: usize,
    simplified: usize,
}

impl Parts {
    fn of(expr: &Expr, schema: &DFSchema) -> Result<Self> {
        let (mut parts, mut position) = (Self::default(), 0);
        expr.apply_children(|child| {
            let Self { written, simplified } = Self::of(child, schema)?;
            let copies = if is_copied(expr, position, child, schema) { 2 } else { 1 };
            parts.written += written;
            parts.simplified = parts.simplified.saturating_add(simplified.saturating_mul(copies));
            position += 1;
            Ok(TreeNodeRecursion::Continue)
        })?;
        let own = usize::from(parts.written > 0 || !is_constant_part(expr));
        Ok(Self { written: parts.written + own, simplified: parts.simplified.saturating_add(own) })
    }
}

/// A literal, or what may stand around one in a long list.
fn is_constant_part(expr: &Expr) -> bool {
    matches!(expr, Expr::Literal(..) | Expr::Placeholder(_) | Expr::Cast(_) | Expr::Negative(_))
}

fn is_copied(parent: &Expr, position: usize, child: &Expr, schema: &DFSchema) -> bool {
    let is_coalesce = |expr: &Expr| matches!(expr, Expr::ScalarFunction(call) if call.name() == "coalesce");
    match parent {
        Expr::Between(_) => position == 0,
        Expr::ScalarFunction(call) => {
            is_coalesce(parent) && position + 1 < call.args.len() && !is_coalesce(child)
        }
        // A short CASE of truth values becomes ANDs and ORs.
        Expr::Case(case) if case.expr.is_none() && case.when_then_expr.len() < 3 => {
            case.when_then_expr.iter().any(|(when, then)| {
                std::ptr::eq(&**when, child)
                    && then.get_type(schema).is_ok_and(|result| result == arrow::datatypes::DataType::Boolean)
            })
        }
        _ => false,
    }
}

pub(super) fn guard_filter_pushdown(optimizer: &mut Optimizer) {
    guard(optimizer, PushDownFilter::new(), |node, stock| {
        // The rule takes filters that lie on one another as one.
        let (mut terms, mut input) = (Vec::new(), &node);
        while let LogicalPlan::Filter(filter) = input {
            terms.splice(0..0, split_conjunction(&filter.predicate));
            input = &filter.input;
        }
        let definitions = match input {
            _ if terms.is_empty() => return stock(node),
            LogicalPlan::Projection(select) => &select.expr,
            LogicalPlan::Aggregate(aggregate) => &aggregate.group_expr,
            _ => return stock(node),
        };
        let sizes: Vec<usize> = definitions.iter().map(|expr| count_parts(expr, &|_| 1)).collect();
        let defined = |column: &Expr| {
            let position =
                column.try_as_col().and_then(|column| input.schema().maybe_index_of_column(column));
            position.and_then(|position| sizes.get(position)).map_or(1, |size| *size)
        };
        let pushed: Vec<usize> = terms.iter().map(|term| count_parts(term, &defined)).collect();
        let (mut held, mut free) = (Vec::new(), Vec::new());
        if pushed.iter().sum::<usize>() > MAX_PUSHED_PARTS {
            for (term, pushed) in terms.into_iter().zip(pushed) {
                if pushed > count_parts(term, &|_| 1) { &mut held } else { &mut free }.push(term.clone());
            }
        }
        match (conjunction(held), conjunction(free)) {
            (None, _) => stock(node),
            (Some(_), None) => Ok(Transformed::no(node)),
            (Some(held), Some(free)) => {
                let free = LogicalPlan::Filter(Filter::try_new(free, Arc::new(input.clone()))?);
                let below = Arc::new(stock(free)?.data);
                Ok(Transformed::yes(LogicalPlan::Filter(Filter::try_new(held, below)?)))
            }
        }
    });
}

/// `of_column` says how many each column stands for.
fn count_parts(expr: &Expr, of_column: &dyn Fn(&Expr) -> usize) -> usize {
    let mut parts = 0;
    // The visit cannot fail.
    _ = expr.apply(|part| {
        parts += match part {
            Expr::Column(_) => of_column(part),
            Expr::Alias(_) => 0,
            _ => usize::from(!is_constant_part(part)),
        };
        Ok(TreeNodeRecursion::Continue)
    });
    parts
}
