//! Our functions as bytes, for a worker. Its name is not enough for one that takes the place of
//! DataFusion's, or that holds a type or a zone.

use std::sync::Arc;

use datafusion::logical_expr::ScalarUDF;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::cast::CastFunction;
use super::functions::add_interval::AddInterval;
use super::functions::arithmetic::{Checked, Negate};
use super::functions::contains_in_order::ContainsInOrder;
use super::functions::date_trunc::DateTrunc;
use super::functions::decimal_arithmetic::Rounded;
use super::functions::json::Member;
use super::functions::similar_to::ToRegex;
use super::kernel::Kernel;
use super::zeros::UnsignedZero;
use crate::rewrite::function_named;

struct Kind {
    encode: fn(&ScalarUDF) -> Option<Vec<u8>>,
    decode: fn(&str, &[u8]) -> Option<Arc<ScalarUDF>>,
}

/// The first byte is a position here.
const KINDS: [Kind; 11] = [
    Kind {
        encode: |function| (function_named(function.name())? == *function).then(Vec::new),
        decode: |name, _| function_named(name).map(Arc::new),
    },
    kernel::<AddInterval>(),
    kernel::<CastFunction>(),
    kernel::<Checked>(),
    kernel::<ContainsInOrder>(),
    kernel::<DateTrunc>(),
    kernel::<Member>(),
    kernel::<Negate>(),
    kernel::<Rounded>(),
    kernel::<ToRegex>(),
    kernel::<UnsignedZero>(),
];

const fn kernel<K: Kernel + Serialize + DeserializeOwned>() -> Kind {
    Kind {
        encode: |function| serde_json::to_vec(K::within(function)?).ok(),
        decode: |_, bytes| serde_json::from_slice(bytes).ok().map(K::function),
    }
}

/// `None` if it is not one of ours, or is registered under its name.
pub fn encode_function(function: &ScalarUDF) -> Option<Vec<u8>> {
    (0..).zip(&KINDS).find_map(|(position, kind)| Some([vec![position], (kind.encode)(function)?].concat()))
}

pub fn decode_function(name: &str, bytes: &[u8]) -> Option<Arc<ScalarUDF>> {
    let (position, rest) = bytes.split_first()?;
    (KINDS.get(usize::from(*position))?.decode)(name, rest)
}

/// An arithmetic operator, by its sign.
pub(super) mod sign {
    use datafusion::logical_expr::Operator::{self, Divide, Minus, Modulo, Multiply, Plus};
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub(in crate::scalar) fn serialize<S: Serializer>(operator: &Operator, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(operator)
    }

    pub(in crate::scalar) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Operator, D::Error> {
        let sign = String::deserialize(from)?;
        let found = [Plus, Minus, Multiply, Divide, Modulo].into_iter().find(|it| it.to_string() == sign);
        found.ok_or_else(|| Error::custom("unknown operator"))
    }
}
