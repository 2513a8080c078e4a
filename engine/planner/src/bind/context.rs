//! What DataFusion may look up while it types a bound query: functions, and our planned relations.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::catalog::TableFunctionArgs;
use datafusion::common::{ScalarValue, TableReference, internal_err};
use datafusion::config::ConfigOptions;
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::planner::{
    ContextProvider, ExprPlanner, PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
    TypePlanner,
};
use datafusion::logical_expr::{
    AggregateUDF, Expr, HigherOrderUDF, LogicalPlan, ScalarUDF, TableSource, WindowUDF,
};
use parking_lot::Mutex;
use skein_api::{Error, to_datafusion};
use skein_dialect::ast;

use super::{files, syntax};
use crate::scalar::{
    LIST_BESIDE, LIST_SEARCHES, NAMED_CAST, SOUGHT, evaluate_constant, list_beside, named_cast, sought,
};
use crate::types::CastTypes;

pub(super) struct Context<'a> {
    pub(super) state: &'a SessionState,
    relations: Arc<Relations>,
    relation_planners: [Arc<dyn RelationPlanner>; 1],
}

impl<'a> Context<'a> {
    pub(super) fn new(state: &'a SessionState) -> Self {
        let relations = Arc::new(Relations::default());
        Self { state, relation_planners: [Arc::clone(&relations) as _], relations }
    }

    pub(super) fn add_relation(&self, qualifier: String, plan: LogicalPlan) {
        self.relations.0.lock().insert(qualifier, plan);
    }

    pub(super) fn check_function(&self, name: &str) -> Result<(), Error> {
        // DataFusion plans these itself.
        let names = ["make_map", "unnest", "unnest_outer"]
            .into_iter()
            .chain(self.state.scalar_functions().keys().map(String::as_str))
            .chain(self.state.higher_order_functions().keys().map(String::as_str))
            .chain(self.state.aggregate_functions().keys().map(String::as_str))
            .chain(self.state.window_functions().keys().map(String::as_str));
        if matches!(name, LIST_BESIDE | SOUGHT) || names.clone().any(|known| known == name) {
            return Ok(());
        }
        let mut names: Vec<&str> = names.collect();
        names.sort_unstable();
        Err(Error::invalid(format!("function {name:?} does not exist")).suggest(name, names))
    }

    pub(super) fn is_list_search(&self, name: &str) -> bool {
        self.state
            .scalar_functions()
            .get(name)
            .is_some_and(|function| LIST_SEARCHES.contains(&function.name()))
    }

    /// The value of an expression that uses no column or parameter.
    pub(super) fn evaluate(&self, expr: Expr) -> Result<ScalarValue> {
        evaluate_constant(self.state, expr)
    }
}

/// Puts each planned relation back in the place of its stand-in.
#[derive(Debug, Default)]
struct Relations(Mutex<HashMap<String, LogicalPlan>>);

impl RelationPlanner for Relations {
    fn plan_relation(
        &self,
        factor: ast::TableFactor,
        _: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        let planned =
            syntax::stand_in_qualifier(&factor).and_then(|qualifier| self.0.lock().get(qualifier).cloned());
        Ok(match planned {
            Some(plan) => RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, None))),
            None => RelationPlanning::Original(Box::new(factor)),
        })
    }
}

impl ContextProvider for Context<'_> {
    fn get_table_source(&self, name: TableReference) -> Result<Arc<dyn TableSource>> {
        internal_err!("table {name} escaped binding")
    }

    fn get_table_function_source(&self, name: &str, arguments: Vec<Expr>) -> Result<Arc<dyn TableSource>> {
        let functions = self.state.table_functions();
        let Some(function) = functions.get(name) else {
            let error = Error::invalid(format!("table function {name:?} does not exist"));
            return Err(to_datafusion(error.suggest(
                name,
                functions.keys().map(String::as_str).chain(files::FUNCTIONS.map(|(name, _)| name)),
            )));
        };
        let constant = |argument| self.evaluate(argument).map(|value| Expr::Literal(value, None));
        let arguments = arguments.into_iter().map(constant).collect::<Result<Vec<_>>>()?;
        function
            .create_table_provider_with_args(TableFunctionArgs::new(&arguments, self.state))
            .map(provider_as_source)
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        self.state.expr_planners()
    }

    fn get_relation_planners(&self) -> &[Arc<dyn RelationPlanner>] {
        &self.relation_planners
    }

    fn get_type_planner(&self) -> Option<Arc<dyn TypePlanner>> {
        Some(Arc::new(CastTypes))
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        match name {
            LIST_BESIDE => Some(list_beside()),
            NAMED_CAST => Some(named_cast()),
            SOUGHT => Some(sought()),
            _ => self.state.scalar_functions().get(name).cloned(),
        }
    }

    fn get_higher_order_meta(&self, name: &str) -> Option<Arc<HigherOrderUDF>> {
        self.state.higher_order_functions().get(name).cloned()
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        self.state.aggregate_functions().get(name).cloned()
    }

    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        self.state.window_functions().get(name).cloned()
    }

    fn get_variable_type(&self, _: &[String]) -> Option<DataType> {
        None
    }

    fn options(&self) -> &ConfigOptions {
        self.state.config_options()
    }

    fn udf_names(&self) -> Vec<String> {
        self.state.scalar_functions().keys().cloned().collect()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        self.state.higher_order_functions().keys().cloned().collect()
    }

    fn udaf_names(&self) -> Vec<String> {
        self.state.aggregate_functions().keys().cloned().collect()
    }

    fn udwf_names(&self) -> Vec<String> {
        self.state.window_functions().keys().cloned().collect()
    }
}
