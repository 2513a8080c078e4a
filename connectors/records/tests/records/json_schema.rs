//! JSON Schema's columns, and its decoder beside `serde_json`.

use serde_json::{Map, Value, json};
use skein_error::ErrorKind;
use skein_records::{Format, Reference, RegisteredSchema};

use crate::support::{
    Random, check_mutations, check_rows, decode, json_schema, latest, types, with_json_structs,
};

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn format(schema: &Value) -> Format {
    latest(json_schema(1, schema))
}

fn row(format: &Format, message: Value) -> Result<Value, String> {
    decode(format, None, message.to_string().as_bytes())
}

#[test]
fn each_type_has_its_column() {
    let [text, integer, nothing] = ["string", "integer", "null"].map(|name| json!({"type": name}));
    let formatted = |format| json!({"type": "string", "format": format});
    let a_struct = object(json!({"a": integer}));
    for (schema, data_type, written, value) in [
        (text.clone(), "Utf8", json!("s"), json!("s")),
        (integer.clone(), "Int64", json!(1.0), json!(1)),
        (json!({"type": "integer", "connect.type": "int16"}), "Int32", json!(1), json!(1)),
        (json!({"type": "string", "connect.type": "bytes"}), "Binary", json!("/w=="), json!("ff")),
        (json!({"type": ["null", "boolean"]}), "Boolean", json!(true), json!(true)),
        (json!({"type": ["integer", "number", "null"]}), "Float64", json!(1), json!(1.0)),
        (json!({"enum": ["A", "B", null]}), "Utf8", json!("B"), json!("B")),
        (json!({"oneOf": [{"const": 1}, {"const": 2}]}), "Int64", json!(2), json!(2)),
        (json!({"anyOf": [a_struct, nothing]}), r#"Struct("a": Int64)"#, json!({}), json!({"a": null})),
        (json!({"type": "array", "items": integer}), "List(Int64)", json!([1, null]), json!([1, null])),
        (formatted("email"), "Utf8", json!("nobody"), json!("nobody")),
        (formatted("date"), "Date32", json!("2024-02-29"), json!("2024-02-29")),
        (formatted("time"), "Time64(µs)", json!("20:20:39+05:00"), json!("15:20:39")),
        (
            formatted("date-time"),
            r#"Timestamp(µs, "UTC")"#,
            json!("2024-01-02T03:04:05.123456789-01:00"),
            json!("2024-01-02T04:04:05.123456Z"),
        ),
        (json!(true), "JSON", json!("s"), json!(r#""s""#)),
        (json!({"type": "object"}), "JSON", json!({"a": 1}), json!(r#"{"a":1}"#)),
        (json!({"type": "array", "items": [text, integer]}), "JSON", json!(["a", 1]), json!(r#"["a",1]"#)),
        (json!({"oneOf": [text, integer]}), "JSON", json!(1), json!("1")),
        (json!({"oneOf": [a_struct, object(json!({"b": text}))]}), "JSON", Value::Null, Value::Null),
    ] {
        let format = format(&object(json!({"v": schema})));
        assert_eq!(types(&format), [format!("v {data_type}")]);
        assert_eq!(row(&format, json!({"v": written})), Ok(json!({"v": value})));
    }
}

#[test]
fn keys_are_exact_and_values_must_fit() {
    let format =
        format(&object(json!({"id": {"type": "integer"}, "on": {"type": "string", "format": "date"}})));
    assert_eq!(row(&format, json!({"ID": "x"})), Ok(json!({"id": null, "on": null})));
    assert_eq!(
        row(&format, json!({"id": "1"})),
        Err(r#"expected an integer that fits BIGINT in field "id""#.into())
    );
    assert_eq!(row(&format, json!({"on": 5})), Err(r#"invalid ISO 8601 date in field "on""#.into()));
    assert_eq!(row(&format, json!([])), Err("expected a JSON object".into()));
}

#[test]
fn a_schema_that_is_no_object_is_one_value() {
    let format = format(&json!({"type": "string"}));
    assert_eq!((format.is_scalar(), row(&format, json!("k"))), (Ok(true), Ok(json!({"value": "k"}))));
}

#[test]
fn properties_come_from_all_parts_and_in_connects_order() {
    let indexed = |index| json!({"type": "boolean", "connect.index": index});
    let schema = json!({"allOf": [
        object(json!({"b": indexed(1), "a": indexed(0), "c": {"description": "typed below"}})),
        {"properties": {"c": {"type": "number"}, "d": {"type": "string"}}},
        {"required": ["a"]},
    ]});
    assert_eq!(types(&format(&schema)), ["a Boolean", "b Boolean", "c Float64", "d Utf8"]);
}

#[test]
fn references_are_followed_within_and_between_documents() {
    let mut schema = object(json!({
        "pointer": {"$ref": "#/$defs/a~1b%20c"},
        "anchor": {"$ref": "#flag"},
        "named": {"$ref": "address.json"},
        "part": {"$ref": "address.json#/definitions/zip"},
        "relative": {"$ref": "../common/unit"},
    }));
    schema["$id"] = "https://example.com/orders/order".into();
    schema["$defs"] = json!({"a/b c": {"type": "number"}, "other": {"$anchor": "flag", "type": "boolean"}});
    let mut address = object(json!({"zip": {"$ref": "#/definitions/zip"}}));
    address["definitions"] = json!({"zip": {"type": "integer"}});
    let references =
        [("address.json", address), ("https://example.com/common/unit", json!({"enum": ["KG"]}))]
            .map(|(name, schema)| Reference { name: name.into(), text: schema.to_string() });
    let complete = latest(RegisteredSchema { references: references.into(), ..json_schema(1, &schema) });
    assert_eq!(
        types(&complete),
        ["pointer Float64", "anchor Boolean", r#"named Struct("zip": Int64)"#, "part Int64", "relative Utf8"]
    );
    let error = format(&schema).columns().unwrap_err();
    assert_eq!(error.message(), r#"invalid JSON Schema: $ref "address.json" leads nowhere"#);
}

#[test]
fn recursion_needs_the_json_policy() {
    let children = json!({"type": "array", "items": {"$ref": "#"}});
    let schema = object(json!({"id": {"type": "integer"}, "family": object(json!({"children": children}))}));
    let error = format(&schema).columns().unwrap_err();
    assert_eq!(error.message(), r#"field "family.children" makes the schema recursive"#);

    let format = with_json_structs(json_schema(1, &schema));
    assert_eq!(types(&format), ["id Int64", "family JSON"]);
    let family = json!({"children": [{"id": 2, "family": {}}]});
    assert_eq!(row(&format, json!({"family": family})).unwrap()["family"], family.to_string());
}

#[test]
fn expansion_is_bounded() {
    let definitions = |next: &dyn Fn(Value) -> Value, count: usize| {
        let each = (0..count)
            .map(|level| (level.to_string(), next(json!({"$ref": format!("#/$defs/{}", level + 1)}))));
        let definitions: Map<_, _> = each.chain([(count.to_string(), json!({"type": "integer"}))]).collect();
        format(&json!({"$ref": "#/$defs/0", "$defs": definitions})).columns()
    };
    assert_eq!(
        definitions(&|next| object(json!({"a": next, "b": next})), 25).unwrap_err().kind(),
        ErrorKind::LimitExceeded
    );
    assert_eq!(definitions(&|next| next, 5000).unwrap_err().kind(), ErrorKind::LimitExceeded);
    let deep = definitions(&|next| object(json!({"a": next})), 50).unwrap();
    assert_eq!(deep.field(0).data_type().to_string().matches("Struct").count(), 30);
}

fn random_schema(random: &mut Random, depth: usize) -> Value {
    let schema = match if depth == 0 { 7 } else { random.below(if depth < 4 { 8 } else { 5 }) } {
        kind @ 0..4 => json!({"type": (["string", "integer", "number", "boolean"][kind])}),
        4 => json!({}),
        5 => json!({"type": "array", "items": random_schema(random, depth + 1)}),
        6 => json!({"type": "object", "additionalProperties": {"allOf": [random_schema(random, depth + 1)]}}),
        _ => {
            object((0..=random.below(5)).map(|_| (random.text(), random_schema(random, depth + 1))).collect())
        }
    };
    if depth > 0 && random.one_in(4) { json!({"oneOf": [{"type": "null"}, schema]}) } else { schema }
}

/// A value, and what we should make of it.
fn random_value(random: &mut Random, schema: &Value) -> (Value, Value) {
    if let Some(branches) = schema["oneOf"].as_array().or(schema["allOf"].as_array()) {
        let branch = random.pick(branches);
        return random_value(random, &branch);
    }
    let same = |value: Value| (value.clone(), value);
    match (schema["type"].as_str(), schema["properties"].as_object()) {
        (Some("null"), _) => same(Value::Null),
        (Some("string"), _) => same(random.text().into()),
        (Some("integer"), _) => same(random.integer(64).into()),
        (Some("number"), _) => same(random.double().into()),
        (Some("boolean"), _) => same(random.one_in(2).into()),
        (Some("array"), _) => {
            let items = random.several(3, |random| random_value(random, &schema["items"]));
            let (written, read): (Vec<_>, Vec<_>) = items.into_iter().unzip();
            (written.into(), read.into())
        }
        (Some(_), properties) => {
            let mut members: Vec<_> = match properties {
                Some(properties) => properties.iter().map(|(key, schema)| (key.clone(), schema)).collect(),
                None => random.several(3, |random| (random.text(), &schema["additionalProperties"])),
            };
            random.shuffle(&mut members);
            members.truncate(random.below(6));
            let (mut written, mut read) = (json!({}), json!({}));
            for (key, schema) in members {
                (written[&key], read[&key]) = random_value(random, schema);
            }
            (written, read)
        }
        (None, _) => {
            let anything = json!([random.text(), {"n": random.double()}]);
            (anything.clone(), anything.to_string().into())
        }
    }
}

#[test]
fn random_schemas_read_what_serde_json_wrote_and_survive_damage() {
    let mut good = 0;
    for seed in 0..100 {
        let random = &mut Random::new(seed);
        let schema = random_schema(random, 0);
        let cases = (0..20).map(|_| random_value(random, &schema));
        let cases: Vec<(Vec<u8>, _)> =
            cases.map(|(written, read)| (written.to_string().into(), read)).collect();
        check_rows(random, &format(&schema), None, &cases);
        let messages: Vec<_> = cases.into_iter().map(|(message, _)| message).collect();
        good += check_mutations(random, &format(&schema), &messages);
    }
    assert!((400..1500).contains(&good), "{good} of 2000 is too one-sided");
}
