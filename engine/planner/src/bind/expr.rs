//! Binding the columns, struct fields and subqueries within an expression.

use std::ops::ControlFlow;

use arrow::datatypes::{DataType, Fields};
use datafusion::logical_expr::ExprSchemable;
use skein_api::{Error, Result, from_datafusion};
use skein_dialect::Name;
use skein_dialect::ast::{self, AccessExpr, Expr, FunctionArg, Ident, VisitMut, VisitorMut};

use super::scope::{find_column, no_such_column};
use super::{Binder, at, comparison, refuse_any, syntax};
use crate::pick;
use crate::scalar::{SOUGHT, is_session_keyword};

impl Binder<'_> {
    /// Binds every expression within a piece of syntax.
    pub(super) fn bind_exprs(&mut self, syntax: &mut impl VisitMut) -> Result<()> {
        syntax.visit(&mut Expressions { binder: self, subquery_depth: 0 }).break_value().map_or(Ok(()), Err)
    }

    /// Binds one node, whose children the visitor comes to next. If the node is a column or a
    /// field, returns its name.
    pub(super) fn bind_node(&mut self, expr: &mut Expr) -> Result<Option<String>> {
        comparison::spell_out(expr, &mut self.spent)?;
        let (bound, name) = match expr {
            _ if syntax::is_default(expr) => {
                return Err(Error::invalid(
                    "DEFAULT is allowed only as a whole value of INSERT ... VALUES or of SET",
                ));
            }
            Expr::Cast { data_type, .. } => {
                return self.tables.expand_type(self.reads.within.last(), data_type).map(|()| None);
            }
            Expr::Identifier(ident) if !syntax::is_bound(ident) => {
                match self.bind_reference(std::slice::from_ref(ident)) {
                    Err(_) if is_session_keyword(ident) => {
                        (syntax::call(&ident.value, []), Some(Name::from(&*ident).text))
                    }
                    column => column?,
                }
            }
            Expr::CompoundIdentifier(parts) if !parts.iter().any(syntax::is_bound) => {
                self.bind_reference(parts)?
            }
            Expr::CompoundFieldAccess { root, access_chain } => {
                self.bind_access_chain(syntax::take(root), std::mem::take(access_chain))?
            }
            Expr::Collate { .. } => {
                return Err(Error::unsupported("COLLATE is not supported")
                    .with_hint("Text compares by its bytes. To ignore case, compare lower(text)."));
            }
            Expr::Nested(inner) if is_reference(inner) => return self.bind_node(inner),
            Expr::Function(function) => return self.check_call(function).map(|()| None),
            Expr::AtTimeZone { timestamp, time_zone } => {
                (syntax::call("timezone", [syntax::take(time_zone), syntax::take(timestamp)]), None)
            }
            // With an exponent a number is approximate, as in the standard. No decimal holds 1e300.
            Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. })
                if digits.contains(['e', 'E']) =>
            {
                (syntax::cast(syntax::text(digits), ast::DataType::DoublePrecision), None)
            }
            _ => return Ok(None),
        };
        *expr = bound;
        Ok(name)
    }

    fn check_call(&self, function: &mut ast::Function) -> Result<()> {
        if let ast::FunctionArguments::List(list) = &mut function.args {
            for argument in &mut list.args {
                // The name of an argument is no column.
                if let FunctionArg::ExprNamed { name: Expr::Identifier(name), arg, operator } = argument {
                    *argument = FunctionArg::Named {
                        name: name.clone(),
                        arg: arg.clone(),
                        operator: operator.clone(),
                    };
                }
            }
        }
        refuse_any(&[(function.parameters != ast::FunctionArguments::None, "a second argument list")])?;
        let parts: Vec<&Ident> = function.name.0.iter().filter_map(|part| part.as_ident()).collect();
        let name = parts.iter().map(|part| Name::from(*part).text).collect::<Vec<_>>().join(".");
        self.context.check_function(&name).map_err(|error| at(error, parts.first().copied()))?;
        if self.context.is_list_search(&name)
            && let ast::FunctionArguments::List(list) = &mut function.args
            && let [_, FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(value)), ..] = list.args.as_mut_slice()
        {
            comparison::mark(value, SOUGHT);
        }
        Ok(())
    }

    fn bind_reference(&mut self, idents: &[Ident]) -> Result<(Expr, Option<String>)> {
        let parts: Vec<Name> = idents.iter().map(Name::from).collect();
        let (mut value, mut name, used) = self.look_up(&parts).map_err(|error| at(error, idents.first()))?;
        for field in &idents[used..] {
            (value, name) = self.bind_field(value, field)?;
        }
        Ok((value, Some(name)))
    }

    fn look_up(&self, parts: &[Name]) -> Result<(Expr, String, usize)> {
        let (first, last) =
            parts.first().zip(parts.last()).ok_or_else(|| Error::internal("a name has no parts"))?;
        for (distance, scope) in self.scopes.iter().rev().enumerate() {
            let mut found = scope.column(parts)?;
            if found.is_none() && distance == 0 {
                found = find_column(first, &scope.outputs)?.map(|output| (output, 1));
            }
            if let Some((column, used)) = found {
                return Ok((column.value.clone(), column.name.clone(), used));
            }
            // A table of this name hides any further out.
            if let Some(relation) = scope.relation(&parts[..parts.len() - 1])? {
                return Err(no_such_column(last, &relation.columns));
            }
        }
        Err(match parts {
            [_] => no_such_column(first, self.scopes.iter().flat_map(|scope| &scope.columns)),
            _ => self.no_such_relation(first),
        })
    }

    fn no_such_relation(&self, name: &Name) -> Error {
        let relations = self.scopes.iter().flat_map(|scope| &scope.relations);
        Error::invalid(format!("no table or column {:?} is in the FROM clause", name.text))
            .suggest(&name.text, relations.filter_map(|relation| relation.name.last()))
    }

    /// `(a).b`, `a.b[1].c` and the like.
    fn bind_access_chain(
        &mut self,
        mut root: Expr,
        chain: Vec<AccessExpr>,
    ) -> Result<(Expr, Option<String>)> {
        let mut chain = chain.into_iter().peekable();
        if let Expr::Identifier(first) = &root
            && !syntax::is_bound(first)
        {
            let mut parts = vec![first.clone()];
            while let Some(AccessExpr::Dot(Expr::Identifier(part))) =
                chain.next_if(|step| matches!(step, AccessExpr::Dot(Expr::Identifier(_))))
            {
                parts.push(part);
            }
            root = Expr::CompoundIdentifier(parts);
        }
        let mut name = None;
        for step in chain {
            root = match step {
                AccessExpr::Subscript(subscript) => {
                    name = None;
                    syntax::subscript(root, subscript)
                }
                AccessExpr::Dot(Expr::Identifier(field)) => {
                    self.bind_exprs(&mut root)?;
                    let (value, field) = self.bind_field(root, &field)?;
                    name = Some(field);
                    value
                }
                AccessExpr::Dot(other) => return Err(Error::syntax(format!("{other} is not a field name"))),
            };
        }
        Ok((root, name))
    }

    fn bind_field(&self, root: Expr, ident: &Ident) -> Result<(Expr, String)> {
        let name = Name::from(ident);
        let fields = self.struct_fields(&root).map_err(|error| at(error, Some(ident)))?;
        match pick("field", &name, fields.iter(), |field| field.name())? {
            Some(field) => Ok((syntax::field(root, field.name()), field.name().clone())),
            None => Err(at(Error::invalid(format!("field {:?} does not exist", name.text)), Some(ident))
                .suggest(&name.text, fields.iter().map(|field| field.name()))),
        }
    }

    /// The type in which a bound expression can be negated, if its own is unsigned.
    fn signed_type(&self, expr: &Expr) -> Option<ast::DataType> {
        // A negation is signed already, and planning each of a long chain again would take its square.
        if matches!(expr, Expr::Value(_) | Expr::UnaryOp { op: ast::UnaryOperator::Minus, .. }) {
            return None;
        }
        if let Expr::Nested(inner) = expr {
            return self.signed_type(inner);
        }
        let (planned, schema) = self.plan_bound_expr(expr.clone()).ok()?;
        match planned.get_type(&schema).ok()? {
            DataType::UInt64 => Some(ast::DataType::Decimal(ast::ExactNumberInfo::PrecisionAndScale(20, 0))),
            other => other.is_unsigned_integer().then_some(ast::DataType::BigInt(None)),
        }
    }

    /// The fields of a bound expression, which must be a struct.
    pub(super) fn struct_fields(&self, expr: &Expr) -> Result<Fields> {
        let (planned, schema) = self.plan_bound_expr(expr.clone())?;
        match planned.get_type(&schema).map_err(from_datafusion)? {
            DataType::Struct(fields) => Ok(fields),
            other => Err(Error::invalid(format!("{} has no fields", planned.human_display()))
                .with_detail(format_args!("Its type is {other}, not a struct."))),
        }
    }
}

fn is_reference(expr: &Expr) -> bool {
    matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::CompoundFieldAccess { .. })
}

struct Expressions<'b, 'a> {
    binder: &'b mut Binder<'a>,
    /// A subquery is bound whole on entry, but a visitor cannot be told to skip it.
    subquery_depth: usize,
}

impl VisitorMut for Expressions<'_, '_> {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut ast::Query) -> ControlFlow<Error> {
        self.subquery_depth += 1;
        if self.subquery_depth == 1 && !syntax::is_bound_query(query) {
            flow(self.binder.bind_query(query))?;
            syntax::mark_bound(query);
        }
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut ast::Query) -> ControlFlow<Error> {
        self.subquery_depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        match self.subquery_depth {
            0 => flow(self.binder.bind_node(expr)),
            _ => ControlFlow::Continue(()),
        }
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        if let Expr::UnaryOp { op: ast::UnaryOperator::Minus, expr: operand } = expr
            && self.subquery_depth == 0
            && let Some(signed) = self.binder.signed_type(operand)
        {
            **operand = syntax::cast(syntax::take(operand), signed);
        }
        ControlFlow::Continue(())
    }
}

fn flow<T>(outcome: Result<T>) -> ControlFlow<Error> {
    outcome.map_or_else(ControlFlow::Break, |_| ControlFlow::Continue(()))
}
