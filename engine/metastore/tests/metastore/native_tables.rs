use std::collections::HashSet;
use std::thread;

use skein_metastore::{Contents, DataFile, Metastore, NativeTable, NativeTableDefinition, NativeTableId};

use crate::{fresh, refusal, reopen};

fn table(name: &str) -> NativeTableDefinition {
    NativeTableDefinition {
        schema: "public".into(),
        name: name.into(),
        owner: "admin".into(),
        columns: vec![7],
        view: None,
    }
}

fn files(paths: &[&str]) -> Vec<DataFile> {
    paths
        .iter()
        .map(|path| DataFile { path: path.to_string(), size: 1 << 40, rows: 3, deleted: vec![9] })
        .collect()
}

fn publish(store: &Metastore, id: NativeTableId, paths: &[&str]) -> skein_error::Result<()> {
    store.change_contents(id, |contents| {
        contents.files.extend(files(paths));
        Ok(())
    })
}

#[test]
fn files_keep_their_order_across_reopening() {
    let (directory, store) = fresh();
    let id = store.create_native_table(&table("t"), &files(&["z"])).unwrap();
    publish(&store, id, &["b", "a"]).unwrap();
    let merge = |contents: &mut Contents| {
        contents.files.splice(0..2, files(&["zb"]));
        Ok(())
    };
    store.change_contents(id, merge).unwrap();
    drop(store);

    let store = reopen(&directory);
    let expected = NativeTable { id, definition: table("t"), is_external: false };
    assert_eq!(store.native_table("public", "t").unwrap().as_ref(), Some(&expected));
    assert_eq!(store.contents(id).unwrap(), Contents { columns: vec![7], files: files(&["zb", "a"]) });
    assert_eq!(store.native_table_names("public").unwrap(), ["t"]);
}

#[test]
fn a_failed_write_leaves_nothing() {
    let (_directory, store) = fresh();
    let id = store.create_native_table(&table("t"), &files(&["a"])).unwrap();
    assert_eq!(
        refusal(store.create_native_table(&table("t"), &files(&["b"]))),
        "AlreadyExists: table \"t\" already exists"
    );
    assert!(publish(&store, id, &["c", "a"]).is_err());
    assert!(store.create_native_table(&table("u"), &files(&["d", "a"])).is_err());
    assert_eq!(store.native_table_names("public").unwrap(), ["t"]);
    assert_eq!(store.live_paths().unwrap(), HashSet::from(["a".into()]));
}

#[test]
fn a_dropped_table_gives_up_its_files_and_takes_no_more() {
    let (_directory, store) = fresh();
    store.create_native_table(&table("kept"), &files(&["k"])).unwrap();
    let id = store.create_native_table(&table("t"), &files(&["a", "b"])).unwrap();
    assert_eq!(store.drop_native_table(id).unwrap(), ["a", "b"]);
    store.create_native_table(&table("t"), &[]).unwrap();

    assert_eq!(refusal(publish(&store, id, &["c"])), "NotFound: the table was dropped by another statement");
    assert_eq!(store.live_paths().unwrap(), HashSet::from(["k".into()]));
}

#[test]
fn a_reader_never_sees_half_a_write() {
    let (_directory, store) = fresh();
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for _ in 0..30 {
                let id = store.create_native_table(&table("t"), &files(&["a", "b"])).unwrap();
                publish(&store, id, &["c", "d"]).unwrap();
                store.drop_native_table(id).unwrap();
            }
        });
        while !writer.is_finished() {
            if let Some(table) = store.native_table("public", "t").unwrap()
                && let Ok(Contents { files, .. }) = store.contents(table.id)
            {
                assert!(matches!(files.len(), 2 | 4), "{files:?}");
            }
        }
    });
}
