//! The JSON decoder beside `serde_json`, on random columns, values and projections.

use arrow::datatypes::{DataType, Field, Fields};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use skein_records::{Format, JsonInference, StructPolicy};

use crate::support::{Random, check_rows, check_verdicts};

fn columns(random: &mut Random, depth: usize) -> Fields {
    let count = 1 + random.below(5);
    (0..count)
        .map(|index| Field::new(format!("{index}{}", random.text()), data_type(random, depth), true))
        .collect()
}

fn data_type(random: &mut Random, depth: usize) -> DataType {
    match random.below(4) {
        0 if depth < 3 => DataType::new_list(data_type(random, depth + 1), true),
        1 if depth < 3 => DataType::Struct(columns(random, depth + 1)),
        _ => random.pick(&[
            DataType::Boolean,
            DataType::Int32,
            DataType::Int64,
            DataType::Float64,
            DataType::Utf8,
        ]),
    }
}

fn value(random: &mut Random, data_type: &DataType) -> Value {
    match data_type {
        _ if random.one_in(8) => Value::Null,
        DataType::Boolean => random.one_in(2).into(),
        DataType::Int32 => random.integer(32).into(),
        DataType::Int64 => random.integer(64).into(),
        DataType::Float64 => random.double().into(),
        DataType::List(item) => random.several(3, |random| value(random, item.data_type())).into(),
        DataType::Struct(fields) => object(random, fields),
        _ => random.text().into(),
    }
}

/// With its keys in any order, some missing, and one of any type to spare.
fn object(random: &mut Random, fields: &Fields) -> Value {
    let mut members: Vec<_> =
        fields.iter().map(|field| (field.name().clone(), value(random, field.data_type()))).collect();
    let spare = random.pick(&[json!(1.5), json!([{"a": "]"}, []]), json!({"b": null}), json!(false)]);
    members.push(("spare".into(), spare));
    members.retain(|_| !random.one_in(6));
    random.shuffle(&mut members);
    members.into_iter().collect()
}

fn messages(random: &mut Random, columns: &Fields, count: usize) -> Vec<Vec<u8>> {
    let mut message = || {
        let object = object(random, columns);
        if random.one_in(2) {
            format!("{object:#}")
        } else {
            object.to_string().replace('🪿', r"\ud83e\uDEBF")
        }
    };
    (0..count).map(|_| message().into_bytes()).collect()
}

#[test]
fn decoding_agrees_with_serde_json() {
    for seed in 0..100 {
        let random = &mut Random::new(seed);
        let columns = columns(random, 0);
        let case = |message: Vec<u8>| (message.clone(), serde_json::from_slice(&message).unwrap());
        let cases: Vec<_> = messages(random, &columns, 20).into_iter().map(case).collect();
        check_rows(random, &Format::Json(columns), None, &cases);
    }
}

#[test]
fn mutated_messages_are_judged_alike_under_every_projection_and_leave_no_trace() {
    let mut good = 0;
    for seed in 0..100 {
        let random = &mut Random::new(seed);
        let columns = columns(random, 0);
        let messages = messages(random, &columns, 40);
        let messages: Vec<_> = messages
            .into_iter()
            .map(|intact| if random.one_in(4) { intact } else { random.mutate(&intact) })
            .collect();
        good += check_verdicts(random, &Format::Json(columns), &messages)
            .into_iter()
            .filter(|&good| good)
            .count();
    }
    assert!((1000..3000).contains(&good), "{good} of 4000 is too one-sided");
}

#[test]
fn syntax_is_judged_as_serde_json_judges_it() {
    for seed in 0..100 {
        let random = &mut Random::new(seed);
        let columns = columns(random, 0);
        // Inside a key that no column has, only syntax counts.
        let wrap = |value: Vec<u8>| [br#"{"x":"#, value.as_slice(), b"}"].concat();
        let messages: Vec<_> =
            messages(random, &columns, 40).iter().map(|intact| wrap(random.mutate(intact))).collect();
        let is_json = |message: &Vec<u8>| {
            str::from_utf8(message).is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok())
        };
        let expected: Vec<_> = messages.iter().map(is_json).collect();
        assert_eq!(check_verdicts(random, &Format::Json(Fields::empty()), &messages), expected);
    }
}

#[test]
fn a_sample_decodes_with_the_columns_inferred_from_it() {
    for seed in 0..50 {
        let random = &mut Random::new(seed);
        let columns = columns(random, 0);
        let messages = messages(random, &columns, 10);
        let mut inference = JsonInference::default();
        assert!(messages.iter().all(|message| inference.observe(message)));
        let format = inference.format(StructPolicy::Compound).unwrap_or(Format::Json(Fields::empty()));
        assert_eq!(check_verdicts(random, &format, &messages), [true; 10]);
    }
}
