use futures_util::FutureExt;

use super::{shares::MAX_QUEUED_WRITES, write::LARGE_WRITE_BYTES, *};
use crate::{
    fleet::{Action, Note},
    model::{Kind, ObjectKey},
};

/// Enough objects to make a write large.
const MANY: usize = LARGE_WRITE_BYTES / 256;

/// Queues a write that is known by its name, whose first letter is its namespace. False if the queue is full.
fn push(queue: &Queue, name: &str, objects: usize) -> bool {
    let deletions = vec![(ObjectKey::new(Kind::Pod, &name[..1], "job"), None); objects];
    let command = Command { action: Action::Delete(deletions), note: Note { reason: name.into(), ..Note::default() } };
    match queue.write(command).now_or_never() {
        None => true,
        Some(Err(Error::QueueFull)) => false,
        Some(other) => panic!("{other:?}"),
    }
}

fn queue_of(writes: &[(&str, usize)]) -> Queue {
    let queue = Queue::default();
    writes.iter().for_each(|(name, objects)| assert!(push(&queue, name, *objects)));
    queue
}

fn take(queue: &Queue, most: usize) -> Work {
    queue.take(queue.mark(), most)
}

fn names(work: &Work) -> Vec<&str> {
    work.writes.iter().map(|write| write.command.note.reason.as_str()).collect()
}

#[test]
fn namespaces_take_turns_and_each_keeps_its_order() {
    let queue = queue_of(&[("a1", 1), ("a2", 1), ("a3", 1), ("b1", 1), ("b2", 1), ("c1", 1)]);
    assert_eq!(names(&take(&queue, 10)), ["a1", "b1", "c1", "a2", "b2", "a3"]);
}

#[test]
fn a_heavier_write_uses_up_more_turns() {
    let queue = queue_of(&[("a1", 200), ("a2", 200), ("b1", 1), ("b2", 1), ("b3", 1)]);
    assert_eq!(names(&take(&queue, 10)), ["b1", "a1", "b2", "b3", "a2"]);
}

#[test]
fn a_write_that_arrives_during_a_batch_goes_before_what_that_batch_had_no_time_for() {
    let queue = queue_of(&[("a1", 2), ("a2", 2), ("a3", 2), ("a4", 2)]);
    let mut work = take(&queue, 10);
    assert!(push(&queue, "b1", 1) && push(&queue, "a5", 1));
    queue.put_back(Work { writes: work.writes.split_off(1), ..Work::default() });
    assert_eq!(names(&take(&queue, 10)), ["b1", "a2", "a3", "a4", "a5"]);
}

#[test]
fn a_stream_of_lighter_writes_does_not_starve_a_heavier_one() {
    let queue = queue_of(&[("a1", 2)]);
    let mut begun = Vec::new();
    for _ in 0..2 {
        assert!(push(&queue, "b", 1));
        let mut work = take(&queue, 10);
        queue.put_back(Work { writes: work.writes.split_off(1), ..Work::default() });
        begun.push(names(&work).concat());
    }
    assert_eq!(begun, ["b", "a1"]);
}

#[test]
fn nothing_small_waits_for_more_than_one_large_write() {
    let queue = queue_of(&[("a1", MANY), ("a2", MANY), ("a3", MANY), ("b1", 1), ("b2", 1)]);
    assert!(queue.heartbeat(Vec::new()).now_or_never().is_none());
    assert!(queue.request(Maintenance::Tick).now_or_never().is_none());

    // The optimistic writer hands a large write on to the other, which must not cost that write its turn.
    queue.put_back(take(&queue, 10));
    let large = take(&queue, 10);
    assert_eq!((names(&large), large.heartbeats.len(), large.maintenance.len()), (vec!["a1"], 0, 0));
    let small = take(&queue, 10);
    assert_eq!((names(&small), small.heartbeats.len(), small.maintenance.len()), (vec!["b1", "b2"], 1, 1));
    assert_eq!(names(&take(&queue, 10)), ["a2"]);
    assert_eq!(names(&take(&queue, 10)), ["a3"]);
    assert_eq!(queue.writes(), 0);
}

#[test]
fn a_namespace_that_fills_its_share_leaves_room_for_others_and_for_heartbeats() {
    let queue = Queue::default();
    let fill = |name| (0..MAX_QUEUED_WRITES).take_while(|_| push(&queue, name, 1)).count();
    assert_eq!(fill("a"), MAX_QUEUED_WRITES / 2);
    assert_eq!(fill("b"), MAX_QUEUED_WRITES / 4);
    assert!(push(&queue, "c", 1));
    assert!(queue.heartbeat(Vec::new()).now_or_never().is_none());

    assert_eq!(queue.take_all().heartbeats.len(), 1);
    assert_eq!(fill("a"), MAX_QUEUED_WRITES / 2);
}

#[test]
fn the_bytes_of_the_queue_are_shared_in_the_same_way() {
    const FORTY_MIB: usize = (40 << 20) / 256;
    let queue = queue_of(&[("a1", FORTY_MIB), ("a2", FORTY_MIB), ("a3", FORTY_MIB)]);
    assert!(!push(&queue, "a4", FORTY_MIB));
    assert!(push(&queue, "b1", FORTY_MIB));
}
