//! The operators and expressions that `datafusion-proto` carries whole. It drops what it does not
//! know of without a word, so whatever is not named here stays with the coordinator.

use datafusion::common::JoinType;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{ScalarUDF, Volatility};
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::expressions::{
    BinaryExpr, CaseExpr, CastExpr, Column, DynamicFilterPhysicalExpr, InListExpr, IsNotNullExpr, IsNullExpr,
    LikeExpr, Literal, NegativeExpr, NotExpr, TryCastExpr,
};
use datafusion::physical_expr::window::{
    PlainAggregateWindowExpr, SlidingAggregateWindowExpr, StandardWindowExpr,
};
use datafusion::physical_plan::WindowExpr;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::NestedLoopJoinExec;
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::placeholder_row::PlaceholderRowExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::unnest::UnnestExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec, WindowUDFExpr};

use crate::encode_function;
use crate::lower::ScanExec;
use crate::operators::{Expression, Plan};
use crate::spill::is_join;

/// The others can be reversed, or told to ignore NULLs, and neither travels.
const RANKINGS: [&str; 6] = ["row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile"];

/// Of the one operator, whatever its inputs are.
pub(super) fn is_portable(node: &Plan, state: &SessionState) -> bool {
    let windows = node.downcast_ref::<WindowAggExec>().map(WindowAggExec::window_expr);
    let windows = windows.or_else(|| node.downcast_ref().map(BoundedWindowAggExec::window_expr));
    let is_known = if let Some(scan) = node.downcast_ref::<ScanExec>() {
        scan.passport().is_some()
    } else if let Some(grouping) = node.downcast_ref::<AggregateExec>() {
        grouping.aggr_expr().iter().all(|call| is_portable_aggregate(call, state))
    } else if let Some(windows) = windows {
        windows.iter().all(|window| is_portable_window(window.as_ref(), state))
    } else if let Some(join) = node.downcast_ref::<NestedLoopJoinExec>() {
        // For any other kind, the library would hold the larger side, and on every worker.
        use JoinType::{Inner, Right, RightAnti, RightMark, RightSemi};
        matches!(join.join_type(), Inner | Right | RightSemi | RightAnti | RightMark)
    } else {
        is_join(node)
            || node.is::<ProjectionExec>()
            || node.is::<FilterExec>()
            || node.is::<SortExec>()
            || node.is::<GlobalLimitExec>()
            || node.is::<LocalLimitExec>()
            || node.is::<UnionExec>()
            || node.is::<UnnestExec>()
            || node.is::<DataSourceExec>()
            || node.is::<EmptyExec>()
            || node.is::<PlaceholderRowExec>()
    };
    // A top-N, or a lone minimum, is made with its own runtime filter.
    let mut check = |expression: &Expression| {
        Ok(if expression.is::<DynamicFilterPhysicalExpr>() || is_portable_expression(expression, state) {
            TreeNodeRecursion::Continue
        } else {
            TreeNodeRecursion::Stop
        })
    };
    is_known && node.apply_expressions(&mut check).is_ok_and(|ended| ended != TreeNodeRecursion::Stop)
}

pub(super) fn is_portable_expression(expression: &Expression, state: &SessionState) -> bool {
    let is_known = |part: &Expression| match part.downcast_ref::<ScalarFunctionExpr>() {
        Some(call) => is_portable_function(call.fun(), state),
        None => {
            part.is::<Column>()
                || part.is::<Literal>()
                || part.is::<BinaryExpr>()
                || part.is::<CaseExpr>()
                || part.is::<CastExpr>()
                || part.is::<TryCastExpr>()
                || part.is::<InListExpr>()
                || part.is::<IsNullExpr>()
                || part.is::<IsNotNullExpr>()
                || part.is::<LikeExpr>()
                || part.is::<NegativeExpr>()
                || part.is::<NotExpr>()
        }
    };
    !expression.exists(|part| Ok(!is_known(part))).unwrap_or(true)
}

/// A worker finds all but our own by name. A stable one tells of the session, which it has not.
fn is_portable_function(function: &ScalarUDF, state: &SessionState) -> bool {
    let is_registered = state.scalar_functions().get(function.name()).is_some_and(|it| **it == *function);
    (is_registered && function.signature().volatility != Volatility::Stable)
        || encode_function(function).is_some()
}

/// One with an order can be reversed.
fn is_portable_aggregate(call: &AggregateFunctionExpr, state: &SessionState) -> bool {
    call.order_bys().is_empty()
        && state.aggregate_functions().get(call.fun().name()).is_some_and(|it| **it == *call.fun())
}

fn is_portable_window(window: &dyn WindowExpr, state: &SessionState) -> bool {
    let any = window.as_any();
    if let Some(standard) = any.downcast_ref::<StandardWindowExpr>() {
        let function = standard.get_standard_func_expr().as_any().downcast_ref::<WindowUDFExpr>();
        return function.is_some_and(|function| RANKINGS.contains(&function.fun().name()));
    }
    let call = any.downcast_ref().map(PlainAggregateWindowExpr::get_aggregate_expr);
    let call = call.or_else(|| any.downcast_ref().map(SlidingAggregateWindowExpr::get_aggregate_expr));
    // FILTER does not travel, and nothing else tells whether there is one.
    let has_no_filter = || format!("{window:?}").ends_with("filter: None }");
    call.is_some_and(|call| is_portable_aggregate(call, state) && !call.is_reversed() && has_no_filter())
}
