//! What expressions mean, where PostgreSQL's rules differ from DataFusion's.
//!
//! ```text
//!  while binding     before optimising
//! +-------------+   +-----------------------+   +-----------------------------------+
//! | typing      |-->| DataFusion's coercion |-->| substitute                        |
//! | writes casts|   | writes all the others |   | our casts and checked arithmetic  |
//! +-------------+   +-----------------------+   +-----------------------------------+
//! ```
//!
//! Within a plan every `TIMESTAMPTZ` is labelled UTC, as in the sources, so a filter reaches them
//! as it is. The session's zone is given to the operations that need it, and to the result.

mod cast;
mod decimal;
mod distinct_sums;
mod encoding;
mod functions;
mod growth;
mod guard;
mod in_lists;
mod kernel;
mod quicken;
mod substitute;
mod typing;
mod walk;
mod zeros;
mod zone;

use std::sync::Arc;

use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};
use datafusion::functions::core::coalesce;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use skein_api::{Error, to_datafusion};

pub(crate) use self::cast::{Caster, is_assignable, is_written, text_form_of, written_cast, written_type};
pub(crate) use self::decimal::narrowest_decimal;
pub use self::encoding::{decode_function, encode_function};
pub(crate) use self::functions::list_beside::{LIST_BESIDE, list_beside};
pub(crate) use self::functions::named_cast::{NAMED_CAST, named_cast};
pub(crate) use self::functions::session::is_session_keyword;
pub(crate) use self::functions::sought::{LIST_SEARCHES, SOUGHT, sought};
pub(crate) use self::quicken::quicken;
pub(crate) use self::typing::settle_types;
pub(crate) use self::walk::rewrite_expressions;
pub(crate) use self::zone::labelled;
use crate::Environment;

/// Builds a state that follows our rules. The builder has its default features.
pub(crate) fn build_state(mut builder: SessionStateBuilder) -> Result<SessionState> {
    let planners = builder.expr_planners().get_or_insert_default();
    planners.insert(0, Arc::new(typing::OperatorPlanner));
    planners.insert(0, Arc::new(functions::json::JsonOperators));
    builder.analyzer().get_or_insert_default().rules.push(Arc::new(substitute::Substitute));
    in_lists::guard_simplifier(builder.optimizer().get_or_insert_default());
    growth::guard_filter_pushdown(builder.optimizer().get_or_insert_default());
    distinct_sums::guard_regrouping(builder.optimizer().get_or_insert_default());

    let mut state = builder.build();
    datafusion_functions_json::register_all(&mut state)?;
    // DataFusion's own `nvl` turns decimals and timestamps into other types.
    state.register_udf(Arc::new(coalesce().as_ref().clone().with_aliases(["nvl", "ifnull"])))?;
    state.register_udf(functions::at_time_zone::function())?;
    state.register_udf(kernel::Kernel::function(functions::byte_length::ByteLength))?;
    for function in functions::bytes::functions() {
        state.register_udf(function)?;
    }
    functions::growing::guard(&mut state)?;
    state.register_udaf(functions::sum::function())?;
    for function in functions::min_max::functions().into_iter().chain(functions::max_by::functions()) {
        state.register_udaf(function)?;
    }
    Ok(state)
}

/// Fixes the time, the zone and the user for one statement.
pub(crate) fn begin_statement(state: &mut SessionState, environment: &dyn Environment) -> Result<()> {
    state.config_mut().options_mut().execution.time_zone = Some(environment.time_zone().to_owned());
    state.mark_start_execution();
    let now = state.execution_props().query_execution_start_time.unwrap_or_else(chrono::Utc::now);
    for function in functions::session::functions(environment, now)? {
        state.register_udf(Arc::new(function))?;
    }
    Ok(())
}

/// The value of an expression that uses no column or parameter, by the same steps as one in a plan.
pub(crate) fn evaluate_constant(state: &SessionState, expr: Expr) -> Result<ScalarValue> {
    let context = SimplifyContext::builder()
        .with_config_options(Arc::clone(state.config_options()))
        .with_query_execution_start_time(state.execution_props().query_execution_start_time)
        .build();
    let (simplifier, schema) = (ExprSimplifier::new(context), DFSchema::empty());
    let coerced = simplifier.coerce(typing::settle_expr(expr, &schema, &[])?, &schema)?;
    let ours = substitute::substitute_expr(coerced, &schema, zone::session_zone(state.config_options()))?;
    match simplifier.simplify(ours)? {
        Expr::Literal(value, _) => Ok(value),
        other => Err(to_datafusion(Error::invalid(format!("{} is not a constant", other.human_display())))),
    }
}
