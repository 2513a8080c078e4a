//! What the SQL files cannot see of grants and secrets: what is left on disk.

use skein_metastore::{MasterKey, Metastore, StoredOption, User};
use tempfile::TempDir;

#[test]
fn old_versions_of_a_secret_stay_until_it_is_dropped() {
    let folder = TempDir::new().unwrap();
    let store = Metastore::open(folder.path(), &MasterKey::default()).unwrap();
    store.create_user(&User { name: "keeper".to_owned(), superuser: false, verifier: None }).unwrap();
    let put = |value: &str| {
        let values = [StoredOption { key: "pem".to_owned(), value: value.into(), sensitive: true }];
        store.put_secret("s", "keeper", "CA", &values, true, 0).unwrap()
    };
    let stored_versions = || -> Vec<i64> {
        let db = rusqlite::Connection::open(folder.path().join("metastore.db")).unwrap();
        let mut query = db.prepare("SELECT version FROM secret_versions ORDER BY 1").unwrap();
        query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };

    assert_eq!([put("first"), put("second")], [1, 2]);
    assert_eq!(stored_versions(), [1, 2]);

    store.drop_secret("s", 0).unwrap();
    assert!(store.secret("s").unwrap().unwrap().values.is_empty());
    assert_eq!(put("third"), 3);
    assert_eq!(stored_versions(), [3]);
}
