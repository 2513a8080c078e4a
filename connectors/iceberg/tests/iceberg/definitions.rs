use std::collections::BTreeMap;

use arrow::datatypes::{DataType, Field, IntervalUnit, TimeUnit};
use skein_api::{TablePath, Transform, UTC};

use crate::fixture::{Lake, customers, failure, names, new_table, request, table_path};

#[tokio::test]
async fn namespaces_nest_and_are_dropped_only_when_empty() {
    let lake = Lake::with_customers(&[]).await;
    let catalog = &lake.catalog;
    catalog.create_namespace(&names("sales.emea"), BTreeMap::new()).await.unwrap();
    assert_eq!(catalog.list_namespaces().await.unwrap(), ["crm", "sales", "sales.emea"].map(names));
    assert_eq!(
        failure(catalog.create_namespace(&names("crm"), BTreeMap::new()).await),
        r#"AlreadyExists: namespace "crm" already exists"#
    );
    for name in ["crm", "sales"] {
        assert_eq!(
            failure(catalog.drop_namespace(&names(name)).await),
            format!("Conflict: namespace {name:?} is not empty")
        );
    }

    catalog.drop_table(&table_path(), false).await.unwrap();
    assert_eq!(failure(lake.open_at(None).await), r#"NotFound: table "crm.customers" does not exist"#);
    catalog.drop_namespace(&names("crm")).await.unwrap();
    assert_eq!(failure(lake.create(customers(), &[]).await), r#"NotFound: namespace "crm" does not exist"#);
}

#[tokio::test]
async fn a_table_made_again_under_its_name_starts_empty() {
    let lake = Lake::with_customers(&[]).await;
    lake.insert(&["1|Ann|"]).await.unwrap();
    assert_eq!(
        failure(lake.create(customers(), &[]).await),
        r#"AlreadyExists: table "crm.customers" already exists"#
    );
    lake.catalog.drop_table(&table_path(), false).await.unwrap();
    lake.create(customers(), &[]).await.unwrap();
    assert_eq!(lake.select(None).await.unwrap().files, "0/0");
}

#[tokio::test]
async fn odd_names_are_kept_but_never_reach_a_path() {
    let lake = Lake::new().await;
    let namespace = vec!["..".to_owned(), "a.b/c".to_owned()];
    let path = TablePath { namespace: namespace.clone(), name: "../é %2F".repeat(40) };
    lake.catalog.create_namespace(&namespace, BTreeMap::new()).await.unwrap();
    lake.catalog.create_table(new_table(path.clone(), customers(), &[])).await.unwrap();

    let reopened = lake.reopen(&[("uri", "local:")]).unwrap();
    assert!(reopened.list_namespaces().await.unwrap().contains(&namespace));
    assert_eq!(reopened.list_tables(&namespace).await.unwrap(), [path.name.as_str()]);
    reopened.open_table(request(path)).await.unwrap();
    assert!(lake.files_ending(".json")[0].starts_with(lake.folder.path().join("__/a_b_c")));
}

#[tokio::test]
async fn columns_come_back_in_the_types_that_iceberg_has() {
    let lake = Lake::new().await;
    let nullable = |name, data_type| Field::new(name, data_type, true);
    let columns = |small, text, zoned, required: bool| {
        vec![
            Field::new("small", small, false),
            nullable("text", text),
            nullable("at", zoned),
            nullable("point", DataType::Struct(vec![Field::new("label", DataType::Utf8, !required)].into())),
            nullable("tags", DataType::new_list(DataType::Utf8, !required)),
        ]
    };
    let tokyo = DataType::Timestamp(TimeUnit::Second, Some("Asia/Tokyo".into()));
    lake.create(columns(DataType::Int16, DataType::LargeUtf8, tokyo, true), &[]).await.unwrap();
    let utc = DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into()));
    assert_eq!(
        lake.table().await.schema().fields(),
        &columns(DataType::Int32, DataType::Utf8View, utc, false).into()
    );
}

#[tokio::test]
async fn a_bad_definition_names_its_column() {
    let lake = Lake::new().await;
    let waits =
        Field::new("waits", DataType::new_list(DataType::Interval(IntervalUnit::MonthDayNano), true), true);
    assert_eq!(
        failure(lake.create(vec![Field::new_struct("trip", vec![waits], true)], &[]).await),
        r#"Unsupported: column "trip.waits.element" has type INTERVAL, which an Iceberg table cannot hold"#
    );
    let json = Field::new("doc", DataType::Utf8, true)
        .with_metadata([("ARROW:extension:name".into(), "arrow.json".into())].into());
    assert!(failure(lake.create(vec![json], &[]).await).contains(r#""doc" has type JSON"#));
    for (term, expected) in [
        (("joind", Transform::Day), r#"partition column "joind" does not exist"#),
        (("joined", Transform::Hour), r#"column "joined" cannot be partitioned by hour"#),
        (("id", Transform::Bucket(0)), r#"invalid size 0 in the partitioning of column "id""#),
    ] {
        assert_eq!(failure(lake.create(customers(), &[term]).await), format!("Invalid: {expected}"));
    }
    assert!(lake.files_ending("").is_empty());
}

#[tokio::test]
async fn options_decide_what_may_change() {
    let lake = Lake::with_customers(&[]).await;
    let plain = lake.reopen(&[("uri", "local:")]).unwrap();
    plain.create_namespace(&names("hr"), BTreeMap::new()).await.unwrap();
    let table = plain.open_table(request(table_path())).await.unwrap();
    assert_eq!(failure(table.writer()), r#"PermissionDenied: catalog "lake" is not writable"#);

    let frozen = lake.reopen(&[("uri", "local:"), ("read_only", "true")]).unwrap();
    for refused in [
        frozen.create_namespace(&names("new"), BTreeMap::new()).await,
        frozen.drop_namespace(&names("hr")).await,
        frozen.create_table(new_table(table_path(), customers(), &[])).await,
        frozen.drop_table(&table_path(), false).await,
    ] {
        assert_eq!(failure(refused), r#"PermissionDenied: catalog "lake" is read-only"#);
    }
    let both = [("uri", "local:"), ("read_only", "true"), ("writable", "true")];
    assert!(failure(lake.reopen(&both)).contains("cannot both be true"));
}
