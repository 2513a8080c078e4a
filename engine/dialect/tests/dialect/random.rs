use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use skein_dialect::parse;
use skein_error::ErrorKind;

const SECRET: &str = "hunter2";

/// With spaces between all tokens, so that an edit adds or removes whole ones.
const SEEDS: &[&str] = &[
    "SELECT ( r ) . offset , ( r ) . * , f ( a => 'hunter2' ) FROM s . c => n . t AT ( SNAPSHOT => ? ) WHERE a IN ( 1 , 2 )",
    "WITH w AS ( VALUES ( 1 ) ) SELECT CASE WHEN a THEN [ 1 ] END :: ARRAY < INT > FROM ( w JOIN c => t ON a ) UNION SELECT 1",
    "SELECT INTERVAL 'hunter2' DAY , { a : 1 } , - a IS DISTINCT FROM b , sum ( a ) OVER ( ORDER BY b ) GROUP BY ALL LIMIT 1",
    "CREATE TABLE IF NOT EXISTS c => n . t ( a INT NOT NULL ) PARTITION BY ( bucket ( 4 , a ) ) WITH ( k = 'hunter2' )",
    "CREATE ICEBERG CATALOG s . c STORAGE s WITH ( a = 'hunter2' , b = - 1 ) ; DROP NAMESPACE IF EXISTS c => n",
    "CREATE STORAGE s TYPE = S3 ; INSERT INTO t ( a ) VALUES ( $1 ) ; SET a TO 'hunter2' , b ; EXPLAIN ANALYZE SELECT 1",
];

fn edited_statement() -> impl Strategy<Value = String> {
    let vocabulary: Vec<_> = SEEDS.iter().flat_map(|seed| seed.split(' ')).collect();
    let edit = (any::<Index>(), 0..3_usize, prop::collection::vec(select(vocabulary), 0..3));
    (select(SEEDS), prop::collection::vec(edit, 1..4)).prop_map(|(seed, edits)| {
        let mut tokens: Vec<_> = seed.split(' ').collect();
        for (place, removed, inserted) in edits {
            let start = place.index(tokens.len() + 1);
            tokens.splice(start..tokens.len().min(start + removed), inserted);
        }
        tokens.join(" ")
    })
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_edited_statement_parses_or_fails_without_quoting_a_string(sql in edited_statement()) {
        if let Err(error) = parse(&sql) {
            prop_assert_ne!(error.kind(), ErrorKind::Internal);
            prop_assert!(!error.to_string().contains(SECRET), "{error}");
        }
    }

    #[test]
    fn any_text_parses_or_is_refused_as_the_callers_mistake(text in r#"(SELECT |CREATE |SET )?([ -~]|['"`$?.()\\]|=>|\PC|\n){0,24}"#) {
        if let Err(error) = parse(&text) {
            prop_assert!(matches!(error.kind(), ErrorKind::Syntax | ErrorKind::Unsupported | ErrorKind::LimitExceeded));
        }
    }
}
