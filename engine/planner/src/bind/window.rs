//! Writes each named window out in full where it is used.
//!
//! DataFusion finds a named window only in the select list, and silently drops the `w` of
//! `OVER (w ORDER BY x)`.

use std::ops::ControlFlow;

use skein_api::{Error, Result};
use skein_dialect::Name;
use skein_dialect::ast::{self, Expr, NamedWindowExpr, VisitMut, VisitorMut, WindowSpec, WindowType};

pub(super) fn inline_named_windows(
    select: &mut ast::Select,
    order_by: Option<&mut ast::OrderBy>,
) -> Result<()> {
    let mut windows = Windows::default();
    for ast::NamedWindowDefinition(name, window) in std::mem::take(&mut select.named_window) {
        let name = Name::from(&name).text;
        if windows.defined.iter().any(|(defined, _)| *defined == name) {
            return Err(Error::invalid(format!("window {name:?} is defined more than once")));
        }
        let spec = match window {
            NamedWindowExpr::NamedWindow(other) => windows.named(&other)?,
            NamedWindowExpr::WindowSpec(spec) => windows.complete(spec)?,
        };
        windows.defined.push((name, spec));
    }
    let outcome = (|| {
        select.projection.visit(&mut windows)?;
        select.qualify.visit(&mut windows)?;
        select.distinct.visit(&mut windows)?;
        order_by.map_or(ControlFlow::Continue(()), |order_by| order_by.visit(&mut windows))
    })();
    outcome.break_value().map_or(Ok(()), Err)
}

#[derive(Default)]
struct Windows {
    defined: Vec<(String, WindowSpec)>,
    /// A subquery has windows of its own.
    subquery_depth: usize,
}

impl Windows {
    fn named(&self, name: &ast::Ident) -> Result<WindowSpec> {
        let name = Name::from(name).text;
        match self.defined.iter().find(|(defined, _)| *defined == name) {
            Some((_, spec)) => Ok(spec.clone()),
            None => Err(Error::invalid(format!("window {name:?} does not exist"))),
        }
    }

    fn complete(&self, spec: WindowSpec) -> Result<WindowSpec> {
        let Some(name) = &spec.window_name else { return Ok(spec) };
        let base = self.named(name)?;
        let reorders = !spec.order_by.is_empty() && !base.order_by.is_empty();
        if !spec.partition_by.is_empty() || reorders || base.window_frame.is_some() {
            return Err(Error::invalid(format!("cannot override a clause of window {:?}", name.value))
                .with_detail("A window may add ORDER BY and a frame to one that has neither."));
        }
        let order_by = if spec.order_by.is_empty() { base.order_by } else { spec.order_by };
        Ok(WindowSpec {
            window_name: None,
            partition_by: base.partition_by,
            order_by,
            window_frame: spec.window_frame,
        })
    }
}

impl VisitorMut for Windows {
    type Break = Error;

    fn pre_visit_query(&mut self, _: &mut ast::Query) -> ControlFlow<Error> {
        self.subquery_depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut ast::Query) -> ControlFlow<Error> {
        self.subquery_depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        if let Expr::Function(ast::Function { over: Some(window), .. }) = expr
            && self.subquery_depth == 0
        {
            let spec = match window {
                WindowType::NamedWindow(name) => self.named(name),
                WindowType::WindowSpec(spec) => self.complete(spec.clone()),
            };
            match spec {
                Ok(spec) => *window = WindowType::WindowSpec(spec),
                Err(error) => return ControlFlow::Break(error),
            }
        }
        ControlFlow::Continue(())
    }
}
