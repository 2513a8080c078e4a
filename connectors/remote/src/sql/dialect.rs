//! Where the three databases differ. The defaults are the standard's.

use arrow::datatypes::{DataType, TimeUnit};

use super::{Constant, Term, quoted};

pub(crate) struct Abilities {
    /// How many digits its exact numbers have in all, and after the point. `None` if it has only 64-bit integers.
    pub(crate) decimals: Option<(i32, i8)>,
    /// Whether it joins large tables quickly with no index.
    pub(crate) hashes_joins: bool,
    /// Whether it fits a constant to the type of an index, by rounding or clamping, and trusts what it finds.
    pub(crate) fits_constants_to_indexes: bool,
    /// Whether it sorts and groups by the whole of a long value.
    pub(crate) sorts_long_values: bool,
    /// That of all its timestamps, as they are decoded.
    pub(crate) time_unit: TimeUnit,
    pub(crate) integer_division: &'static str,
    /// A sum that is exact, or fails.
    pub(crate) sum: &'static str,
}

/// The types that arithmetic is done in.
#[derive(Clone, Copy)]
pub(crate) enum Number {
    Integer,
    /// With this many digits after the point.
    Decimal(i8),
    Double,
}

pub(crate) trait Dialect: Send + Sync {
    fn name(&self) -> &'static str;

    fn abilities(&self) -> Abilities;

    /// The pairs of marks that can enclose a name.
    fn name_quotes(&self) -> &'static [(char, char)] {
        &[('"', '"')]
    }

    /// Whether a bare name means its lower case.
    fn folds_names(&self) -> bool {
        false
    }

    fn quote(&self, name: &str) -> String {
        quoted(name, '"')
    }

    /// Whether no column can hold this text.
    fn lacks(&self, _text: &str) -> bool {
        false
    }

    /// `None` if the database has no such value.
    fn literal(&self, constant: &Constant) -> Option<String>;

    fn null(&self, _data_type: &DataType) -> String {
        "NULL".to_owned()
    }

    /// Text that compares by its bytes in UTF-8.
    fn by_bytes(&self, text: &str) -> String;

    /// The [`Column::value`](crate::column::Column::value) that is the database's own text of any value.
    fn text_of(&self) -> &'static str;

    /// What to decode a bare column as, if its inferred type would lose values that the declared one holds.
    fn stored_type(&self, _inferred: &DataType, _declared: &DataType) -> Option<DataType> {
        None
    }

    fn cast(&self, number: &str, to: Number) -> String;

    /// A computed value in the form that the driver decodes as `data_type`.
    fn fetched(&self, value: &str, _data_type: &DataType) -> String {
        value.to_owned()
    }

    fn is_not_distinct(&self, left: &str, right: &str) -> String {
        format!("({left} IS NOT DISTINCT FROM {right})")
    }

    /// The pattern's escape is the backslash.
    fn like(&self, text: &str, pattern: &str) -> Option<String>;

    fn sort_key(&self, key: &Term, ascending: bool, nulls_first: bool) -> String {
        let nulls = match (key.is_nullable, nulls_first) {
            // An index serves only the database's own order of NULLs.
            (false, _) => "",
            (true, true) => " NULLS FIRST",
            (true, false) => " NULLS LAST",
        };
        let (sql, direction) = (&key.sql, if ascending { "" } else { " DESC" });
        match self.sign_of(sql).filter(|_| key.data_type.is_floating()) {
            Some(sign) => format!("{sql}{direction}{nulls}, {sign}{direction}"),
            None => format!("{sql}{direction}{nulls}"),
        }
    }

    /// What is less for -0.0 than for 0.0, if the database has both. Skein sorts them so.
    fn sign_of(&self, _float: &str) -> Option<String> {
        None
    }
}
