use std::ops::ControlFlow;

use skein_dialect::ast::{self, Expr, Query, SelectItem, SelectItemQualifiedWildcardKind};
use skein_dialect::{Name, Statement, TableName, parse};

use crate::{check, check_same};

#[track_caller]
fn query(sql: &str) -> Query {
    match parse(sql).as_deref() {
        Ok([Statement::Query(query)]) => (**query).clone(),
        other => unreachable!("{sql} gave {other:?}"),
    }
}

fn tables(sql: &str) -> Vec<TableName> {
    let mut tables = Vec::new();
    let _ = ast::visit_relations(&query(sql), |name| {
        tables.extend(TableName::of(name));
        ControlFlow::<()>::Continue(())
    });
    tables
}

#[track_caller]
fn check_tables(sql: &str, expected: &[&str]) {
    assert_eq!(tables(sql).iter().map(TableName::to_string).collect::<Vec<_>>(), expected);
}

/// Writes an expression back with each operation in parentheses.
#[track_caller]
fn check_grouping(expression: &str, expected: &str) {
    let mut query = query(&format!("SELECT {expression}"));
    let _ = ast::visit_expressions_mut(&mut query, |expr| {
        if !matches!(expr, Expr::Identifier(_) | Expr::Value(_)) {
            *expr = Expr::Nested(Box::new(expr.clone()));
        }
        ControlFlow::<()>::Continue(())
    });
    assert_eq!(query.to_string(), format!("SELECT ({expected})"));
}

#[test]
fn an_arrow_name_has_a_schema_a_catalog_and_a_path() {
    let name = |text: &str, quoted| Name { text: text.to_owned(), quoted };
    assert_eq!(
        tables("SELECT * FROM Ops.LAKE => crm.`Old`"),
        [TableName::Arrow {
            schema: Some(name("ops", false)),
            catalog: name("lake", false),
            path: vec![name("crm", false), name("Old", true)],
        }]
    );
}

#[test]
fn an_arrow_name_stands_wherever_a_table_does() {
    check_tables(
        "SELECT * FROM a=>t x, b=>n.t JOIN s.c=>t USING (k), d.e",
        &["a=>t", "b=>n.t", "s.c=>t", "d.e"],
    );
    check_tables(
        "SELECT * FROM ((a=>t CROSS JOIN b=>t) JOIN (c=>t CROSS JOIN d=>t) ON true)",
        &["a=>t", "b=>t", "c=>t", "d=>t"],
    );
    check_tables("SELECT * FROM x, (a=>t CROSS JOIN b=>t)", &["x", "a=>t", "b=>t"]);
    check_tables(
        "SELECT f(n => (SELECT 1 FROM x, a=>t), m => ARRAY(SELECT 1 FROM y, b=>t))",
        &["x", "a=>t", "y", "b=>t"],
    );
    check_tables(
        "WITH w AS (SELECT 1 FROM x, a=>t) SELECT 1 WHERE 1 IN (SELECT 1 FROM y, b=>t)",
        &["x", "a=>t", "y", "b=>t"],
    );
    check_tables("SELECT * FROM table=>order, lateral=>select", &["table=>order", "lateral=>select"]);
}

#[test]
fn named_arguments_keep_their_arrow() {
    check_same("SELECT f(a => 1, b => DATE '2024-01-01') FROM g(x, path => 'p'), LATERAL h(a => b)");
    check_same("SELECT * FROM t AT(SNAPSHOT => 1) JOIN u AT(TIMESTAMP => TIMESTAMP '2024-01-01') ON true");
    check_tables("SELECT * FROM c=>n.t AT (VERSION => v) x", &["c=>n.t"]);
}

#[test]
fn no_text_forges_an_arrow() {
    for sql in ["SELECT * FROM a.\"=>\".b", "SELECT * FROM a.`=>`.b"] {
        assert!(matches!(tables(sql).as_slice(), [TableName::Dotted(parts)] if parts.len() == 3));
    }
    assert!(parse("SELECT * FROM a.=>.b").is_err());
}

#[test]
fn postgresql_forms() {
    check_same(
        r"SELECT E'a\n', $x$it's$x$, U&'a', a::INT[], ARRAY[1][1], a[1:2], INTERVAL '1 day', INTERVAL '2' HOUR",
    );
    check_same(
        "SELECT a ILIKE 'x', a ~ 'x', a !~* 'x', a AT TIME ZONE 'UTC', a -> 'k' ->> 0, a @> b, a = ANY(b)",
    );
    check_same(
        "SELECT DISTINCT ON (a) count(*) FILTER (WHERE b) FROM UNNEST(c) WITH ORDINALITY GROUP BY ROLLUP (a)",
    );
    check_same("WITH w AS MATERIALIZED (SELECT FROM t) SELECT EXTRACT(YEAR FROM a), TRIM(BOTH 'x' FROM a)");
    check("SELECT 1_000, a>-1, a||-1", "SELECT 1000, a > -1, a || -1");
}

#[test]
fn additions_to_postgresql() {
    check_same(
        "SELECT * EXCLUDE (a), t.* EXCLUDE b FROM t GROUP BY ALL QUALIFY rank() OVER (ORDER BY a) = 1",
    );
    check_same(
        "SELECT [1, 2], {'a': 1}, STRUCT(1 AS a), TRY_CAST(`a b` AS INT) FROM t TIMESTAMP AS OF '2024-01-01'",
    );
}

#[test]
fn operators_bind_as_in_postgresql() {
    check_grouping("a OR NOT b = c AND d", "a OR ((NOT (b = c)) AND d)");
    check_grouping("a || b + c", "a || (b + c)");
    check_grouping("a ->> 'k' = b", "(a ->> 'k') = b");
    check_grouping("a = b IS NULL", "(a = b) IS NULL");
    check_grouping("a + b ISNULL", "(a + b) IS NULL");
    check_grouping("-a ^ b * c", "((-a) ^ b) * c");
    check_grouping("-a::INT", "-(a::INT)");
    check_grouping("a IS DISTINCT FROM b + 1 AND c", "(a IS DISTINCT FROM (b + 1)) AND c");
    check_grouping("a IS NOT DISTINCT FROM b OR c", "(a IS NOT DISTINCT FROM b) OR c");
}

#[test]
fn any_word_is_a_name_beside_a_dot() {
    check_same(
        "SELECT (r).offset, (t.r).partition, ((r).a).key, r.timestamp, r.user, (r).end, (r)._id, a[1]._id",
    );
    check_same("SELECT top, interval, offset, position FROM default.public.order");
    let mut functions = 0;
    let _ = ast::visit_expressions(&query("SELECT (r).current_date, r.user, user.id"), |expr| {
        functions += usize::from(matches!(expr, Expr::Function(_)));
        ControlFlow::<()>::Continue(())
    });
    assert_eq!(functions, 0);
}

#[test]
fn a_struct_spreads() {
    let sql = "SELECT (c).*, (t.c).* EXCLUDE (a), ((c).a).*, (c).a.*, c[1].*, f(c).* FROM t";
    check_same(sql);
    let spreads =
        |item| matches!(item, &SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::Expr(_), _));
    let query = query(sql);
    assert!(query.body.as_select().unwrap().projection.iter().all(spreads));
    assert!(parse("SELECT 1 + (c).*").is_err());
}

#[test]
fn question_marks_are_numbered_in_each_statement() {
    check(
        "SELECT ?::INT, '?' WHERE a>? AND b=? LIMIT ?; VALUES (?); SELECT $2, $01",
        "SELECT $1::INT, '?' WHERE a > $2 AND b = $3 LIMIT $4; VALUES ($1); SELECT $2, $1",
    );
    check(
        "SELECT $1, ?",
        "Syntax: syntax error at line 1, column 12: a statement cannot mix ? and $n parameters",
    );
    for parameter in ["$0", "$a", "?1", ":a"] {
        check(
            &format!("SELECT {parameter}"),
            "Syntax: syntax error at line 1, column 8: a parameter is written ? or $1, $2, ...",
        );
    }
}
