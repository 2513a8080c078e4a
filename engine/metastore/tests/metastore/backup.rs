use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use rusqlite::Connection;
use skein_metastore::{Backup, DataFile, Metastore, NativeTableDefinition, NativeTableId};
use tempfile::TempDir;

use crate::{fresh, refusal, reopen};

/// A file that holds its own number.
fn write_file(directory: &Path, number: usize) -> DataFile {
    let (path, text) = (format!("tables/{number}"), number.to_string());
    fs::create_dir_all(directory.join("tables")).unwrap();
    fs::write(directory.join(&path), &text).unwrap();
    DataFile { path, size: text.len() as u64, rows: 1, deleted: Vec::new() }
}

fn create_table(store: &Metastore, name: &str, files: &[DataFile]) -> NativeTableId {
    let (schema, name, owner) = ("public".into(), name.into(), "admin".into());
    let definition = NativeTableDefinition { schema, name, owner, columns: vec![7], view: None };
    store.create_native_table(&definition, files).unwrap()
}

fn definitions(directory: &TempDir) -> Vec<(String, Option<String>)> {
    let db = Connection::open(directory.path().join("metastore.db")).unwrap();
    let mut select = db.prepare("SELECT name, sql FROM sqlite_schema ORDER BY name").unwrap();
    select.query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect()
}

#[test]
fn a_backup_has_every_index_and_trigger_and_reuses_no_id() {
    let ((directory, store), target) = (fresh(), TempDir::new().unwrap());
    let dropped = create_table(&store, "dropped", &[]);
    store.drop_native_table(dropped).unwrap();

    Backup::take(directory.path(), target.path(), true).unwrap();
    assert_eq!(definitions(&target), definitions(&directory));
    assert_ne!(create_table(&reopen(&target), "new", &[]), dropped);
}

#[test]
fn a_backup_holds_just_the_files_that_it_lists_while_they_come_and_go() {
    // More than are opened at once.
    const FILES: usize = 250;
    let ((directory, store), target) = (fresh(), TempDir::new().unwrap());
    let files: Vec<_> = (0..FILES).map(|number| write_file(directory.path(), number)).collect();
    let (id, is_done) = (create_table(&store, "t", &files), AtomicBool::new(false));

    let backup = thread::scope(|scope| {
        scope.spawn(|| {
            for number in (FILES..2 * FILES).take_while(|_| !is_done.load(Ordering::SeqCst)) {
                let new = write_file(directory.path(), number);
                let replace_oldest = |contents: &mut skein_metastore::Contents| {
                    contents.files.remove(0);
                    contents.files.push(new);
                    Ok(())
                };
                store.change_contents(id, replace_oldest).unwrap();
                fs::remove_file(directory.path().join(format!("tables/{}", number - FILES))).unwrap();
            }
        });
        let backup = Backup::take(directory.path(), target.path(), true);
        is_done.store(true, Ordering::SeqCst);
        backup.unwrap()
    });

    let listed = reopen(&target).contents(id).unwrap().files;
    assert_eq!((listed.len(), backup.table_files), (FILES, FILES));
    assert_eq!(fs::read_dir(target.path().join("tables")).unwrap().count(), FILES);
    for file in listed {
        let text = fs::read_to_string(target.path().join(&file.path)).unwrap();
        assert_eq!(file.path, format!("tables/{text}"));
    }
}

#[test]
fn a_lost_or_cut_file_fails_the_backup_and_leaves_nothing() {
    let ((directory, store), target) = (fresh(), TempDir::new().unwrap());
    create_table(&store, "t", &[10, 11].map(|number| write_file(directory.path(), number)));
    let fault = || {
        let fault = refusal(Backup::take(directory.path(), target.path(), true));
        assert_eq!(fs::read_dir(target.path()).unwrap().count(), 0);
        fault
    };

    fs::write(directory.path().join("tables/10"), "1").unwrap();
    assert!(fault().contains(r#"10" of table "public.t" has 1 bytes, and should have 2"#), "{}", fault());
    fs::remove_file(directory.path().join("tables/10")).unwrap();
    assert!(fault().contains(r#"10" of table "public.t" is missing"#), "{}", fault());
}
