//! Aggregate functions whose result does not depend on the order of the rows.

use arrow::datatypes::DataType;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr::{AggregateFunction, AggregateFunctionParams};

use super::term::Kind;
use super::{Number, Scope, Term};
use crate::column::scale;

/// Far more than any table has. It bounds a sum.
const MOST_ROWS: f64 = 1e12;
/// Doubles add whole numbers up to this exactly, in any order, for millions of rows.
const LARGEST_AVERAGED: f64 = (1_u64 << 32) as f64;

impl Scope<'_> {
    pub(super) fn aggregate(self, expr: &Expr) -> Option<Term> {
        let AggregateFunction { func, params } = match expr {
            Expr::Alias(alias) => return self.aggregate(&alias.expr),
            Expr::AggregateFunction(call) => call,
            _ => return None,
        };
        let AggregateFunctionParams { args, distinct, filter, order_by, .. } = params;
        let ([argument], []) = (args.as_slice(), order_by.as_slice()) else { return None };
        let mut value = self.term(argument)?;
        if let Some(filter) = filter {
            let sql = format!("(CASE WHEN {} THEN {} END)", self.condition(filter)?, value.sql);
            value = Term { sql, kind: Kind::Computed, ..value }.by_bytes(self.dialect);
        }
        let is_key = value.is_key() && value.is_sortable(self.dialect);
        if *distinct && !is_key || func.name() != "count" && (!value.is_comparable || value.is_constant()) {
            return None;
        }

        let result = func.return_type(std::slice::from_ref(&value.data_type)).ok()?;
        let call = |name: &str| format!("{name}({}{})", if *distinct { "DISTINCT " } else { "" }, value.sql);
        let of = |sql, magnitude| Term { magnitude, ..Term::computed(sql, result.clone(), [&value]) };
        let term = match func.name() {
            "count" if value.is_constant() && !value.is_nullable && !distinct => {
                Term { is_nullable: false, ..of("count(*)".to_owned(), MOST_ROWS) }
            }
            "count" => Term { is_nullable: false, ..of(call("count"), MOST_ROWS) },
            name @ ("min" | "max") if is_key && has_extremes(&value.data_type) => {
                of(call(name), value.magnitude).by_bytes(self.dialect)
            }
            "sum" => {
                let (magnitude, abilities) = (value.magnitude * MOST_ROWS, self.dialect.abilities());
                let is_exact = abilities.decimals.is_none() || self.holds(magnitude, scale(&result)?);
                (is_exact && scale(&value.data_type).is_some()).then(|| of(call(abilities.sum), magnitude))?
            }
            "avg" if result.is_floating() && value.magnitude <= LARGEST_AVERAGED => {
                of(format!("({} / {})", call("sum"), call("count")), f64::INFINITY)
            }
            "avg" if result.is_decimal() => {
                of(self.cut_quotient(&value, &call("sum"), &call("count"), scale(&result)?)?, value.magnitude)
            }
            _ => return None,
        };
        Some(Term { kind: Kind::Aggregate, ..term })
    }

    /// The quotient cut off after `digits`, as Skein's is. Each database would round it, at a place of its own.
    fn cut_quotient(self, value: &Term, sum: &str, count: &str, digits: i8) -> Option<String> {
        // MySQL keeps the scale of every operand, and four more digits for a division.
        let finest = scale(&value.data_type)?.checked_add(digits)?.checked_add(4)?;
        let zeros = "0".repeat(usize::try_from(digits).ok()?.checked_sub(1)?);
        let whole =
            format!("({} * 10{zeros})", self.dialect.cast(sum, Number::Decimal(scale(&value.data_type)?)));
        self.holds(value.magnitude * MOST_ROWS * 10_f64.powi(digits.into()), finest)
            .then(|| format!("(({whole} - mod({whole}, {count})) / {count} * 0.{zeros}1)"))
    }
}

fn has_extremes(data_type: &DataType) -> bool {
    data_type.is_numeric() || data_type.is_string() || data_type.is_temporal()
}
