//! Skein's expressions as terms.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::{InList, ScalarFunction};
use datafusion::logical_expr::{Between, BinaryExpr, Case, Cast, Expr, Like, Operator};
use skein_api::delegate::position;

use super::term::Kind;
use super::{Dialect, Term};

// Well within what each database parses. A term that is used twice at each level doubles in length.
const DEEPEST: usize = 48;
const LONGEST: usize = 1 << 20;

/// The columns that expressions may name, by their positions.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub(super) dialect: &'a dyn Dialect,
    columns: &'a [Term],
    depth: usize,
}

impl<'a> Scope<'a> {
    pub(crate) fn new(dialect: &'a dyn Dialect, columns: &'a [Term]) -> Self {
        Self { dialect, columns, depth: 0 }
    }

    /// For the operands of an expression.
    pub(super) fn deeper(self) -> Option<Self> {
        (self.depth < DEEPEST).then_some(Self { depth: self.depth + 1, ..self })
    }

    pub(super) fn term(self, expr: &Expr) -> Option<Term> {
        self.deeper()?.translate(expr).filter(|term| term.depth <= DEEPEST && term.sql.len() <= LONGEST)
    }

    pub(super) fn comparable(self, expr: &Expr) -> Option<Term> {
        self.term(expr).filter(|term| term.is_comparable)
    }

    fn translate(self, expr: &Expr) -> Option<Term> {
        match expr {
            Expr::Alias(alias) => self.term(&alias.expr),
            Expr::Column(column) => self.columns.get(position(column)?).cloned(),
            Expr::Literal(value, _) => Term::constant(self.dialect, value),
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if op.is_numerical_operators() => {
                self.operator(left, *op, right)
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                self.compare(&self.comparable(left)?, *op, &self.comparable(right)?)
            }
            Expr::Between(Between { expr, negated, low, high }) => {
                let value = || Expr::clone(expr);
                let within = value().gt_eq(Expr::clone(low)).and(value().lt_eq(Expr::clone(high)));
                self.term(&within).map(|within| not_if(*negated, within))
            }
            Expr::Not(operand) => self.comparable(operand).map(|operand| not_if(true, operand)),
            Expr::IsNull(operand) | Expr::IsUnknown(operand) => self.term(operand).map(is("NULL")),
            Expr::IsNotNull(operand) | Expr::IsNotUnknown(operand) => self.term(operand).map(is("NOT NULL")),
            Expr::IsTrue(operand) => self.test(operand, Operator::IsNotDistinctFrom, true),
            Expr::IsNotTrue(operand) => self.test(operand, Operator::IsDistinctFrom, true),
            Expr::IsFalse(operand) => self.test(operand, Operator::IsNotDistinctFrom, false),
            Expr::IsNotFalse(operand) => self.test(operand, Operator::IsDistinctFrom, false),
            Expr::InList(list) => {
                let (value, items) = self.list(list)?;
                let value = self.off_index(value);
                Some(not_if(list.negated, truth(among(&value.sql, &items), [&value])))
            }
            Expr::Like(like) => self.like(like),
            Expr::Case(case) => self.case(case),
            Expr::Cast(Cast { expr, field }) => self.cast(self.comparable(expr)?, field.data_type()),
            Expr::Negative(operand) => self.negate(operand),
            Expr::ScalarFunction(call) => self.call(call),
            _ => None,
        }
    }

    pub(super) fn compare(self, left: &Term, op: Operator, right: &Term) -> Option<Term> {
        use Operator::{And, Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq, Or};
        // Two constants would be compared by the connection's collation.
        if left.is_constant() && right.is_constant() || left.may_overflow() || right.may_overflow() {
            return None;
        }
        let sql = match op {
            Eq | Lt | LtEq | Gt | GtEq | And | Or => format!("({} {op} {})", left.sql, right.sql),
            NotEq => format!("({} <> {})", left.sql, right.sql),
            IsDistinctFrom | IsNotDistinctFrom if left.is_key() => {
                self.dialect.is_not_distinct(&left.sql, &right.sql)
            }
            _ => return None,
        };
        Some(not_if(op == IsDistinctFrom, truth(sql, [left, right])))
    }

    /// To SQLite, the TRUE of `IS TRUE` would be a column, if there were one of that name.
    fn test(self, operand: &Expr, op: Operator, flag: bool) -> Option<Term> {
        self.compare(&self.comparable(operand)?, op, &Term::constant(self.dialect, &flag.into())?)
    }

    /// For a column that may meet a constant which its type cannot hold.
    pub(super) fn off_index(self, value: Term) -> Term {
        if self.dialect.abilities().fits_constants_to_indexes { value.rechecked() } else { value }
    }

    /// The operand of an `IN`, and its constants.
    pub(super) fn list(self, list: &InList) -> Option<(Term, Vec<Term>)> {
        let value = self
            .comparable(&list.expr)
            .filter(|value| !value.is_constant() && !value.may_overflow() && !list.list.is_empty())?;
        let constant = |item| match self.term(item)? {
            // In a list, Skein takes 0.0 and -0.0 as different.
            Term { kind: Kind::Constant(ScalarValue::Float64(Some(0.0))), .. } => None,
            item => item.is_constant().then_some(item),
        };
        let items: Vec<Term> = list.list.iter().map(constant).collect::<Option<_>>()?;
        (items.iter().map(|item| item.sql.len()).sum::<usize>() <= LONGEST).then_some((value, items))
    }

    fn like(self, like: &Like) -> Option<Term> {
        let (text, pattern) = (self.comparable(&like.expr)?, self.term(&like.pattern)?);
        let Kind::Constant(written) = &pattern.kind else { return None };
        let mut characters = written.try_as_str()??.chars();
        while let Some(character) = characters.next() {
            // The databases disagree on what any other escape means.
            if character == '\\' && !matches!(characters.next(), Some('%' | '_' | '\\')) {
                return None;
            }
        }
        let is_plain = !like.case_insensitive && like.escape_char.is_none_or(|escape| escape == '\\');
        let sql = self.dialect.like(&text.sql, &pattern.sql).filter(|_| is_plain && !text.is_constant())?;
        Some(not_if(like.negated, truth(sql, [&text])))
    }

    fn case(self, case: &Case) -> Option<Term> {
        let (mut sql, mut tests, mut results) = ("CASE".to_owned(), Vec::new(), Vec::new());
        let subject = match &case.expr {
            Some(subject) => Some(self.term(subject).filter(Term::is_key)?),
            None => None,
        };
        for (when, then) in &case.when_then_expr {
            let (when, then) = (self.comparable(when)?, self.comparable(then)?);
            let test = match &subject {
                Some(subject) => self.compare(subject, Operator::Eq, &when)?,
                None => when,
            };
            sql += &format!(" WHEN {} THEN {}", test.sql, then.sql);
            tests.push(test);
            results.push(then);
        }
        if let Some(otherwise) = &case.else_expr {
            let otherwise = self.comparable(otherwise)?;
            sql += &format!(" ELSE {}", otherwise.sql);
            results.push(otherwise);
        }
        self.one_of(format!("({sql} END)"), &results, &tests)
    }

    fn call(self, call: &ScalarFunction) -> Option<Term> {
        match (call.name(), call.args.as_slice()) {
            ("coalesce", [_, _, ..]) => {
                let values: Vec<Term> =
                    call.args.iter().map(|value| self.comparable(value)).collect::<Option<_>>()?;
                self.one_of(format!("coalesce({})", listed(&values)), &values, &[])
            }
            ("negate", [operand]) => self.negate(operand),
            (_, [left, right]) => self.checked_operator(call, left, right),
            _ => None,
        }
    }

    /// A term whose value is one of `results`.
    fn one_of(self, sql: String, results: &[Term], tests: &[Term]) -> Option<Term> {
        let term = Term {
            magnitude: results.iter().map(|result| result.magnitude).fold(0.0, f64::max),
            is_long: results.iter().any(|result| result.is_long),
            ..Term::computed(sql, results.first()?.data_type.clone(), results.iter().chain(tests))
        };
        Some(term.by_bytes(self.dialect))
    }
}

fn truth<'a>(sql: String, operands: impl IntoIterator<Item = &'a Term>) -> Term {
    Term::computed(sql, DataType::Boolean, operands)
}

fn is(what: &str) -> impl Fn(Term) -> Term {
    move |operand| truth(format!("({} IS {what})", operand.sql), [&operand])
}

fn not_if(negated: bool, term: Term) -> Term {
    if negated { truth(format!("(NOT {})", term.sql), [&term]) } else { term }
}

pub(super) fn among(value: &str, items: &[Term]) -> String {
    format!("({value} IN ({}))", listed(items))
}

pub(super) fn listed(terms: &[Term]) -> String {
    Vec::from_iter(terms.iter().map(|term| term.sql.as_str())).join(", ")
}
