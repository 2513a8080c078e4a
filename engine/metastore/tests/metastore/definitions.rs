use std::{fs, thread};

use skein_metastore::{CatalogId, RegisteredTableDefinition, Schema, StorageDefinition};

use crate::{CREDENTIAL, catalog, exposed, fresh, options, refusal, reopen, storage};

fn registration(catalog: CatalogId, namespace: &[&str], name: &str) -> RegisteredTableDefinition {
    RegisteredTableDefinition {
        catalog,
        namespace: namespace.iter().map(ToString::to_string).collect(),
        name: name.into(),
        options: options(),
        declared_columns: Some(vec![0, 255]),
        shape: vec![1],
    }
}

#[test]
fn definitions_survive_reopening() {
    let (directory, store) = fresh();
    store.create_schema("ops", "admin").unwrap();
    let storage_id = store.create_storage(&storage("ops", "s3")).unwrap();
    let catalog_id = store.create_catalog(&catalog("ops", "bus", Some(storage_id))).unwrap();
    let table_id = store.register_table(&registration(catalog_id, &["a"], "t")).unwrap();
    store.set_shape(table_id, &[2]).unwrap();
    drop(store);

    let store = reopen(&directory);
    assert_eq!(store.schema_names().unwrap(), ["ops", "public", "staging"]);
    assert_eq!(store.schema("public").unwrap(), Some(Schema { name: "public".into(), owner: None }));
    assert_eq!(store.schema("ops").unwrap().unwrap().owner.as_deref(), Some("admin"));

    let found = store.storage_by_id(storage_id).unwrap().unwrap();
    assert_eq!(format!("{:?}", found.definition), format!("{:?}", storage("ops", "s3")));
    assert_eq!(exposed(&found.definition.options), exposed(&options()));
    assert_eq!(store.storage("ops", "s3").unwrap().unwrap().id, storage_id);
    assert_eq!(store.storages().unwrap().len(), 1);

    let found = store.catalog("bus").unwrap().unwrap();
    assert_eq!((found.id, found.revision), (catalog_id, 1));
    assert_eq!(format!("{:?}", found.definition), format!("{:?}", catalog("ops", "bus", Some(storage_id))));
    assert_eq!(store.catalogs().unwrap().len(), 1);

    let found = store.registered_table(catalog_id, &["a".into()], "t").unwrap().unwrap().definition;
    assert_eq!((found.shape, found.declared_columns), (vec![2], Some(vec![0, 255])));
    assert_eq!(exposed(&found.options), exposed(&options()));
}

#[test]
fn a_credential_is_in_no_file_and_is_not_printed() {
    let (directory, store) = fresh();
    store.create_storage(&storage("public", "s3")).unwrap();
    let bus = store.create_catalog(&catalog("public", "bus", None)).unwrap();
    store.register_table(&registration(bus, &[], "t")).unwrap();
    assert!(!format!("{:?}", store.catalog("bus")).contains(CREDENTIAL));

    let check_files = || {
        let files = fs::read_dir(directory.path()).unwrap();
        let bytes: Vec<u8> = files.flat_map(|file| fs::read(file.unwrap().path()).unwrap()).collect();
        let text = String::from_utf8_lossy(&bytes);
        assert!(text.contains("plain-region") && !text.contains(CREDENTIAL));
    };
    check_files();
    drop(store);
    check_files();
}

#[test]
fn a_credential_cannot_be_moved_to_another_option() {
    let (directory, store) = fresh();
    store.create_storage(&storage("public", "s3")).unwrap();
    let db = rusqlite::Connection::open(directory.path().join("metastore.db")).unwrap();
    db.execute("UPDATE storages SET options = replace(options, 'password', 'user')", []).unwrap();
    assert_eq!(
        store.storage("public", "s3").unwrap_err().message(),
        "the value of option \"user\" in the metastore is damaged"
    );
}

#[test]
fn names_are_exact_and_unique() {
    let (_directory, store) = fresh();
    store.create_schema("ops", "admin").unwrap();
    assert_eq!(refusal(store.create_schema("ops", "admin")), "AlreadyExists: schema \"ops\" already exists");

    for (schema, name) in [("public", "s"), ("public", "S"), ("ops", "s")] {
        store.create_storage(&storage(schema, name)).unwrap();
    }
    assert_eq!(
        refusal(store.create_storage(&storage("ops", "s"))),
        "AlreadyExists: storage \"s\" already exists"
    );
    assert!(store.storage("ops", "S").unwrap().is_none());

    let bus = store.create_catalog(&catalog("public", "bus", None)).unwrap();
    assert_eq!(
        refusal(store.create_catalog(&catalog("ops", "bus", None))),
        "AlreadyExists: catalog \"bus\" already exists\nDETAIL: A catalog's name is unique across all schemas."
    );

    store.register_table(&registration(bus, &["a.b"], "t")).unwrap();
    store.register_table(&registration(bus, &["a", "b"], "t")).unwrap();
    assert_eq!(
        refusal(store.register_table(&registration(bus, &["a", "b"], "t"))),
        "AlreadyExists: table \"a.b.t\" already exists in catalog \"bus\""
    );
    assert_eq!(
        store.registered_table_names(bus).unwrap(),
        [(vec!["a".into(), "b".into()], "t".into()), (vec!["a.b".into()], "t".into())]
    );
}

#[test]
fn what_a_definition_refers_to_must_exist() {
    let (_directory, store) = fresh();
    assert_eq!(refusal(store.create_storage(&storage("no", "s"))), "NotFound: schema \"no\" does not exist");
    let unowned = StorageDefinition { owner: "no".into(), ..storage("public", "s") };
    assert_eq!(refusal(store.create_storage(&unowned)), "NotFound: user \"no\" does not exist");
}

#[test]
fn dependants_block_a_drop_and_are_named() {
    let (_directory, store) = fresh();
    store.create_schema("ops", "admin").unwrap();
    let s3 = store.create_storage(&storage("ops", "s3")).unwrap();
    let bus = store.create_catalog(&catalog("ops", "bus", Some(s3))).unwrap();
    let orders = store.register_table(&registration(bus, &[], "orders")).unwrap();

    let blocked = |subject, dependants| {
        format!(
            "Conflict: cannot drop {subject} because other objects depend on it\nDETAIL: It is needed by {dependants}.\nHINT: Drop those first."
        )
    };
    assert_eq!(
        refusal(store.drop_schema("ops", false)),
        blocked(r#"schema "ops""#, r#"catalog "bus", storage "s3""#)
    );
    assert_eq!(refusal(store.drop_storage(s3)), blocked(r#"storage "s3""#, r#"catalog "bus""#));
    assert_eq!(refusal(store.drop_catalog(bus)), blocked(r#"catalog "bus""#, r#"table "orders""#));

    store.drop_registered_table(orders).unwrap();
    store.drop_catalog(bus).unwrap();
    store.drop_storage(s3).unwrap();
    store.drop_schema("ops", false).unwrap();
    assert_eq!(refusal(store.drop_schema("ops", false)), "NotFound: schema \"ops\" does not exist");
    assert_eq!(refusal(store.drop_schema("public", false)), "Invalid: schema \"public\" cannot be dropped");
}

#[test]
fn an_id_never_reaches_the_object_that_took_its_name() {
    let (_directory, store) = fresh();
    let create = || {
        let s3 = store.create_storage(&storage("public", "s3")).unwrap();
        let bus = store.create_catalog(&catalog("public", "bus", None)).unwrap();
        (s3, bus, store.register_table(&registration(bus, &[], "t")).unwrap())
    };
    let (s3, bus, table) = create();
    store.compare_and_set_state(bus, "k", None, Some("v")).unwrap();
    store.drop_registered_table(table).unwrap();
    store.drop_catalog(bus).unwrap();
    store.drop_storage(s3).unwrap();
    let (_, new_bus, _) = create();

    let gone = |kind| format!("NotFound: the {kind} was dropped by another statement");
    assert_eq!(refusal(store.create_catalog(&catalog("public", "lake", Some(s3)))), gone("storage"));
    assert_eq!(refusal(store.drop_catalog(bus)), gone("catalog"));
    assert_eq!(refusal(store.state(bus, "k")), gone("catalog"));
    assert_eq!(refusal(store.set_shape(table, &[])), gone("table"));
    assert_eq!(store.state(new_bus, "k").unwrap(), None);
}

#[test]
fn state_is_listed_by_literal_prefix_within_one_catalog() {
    let (_directory, store) = fresh();
    let [ours, theirs] = ["a", "b"].map(|name| store.create_catalog(&catalog("public", name, None)).unwrap());
    for (catalog, key) in [(ours, "t_\u{10ffff}"), (ours, "t_"), (ours, "T_"), (ours, "tx"), (theirs, "t_a")]
    {
        assert!(store.compare_and_set_state(catalog, key, None, Some("v")).unwrap());
    }
    let keys =
        |prefix| store.list_state(ours, prefix).unwrap().into_iter().map(|(key, _)| key).collect::<Vec<_>>();
    assert_eq!(keys("t_"), ["t_", "t_\u{10ffff}"]);
    assert_eq!(keys(""), ["T_", "t_", "t_\u{10ffff}", "tx"]);
}

#[test]
fn compare_and_set_loses_no_update() {
    let (_directory, store) = fresh();
    let lake = store.create_catalog(&catalog("public", "lake", None)).unwrap();
    let append = || loop {
        let old = store.state(lake, "k").unwrap();
        let new = old.clone().unwrap_or_default() + "x";
        if store.compare_and_set_state(lake, "k", old.as_deref(), Some(&new)).unwrap() {
            break;
        }
    };
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..10).for_each(|_| append()));
        }
    });
    assert!(!store.compare_and_set_state(lake, "k", None, None).unwrap());
    assert!(store.compare_and_set_state(lake, "k", Some(&"x".repeat(40)), None).unwrap());
    assert_eq!(store.state(lake, "k").unwrap(), None);
}
