//! What is particular to a SQLite store.

use crate::support::{Berth, Store, objects::*, skip};

/// A container's root is often read-only, with only the data folder mounted.
#[tokio::test]
async fn a_large_write_makes_no_file_outside_the_data_folder() {
    if !cfg!(target_os = "linux") {
        return skip("it needs /proc");
    }
    // SQLite would pass over a folder that looks read-only. This one looks writable to any user, and takes no file.
    let berth = Berth::with(&Store::sqlite(), &[], &[("SQLITE_TMPDIR", "/proc/self/fd")]).await;
    let annotated = |index| cluster(&format!("c{index}")).set("metadata.annotations.note", "x".repeat(600));
    let clusters = |round| (0..100).map(|index| annotated(index).label("round", round)).collect::<Vec<_>>();
    assert_eq!(berth.apply(clusters("a")).await.created, 100);
    // Changing them all takes a statement journal of over 64 KiB, which is where SQLite turns to a file.
    berth.try_apply(clusters("b")).await.unwrap();
}
