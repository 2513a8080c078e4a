use std::ops::ControlFlow;
use std::thread;

use skein_dialect::limits::{MAX_CHAIN_TOKENS, MAX_DEPTH, MAX_NESTING, MAX_PARAMETERS, MAX_TOKENS};
use skein_dialect::{Statement, ast, parse};
use skein_error::ErrorKind;

/// Statements as `start`, `n` of `open`, `middle` and `n` of `close`.
const SHAPES: &[[&str; 4]] = &[
    ["SELECT ", "(", "1", ")"],
    ["SELECT ", "[", "1", "]"],
    ["SELECT ", "{'a': ", "1", "}"],
    ["SELECT ", "f(", "1", ")"],
    ["SELECT ", "sum(1) OVER (ORDER BY ", "1", ")"],
    ["SELECT ", "NOT ", "a", ""],
    ["SELECT ", "- ", "a", ""],
    ["SELECT ", "CASE WHEN a THEN ", "1", " END"],
    ["SELECT ", "(SELECT ", "1", ")"],
    ["SELECT ", "a.", "a", ""],
    ["SELECT ", "", "a", " OR a = 1"],
    ["SELECT ", "", "a", "::INT"],
    ["SELECT ", "", "a", " NOTNULL"],
    ["SELECT ", "", "a", " IS DISTINCT FROM a"],
    ["SELECT a::", "ARRAY<", "INT", " >"],
    ["SELECT a::", "STRUCT<a INT, b ", "INT", ">"],
    ["SELECT a::", "", "INT", "[]"],
    ["CREATE TABLE t (a INT", "[]", ")", ""],
    ["", "(", "SELECT 1", ")"],
    ["", "SELECT * FROM (", "SELECT 1", ") t"],
    ["", "WITH a AS (", "SELECT 1", ") SELECT 1"],
    ["", "", "SELECT 1, 2", " UNION SELECT 1, 2"],
    ["SELECT 1 FROM ", "(", "t", " CROSS JOIN t)"],
];

fn build([start, open, middle, close]: [&str; 4], n: usize) -> String {
    format!("{start}{}{middle}{}", open.repeat(n), close.repeat(n))
}

/// Parses on the stack that the limits assume, then does all that recurses over the tree.
fn exercise(sql: &str) -> Result<(), ErrorKind> {
    let work = || {
        for statement in parse(sql).map_err(|error| error.kind())? {
            assert!(!format!("{:?}", statement.clone()).is_empty());
            if let Statement::Query(query) = statement {
                assert!(query == query.clone() && !query.to_string().is_empty());
                assert!(ast::visit_expressions(&query, |_| ControlFlow::<()>::Continue(())).is_continue());
            }
        }
        Ok(())
    };
    thread::scope(|scope| match thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, work) {
        Ok(thread) => thread.join().unwrap_or(Err(ErrorKind::Internal)),
        Err(_) => Err(ErrorKind::Internal),
    })
}

#[test]
fn each_shape_works_up_to_a_limit_and_is_refused_beyond_it() {
    for &shape in SHAPES {
        let (mut works, mut refused) = (MAX_NESTING / 2 - 2, MAX_DEPTH + 1);
        assert_eq!(exercise(&build(shape, works)), Ok(()), "{shape:?}");
        while works + 1 < refused {
            let n = works.midpoint(refused);
            match exercise(&build(shape, n)) {
                Ok(()) => works = n,
                Err(ErrorKind::LimitExceeded) => refused = n,
                Err(kind) => panic!("{shape:?} {n} times gave {kind:?}"),
            }
        }
        for n in [refused, MAX_CHAIN_TOKENS / 5, MAX_CHAIN_TOKENS - 10] {
            assert_eq!(exercise(&build(shape, n)), Err(ErrorKind::LimitExceeded), "{shape:?} {n} times");
        }
    }
}

#[test]
fn the_limits_hold_together() {
    let nesting = MAX_NESTING - 4;
    let union = build(["", "", "SELECT 1", " UNION SELECT 1"], MAX_DEPTH / 2 - nesting - 4);
    assert_eq!(exercise(&build(["", "(", &union, ")"], nesting)), Ok(()));
    let comparison = format!("({union}) IS DISTINCT FROM a");
    assert_eq!(exercise(&build(["SELECT ", "f(", &comparison, ")"], nesting)), Ok(()));
}

#[test]
fn huge_chains_are_refused() {
    for link in [" OR a", " UNION SELECT 1, 2"] {
        assert_eq!(exercise(&build(["SELECT a", link, "", ""], 100_000)), Err(ErrorKind::LimitExceeded));
    }
}

#[test]
fn the_longest_chain_can_be_dropped_at_the_deepest_nesting() {
    for link in [" NOTNULL", " OR a", " UNION SELECT 1, 2"] {
        let chain = build(["SELECT a", link, " +", ""], (MAX_CHAIN_TOKENS - 500) / link.matches(' ').count());
        let sql = build(["", "SELECT (", &chain, ")"], MAX_NESTING / 2 - 2);
        assert_eq!(exercise(&sql), Err(ErrorKind::Syntax));
    }
}

#[test]
fn what_sqlparser_would_retry_without_end_is_cut_short() {
    for shape in [
        ["SELECT ", "CEIL(", "1 +", ")"],
        ["SELECT ", "POSITION(", "1", ")"],
        ["", "SELECT * FROM ((", "SELECT", "))"],
    ] {
        assert_eq!(exercise(&build(shape, 25)), Err(ErrorKind::LimitExceeded), "{shape:?}");
    }
    assert_eq!(exercise(&build(["SELECT ", "INTERVAL ", "'1'", ""], 10_000)), Err(ErrorKind::Syntax));
}

#[test]
fn lists_may_be_long() {
    assert_eq!(exercise(&build(["SELECT a IN (", "1, ", "1)", ""], 30_000)), Ok(()));
    assert_eq!(exercise(&build(["INSERT INTO t VALUES ", "(1, ''::TEXT), ", "(1, '')", ""], 10_000)), Ok(()));
}

#[test]
fn lists_are_not_endless() {
    let list = build(["SELECT a IN (", "1,", "1)", ""], MAX_TOKENS / 2);
    assert_eq!(exercise(&list), Err(ErrorKind::LimitExceeded));
}

#[test]
fn parameter_numbers_are_bounded() {
    assert_eq!(exercise(&format!("SELECT ${MAX_PARAMETERS}")), Ok(()));
    assert_eq!(exercise(&format!("SELECT ${}", MAX_PARAMETERS + 1)), Err(ErrorKind::LimitExceeded));
}
