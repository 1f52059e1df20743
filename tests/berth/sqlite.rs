//! What is particular to a SQLite store.

use std::{fs::File, time::SystemTime};

use tempfile::TempDir;

use crate::support::{Berth, Store, objects::*};

/// A container's root is often read-only, with only the data folder mounted.
#[tokio::test]
async fn a_large_write_makes_no_file_outside_the_data_folder() {
    let temporary = TempDir::new().unwrap();
    // SQLite deletes such a file at once, but the folder's time gives it away.
    let folder = File::open(&temporary).unwrap();
    folder.set_modified(SystemTime::UNIX_EPOCH).unwrap();

    let berth = Berth::with(&Store::sqlite(), &[], &[("SQLITE_TMPDIR", temporary.path().to_str().unwrap())]).await;
    for round in ["first", "second"] {
        let annotated = |index| cluster(&format!("c{index}")).set("metadata.annotations.note", "x".repeat(2000));
        berth.apply((0..100).map(|index| annotated(index).label("round", round)).collect::<Vec<_>>()).await;
    }
    assert_eq!(folder.metadata().unwrap().modified().unwrap(), SystemTime::UNIX_EPOCH);
}
