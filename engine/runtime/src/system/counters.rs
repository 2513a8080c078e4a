//! `system.counters`: what the server holds at this moment.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringArray};
use arrow::datatypes::DataType;
use futures::FutureExt;

use super::Definition;
use crate::home::Home;
use crate::session::{SESSIONS, STATEMENTS};

pub(super) const COUNTERS: Definition = Definition {
    schema: "system",
    name: "counters",
    columns: &[("name", DataType::Utf8), ("value", DataType::Int64)],
    rows: |home, _| async move { Ok(counters(&home)) }.boxed(),
};

fn counters(home: &Home) -> Vec<ArrayRef> {
    let gauges = [&SESSIONS, &STATEMENTS].into_iter().chain(home.engine.sources.gauges());
    let mut counters: Vec<(&str, u64)> = gauges.map(|gauge| (gauge.name, gauge.get())).collect();
    counters.push(("reserved_memory_bytes", home.engine.memory.reserved() as u64));
    counters.retain(|_| home.user.superuser);
    counters.sort_unstable();
    let (names, values): (Vec<&str>, Vec<i64>) =
        counters.into_iter().map(|(name, value)| (name, value.cast_signed())).unzip();
    vec![Arc::new(StringArray::from(names)), Arc::new(Int64Array::from(values))]
}
