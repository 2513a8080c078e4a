//! A query as the message that a reader gets.

use arrow::datatypes::DataType;
use skein_api::{Error, Result};
use skein_proto::remote as proto;

use crate::sql::{Accepts, Kind, Native, Select, Term};

pub(super) fn encode(select: &Select) -> proto::Recipe {
    let native = |(sql, native): &(String, Native)| proto::Native {
        sql: sql.clone(),
        accepts: match native.accepts {
            Accepts::Any => proto::Accepts::Any,
            Accepts::Ascii => proto::Accepts::Ascii,
            Accepts::Uuid => proto::Accepts::Uuid,
        }
        .into(),
        is_exact: native.is_exact,
        orders: native.orders,
    };
    let column = |(term, takes_conditions): (&Term, bool)| proto::Column {
        read_as: term.read_as.to_string(),
        rounds: term.rounds,
        is_computed: term.is_computed,
        key: takes_conditions.then(|| proto::Key {
            sql: term.sql.clone(),
            magnitude: term.magnitude,
            native: term.native.as_ref().map(native),
        }),
    };
    proto::Recipe {
        moment: None,
        head: select.fetching(),
        conditions: select.conditions().to_vec(),
        tail: select.tail.clone(),
        columns: select.columns().map(column).collect(),
        tables: select.tables.iter().flatten().copied().collect(),
    }
}

/// `None` for a column on which no condition can be added.
pub(super) fn key(column: &proto::Column, data_type: &DataType) -> Option<Term> {
    let native = |native: &proto::Native| {
        let accepts = match native.accepts() {
            proto::Accepts::Any => Accepts::Any,
            proto::Accepts::Ascii => Accepts::Ascii,
            proto::Accepts::Uuid => Accepts::Uuid,
        };
        let (is_exact, orders) = (native.is_exact, native.orders);
        // It is compared only with constants, so it is in a family of its own.
        (native.sql.clone(), Native { accepts, is_exact, orders, ..Native::exact(&native.sql) })
    };
    let key = column.key.as_ref()?;
    Some(Term {
        kind: Kind::Column,
        magnitude: key.magnitude,
        native: key.native.as_ref().map(native),
        ..Term::computed(key.sql.clone(), data_type.clone(), [])
    })
}

pub(super) fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::internal("a scan of a database is damaged").with_detail(cause)
}

pub(super) fn read_as(column: &proto::Column) -> Result<DataType> {
    column.read_as.parse().map_err(damaged)
}
