//! What the server says of itself through GetSqlInfo.
//!
//! JDBC casts each value to a fixed type and fails on an id that it does not know, so every id here
//! is a standard one, with the type that JDBC expects even where the specification gives another.

use std::collections::BTreeMap;

use arrow_flight::sql::metadata::{SqlInfoData, SqlInfoDataBuilder};
use arrow_flight::sql::{
    SqlInfo, SqlNullOrdering, SqlOuterJoinsSupportLevel, SqlSupportedCaseSensitivity, SqlSupportedGroupBy,
    SqlSupportedResultSetType, SqlSupportedSubqueries, SqlSupportedTransaction, SqlSupportedUnions,
    SupportedSqlGrammar,
};
use skein_api::{Error, Result};

use SqlInfo::*;

const TEXT: &[(SqlInfo, &str)] = &[
    (FlightSqlServerName, "Skein"),
    (FlightSqlServerVersion, env!("CARGO_PKG_VERSION")),
    (FlightSqlServerArrowVersion, arrow::ARROW_VERSION),
    (SqlIdentifierQuoteChar, "\""),
    (SqlSearchStringEscape, "\\"),
    (SqlExtraNameCharacters, "$"),
    (SqlSchemaTerm, "schema"),
    (SqlProcedureTerm, "procedure"),
    (SqlCatalogTerm, "catalog"),
];

/// Each is a list, with spaces between its items.
const LISTS: &[(SqlInfo, &str)] = &[
    (
        SqlKeywords,
        "ANALYZE ARCHIVE EXCLUDE EXPLAIN ICEBERG ILIKE KAFKA LIMIT NAMESPACE OFFSET PURGE QUALIFY REDPANDA REFRESH SHOW STORAGE",
    ),
    (
        SqlNumericFunctions,
        "abs acos asin atan atan2 ceil cos cot degrees exp floor ln log log10 pi power radians random round sin sqrt tan trunc",
    ),
    (
        SqlStringFunctions,
        "ascii btrim char_length chr concat left length lower lpad ltrim octet_length position repeat replace reverse right rpad rtrim split_part substring trim upper",
    ),
    (SqlSystemFunctions, "coalesce ifnull nullif"),
    (
        SqlDatetimeFunctions,
        "current_date current_time current_timestamp date_bin date_part date_trunc extract now to_char to_date to_timestamp",
    ),
];

const TRUE: &[SqlInfo] = &[
    FlightSqlServerSql,
    FlightSqlServerCancel,
    FlightSqlServerBulkIngestion,
    SqlDdlCatalog,
    SqlDdlSchema,
    SqlDdlTable,
    SqlSupportsColumnAliasing,
    SqlNullPlusNullIsNull,
    SqlSupportsTableCorrelationNames,
    SqlSupportsExpressionsInOrderBy,
    SqlSupportsOrderByUnrelated,
    SqlSupportsLikeEscapeClause,
    SqlSupportsNonNullableColumns,
    SqlCatalogAtStart,
    SqlCorrelatedSubqueriesSupported,
    SqlBatchUpdatesSupported,
];

const FALSE: &[SqlInfo] = &[
    FlightSqlServerReadOnly,
    FlightSqlServerSubstrait,
    FlightSqlServerIngestTransactionsSupported,
    SqlAllTablesAreSelectable,
    SqlSupportsDifferentTableCorrelationNames,
    SqlSupportsIntegrityEnhancementFacility,
    SqlSelectForUpdateSupported,
    SqlStoredProceduresSupported,
    SqlMaxRowSizeIncludesBlobs,
    SqlTransactionsSupported,
    SqlDataDefinitionCausesTransactionCommit,
    SqlDataDefinitionsInTransactionsIgnored,
    SqlSavepointsSupported,
    SqlNamedParametersSupported,
    SqlLocatorsUpdateCopy,
    SqlStoredFunctionsUsingCallSyntaxSupported,
];

const INT32: &[(SqlInfo, i32)] = &[
    // Anything else makes ADBC begin a transaction at once.
    (FlightSqlServerTransaction, SqlSupportedTransaction::None as i32),
    (SqlIdentifierCase, SqlSupportedCaseSensitivity::SqlCaseSensitivityLowercase as i32),
    (SqlNullOrdering, SqlNullOrdering::SqlNullsSortedHigh as i32),
    (
        SqlSupportedGroupBy,
        bits(&[
            SqlSupportedGroupBy::SqlGroupByUnrelated as i32,
            SqlSupportedGroupBy::SqlGroupByBeyondSelect as i32,
        ]),
    ),
    (SqlSupportedGrammar, bits(&[SupportedSqlGrammar::SqlMinimumGrammar as i32])),
    // The entry level.
    (SqlAnsi92SupportedLevel, 1),
    (
        SqlOuterJoinsSupportLevel,
        bits(&[
            SqlOuterJoinsSupportLevel::SqlLimitedOuterJoins as i32,
            SqlOuterJoinsSupportLevel::SqlFullOuterJoins as i32,
        ]),
    ),
    // These name procedures, indexes and cursors, of which there are none.
    (SqlSchemasSupportedActions, 0),
    (SqlCatalogsSupportedActions, 0),
    (SqlSupportedPositionedCommands, 0),
    (
        SqlSupportedSubqueries,
        bits(&[
            SqlSupportedSubqueries::SqlSubqueriesInComparisons as i32,
            SqlSupportedSubqueries::SqlSubqueriesInExists as i32,
            SqlSupportedSubqueries::SqlSubqueriesInIns as i32,
            SqlSupportedSubqueries::SqlSubqueriesInQuantifieds as i32,
        ]),
    ),
    (
        SqlSupportedUnions,
        bits(&[SqlSupportedUnions::SqlUnion as i32, SqlSupportedUnions::SqlUnionAll as i32]),
    ),
    // The level "none".
    (SqlSupportedTransactionsIsolationLevels, 1),
    (SqlSupportedResultSetTypes, bits(&[SqlSupportedResultSetType::SqlResultSetTypeForwardOnly as i32])),
];

const fn bits(positions: &[i32]) -> i32 {
    match positions {
        [] => 0,
        [first, rest @ ..] => (1 << *first) | bits(rest),
    }
}

pub(super) fn sql_info() -> Result<SqlInfoData> {
    let mut info = SqlInfoDataBuilder::new();
    TEXT.iter().for_each(|(id, text)| info.append(*id, *text));
    LISTS
        .iter()
        .for_each(|(id, list)| info.append(*id, list.split(' ').map(str::to_owned).collect::<Vec<_>>()));
    TRUE.iter().for_each(|id| info.append(*id, true));
    FALSE.iter().for_each(|id| info.append(*id, false));
    INT32.iter().for_each(|(id, number)| info.append(*id, *number));
    // There is no CONVERT function.
    info.append(SqlSupportsConvert, BTreeMap::<i32, Vec<i32>>::new());
    // For each maximum, 0 is "no limit, or unknown". For the default isolation, it is "none".
    for id in (SqlMaxBinaryLiteralLength as u32..=SqlDefaultTransactionIsolation as u32)
        .filter(|id| *id != SqlMaxRowSizeIncludesBlobs as u32)
    {
        info.append(id, 0_i64);
    }
    info.build().map_err(|error| Error::internal("could not describe the server").with_detail(error))
}
