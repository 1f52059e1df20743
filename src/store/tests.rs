//! The store's contract, held on both databases.

use std::{collections::BTreeSet, ops::Bound, time::Duration};

use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::{
    testing::{apply, cluster, delete, manifest, on_both_stores, placement},
    *,
};
use crate::{
    fleet::{Batch, Command, Fleet},
    model::{Name, ObjectKey, Revision, StoreFormat, TargetKind, WorkloadKey},
    proto::object_ref::Kind,
};

const FOREVER: Duration = Duration::MAX;

/// A store, and the fleet that it should hold.
struct Writer {
    store: Store,
    fleet: Fleet,
    hurried: bool,
    heard: BTreeSet<(TargetKind, Name)>,
}

impl Writer {
    async fn open(location: &Location) -> Writer {
        let store = Store::open(location).await.unwrap();
        let (_, fleet) = store.load().await.unwrap();
        Writer { store, fleet, hurried: false, heard: BTreeSet::new() }
    }

    /// Commands that are refused are left out.
    async fn commit(&mut self, commands: impl IntoIterator<Item = Command>) -> Head {
        let commands: Vec<_> = commands.into_iter().collect();
        let mut transaction = self.store.lock().await.unwrap();
        let (head, before, hurried) = (transaction.head(), self.fleet.clone(), self.hurried);
        let heard = std::mem::take(&mut self.heard);
        let deciding = tokio::task::spawn_blocking(move || {
            let out_of_time = || hurried;
            let mut batch = Batch::new(before.clone(), head.now, &out_of_time);
            commands.iter().for_each(|command| drop(batch.run(command)));
            batch.drain_backlog();
            let (after, events) = batch.finish();
            (PendingCommit::new(head, head.uptime, (&before, &after), &events, &heard), after)
        });
        let pending;
        (pending, self.fleet) = transaction.keep_alive(deciding).await.unwrap();
        transaction.commit(&pending).await.unwrap();
        assert_eq!(pending.head.position.revision, self.fleet.revision());
        pending.head
    }

    /// Does the same by compare-and-swap.
    async fn swap(&mut self, command: Command) -> Head {
        // On a busy machine a commit can come too late.
        for _ in 0..10 {
            let base = self.store.head().await.unwrap();
            let (pending, after) = self.decide(base, &command);
            if self.store.compare_and_swap(&base, &pending).await.unwrap() {
                self.fleet = after;
                return pending.head;
            }
        }
        panic!("no commit was stored");
    }

    fn decide(&self, base: Head, command: &Command) -> (PendingCommit, Fleet) {
        let mut batch = Batch::unhurried(self.fleet.clone(), base.now);
        batch.run(command).unwrap();
        let (after, events) = batch.finish();
        (PendingCommit::new(base, base.uptime, (&self.fleet, &after), &events, &BTreeSet::new()), after)
    }

    async fn run(&self, script: &'static str) {
        let mut lease = self.store.pool.lease().await.unwrap();
        lease.run(script).await.unwrap();
        lease.release();
    }

    async fn count(&self, sql: &'static str) -> i64 {
        self.store.pool.lease().await.unwrap().fetch_one::<(i64,)>(sql, &[]).await.unwrap().0
    }

    async fn read(&self, mut range: LogRange, direction: Direction) -> Result<Vec<LoggedChange>, Error> {
        let mut changes = Vec::new();
        while !range.is_empty() {
            changes.extend(self.store.changes(&mut range, direction).await?);
        }
        Ok(changes)
    }
}

fn everything(after: Position, through: Position) -> LogRange {
    LogRange { after: after.revision, through: through.revision, within: through, workload: None }
}

const KINDS: [Kind; 5] = [Kind::ManagedCluster, Kind::Node, Kind::Placement, Kind::Pod, Kind::Namespace];
const NAMES: [&str; 4] = ["a", "b", "c", "d"];

fn random_command(random: &mut StdRng) -> Command {
    let (kind, name) = (KINDS[random.random_range(0..KINDS.len())], NAMES[random.random_range(0..NAMES.len())]);
    if random.random_ratio(1, 3) {
        return delete(kind, name);
    }
    let taints = |effect| (0..3).map(|key| format!("{{key: k{key}, effect: {effect}}}")).collect::<Vec<_>>();
    let some = random.random_range(0..3);
    let tolerations = "tolerations: [{key: k0, operator: Exists, effect: EFFECT, tolerationSeconds: 600}]";
    let rest = match kind {
        Kind::ManagedCluster => format!("spec: {{taints: [{}]}}", taints("NoSelect")[..some].join(", ")),
        Kind::Node => format!("spec: {{taints: [{}]}}", taints("NoExecute")[..some].join(", ")),
        Kind::Placement => {
            format!("spec: {{numberOfClusters: {}, {}}}", some + 1, tolerations.replace("EFFECT", "NoSelect"))
        }
        Kind::Pod => format!("spec: {{{}}}", tolerations.replace("EFFECT", "NoExecute")),
        _ => String::new(),
    };
    apply([manifest(kind, name, &rest)])
}

fn keys() -> impl Iterator<Item = ObjectKey> {
    let namespace = |kind: Kind| Name::from(if kind.is_namespaced() { "default" } else { "" });
    KINDS
        .into_iter()
        .flat_map(move |kind| NAMES.map(|name| ObjectKey { kind, namespace: namespace(kind), name: name.into() }))
}

/// All that a fleet made by [`random_command`] holds.
fn contents(fleet: &Fleet) -> impl PartialEq + std::fmt::Debug {
    let objects: Vec<_> = keys()
        .filter_map(|key| fleet.object(&key))
        .map(|it| (it.object.to_message(), it.revision, it.created))
        .collect();
    let decisions: Vec<_> = fleet.decisions(Bound::Unbounded).collect();
    let tasks = NAMES.map(|name| fleet.task(&WorkloadKey::new("default", name)));
    (fleet.revision(), objects, decisions, tasks, fleet.control(), fleet.next_deadline())
}

on_both_stores! {
    async fn a_commit_decided_without_the_lock_is_stored_only_on_the_head_that_it_was_made_for(location: Location) {
        let mut writer = Writer::open(&location).await;
        writer.commit([apply([cluster("a"), placement("web")])]).await;
        let pending = |writer: &Writer, base: Head| {
            let mut batch = Batch::unhurried(writer.fleet.clone(), base.now);
            batch.run(&delete(Kind::ManagedCluster, "a")).unwrap();
            batch.run(&apply([cluster("b")])).unwrap();
            let (after, events) = batch.finish();
            (PendingCommit::new(base, base.uptime, (&writer.fleet, &after), &events, &BTreeSet::new()), after)
        };

        let before_a_write = writer.store.head().await.unwrap();
        let before_a_heartbeat = writer.commit([apply([cluster("c")])]).await;
        writer.heard.insert((TargetKind::Cluster, "c".into()));
        let before_a_fence = writer.commit([]).await;
        writer.store.lock().await.unwrap().fence().await.unwrap();
        for (base, seconds) in [
            (before_a_write, 0),
            (before_a_heartbeat, 0),
            (before_a_fence, 0),
            (writer.store.head().await.unwrap(), 3600),
            (writer.store.head().await.unwrap(), -3600),
        ] {
            let base = Head { now: writer.store.now().plus_seconds(seconds), ..base };
            assert!(!writer.store.compare_and_swap(&base, &pending(&writer, base).0).await.unwrap(), "{base:?}");
            assert_eq!(contents(&writer.store.load().await.unwrap().1), contents(&writer.fleet));
        }

        // On a busy machine a commit can come too late.
        for _ in 0..10 {
            let current = writer.store.head().await.unwrap();
            let (pending, after) = pending(&writer, current);
            if writer.store.compare_and_swap(&current, &pending).await.unwrap() {
                assert!(!writer.store.compare_and_swap(&current, &pending).await.unwrap(), "a second time");
                return assert_eq!(contents(&writer.store.load().await.unwrap().1), contents(&after));
            }
        }
        panic!("no commit was stored");
    }

    async fn the_tables_and_the_log_both_give_the_fleet_that_was_committed(location: Location) {
        let mut writer = Writer::open(&location).await;
        let mut random = StdRng::seed_from_u64(1);
        let (mut followed, mut position) = (Fleet::default(), writer.store.head().await.unwrap().position);
        let mut had_backlog = false;
        for _ in 0..120 {
            writer.hurried = random.random_ratio(1, 3);
            let commands: Vec<_> = (0..random.random_range(1..8)).map(|_| random_command(&mut random)).collect();
            let head = writer.commit(commands).await;
            had_backlog |= writer.fleet.has_backlog();

            let (loaded_head, loaded) = writer.store.load().await.unwrap();
            assert_eq!((loaded_head.position, loaded_head.time), (head.position, head.time));
            assert_eq!(contents(&loaded), contents(&writer.fleet));

            for commit in writer.store.commits(position, head.position).await.unwrap() {
                commit.events.iter().for_each(|event| followed.apply(event));
                position = commit.position;
            }
            assert_eq!(contents(&followed), contents(&writer.fleet));

            let taints: usize = keys().filter_map(|key| loaded.object(&key)).map(|it| it.object.taints().len()).sum();
            assert_eq!(writer.count("SELECT count(time_added) FROM taints").await, taints as i64);
        }
        assert!(had_backlog);
    }

    async fn a_commit_of_many_pages_is_read_whole_and_in_either_direction(location: Location) {
        let mut writer = Writer::open(&location).await;
        let start = writer.commit([apply((0..10).map(|i| cluster(&format!("c{i}"))))]).await.position;
        let large = writer.commit([apply((0..1100).map(|i| placement(&format!("p{i}"))))]).await.position;
        let end = writer.commit([delete(Kind::Placement, "p7")]).await.position;
        assert_eq!(writer.count("SELECT count(*) FROM placement_decisions").await, 10_990);

        let commits = writer.store.commits(start, end).await.unwrap();
        assert_eq!((commits[0].position, commits[0].events.len() as u64), (large, large.revision.0 - start.revision.0));

        for (workload, expected) in [(None, 1101), (Some(WorkloadKey::new("default", "p7")), 2)] {
            let range = LogRange { workload, ..everything(start, end) };
            let revisions = |changes: Vec<LoggedChange>| changes.iter().map(|it| it.position.revision).collect::<Vec<_>>();
            let forward = revisions(writer.read(range.clone(), Direction::Forward).await.unwrap());
            let mut backward = revisions(writer.read(range, Direction::Backward).await.unwrap());
            backward.reverse();
            assert!(forward.is_sorted_by(|earlier, later| earlier < later));
            assert_eq!((forward.len(), &forward), (expected, &backward));
        }
    }

    async fn a_change_to_a_large_decision_stores_only_the_difference(location: Location) {
        let mut writer = Writer::open(&location).await;
        let clusters = (0..500).map(|i| cluster(&format!("c{i}")));
        let before = writer.commit([apply(clusters.chain([placement("web")]))]).await;
        let after = writer.commit([delete(Kind::ManagedCluster, "c7")]).await;
        assert_eq!(writer.count("SELECT count(*) FROM placement_decisions").await, 499);
        assert!(after.logged_bytes - before.logged_bytes < 1000);
    }

    async fn there_is_one_writer_at_a_time_and_one_that_is_dropped_lets_go(location: Location) {
        let store = Store::open(&location).await.unwrap();
        let mut first = store.lock().await.unwrap();
        assert!(matches!(first.keep_alive(store.lock()).await, Err(Error::Busy)));
        assert_eq!(store.head().await.unwrap().position, first.head().position, "readers do not wait");
        let earlier = first.head().now;
        drop(first);
        let second = loop {
            match store.lock().await {
                Err(Error::Busy) => {}
                locked => break locked.unwrap(),
            }
        };
        assert!(second.head().now.since(earlier) >= Duration::from_millis(900));
    }

    async fn pruning_goes_by_age_and_size_and_tells_the_pruned_from_the_foreign(location: Location) {
        let mut writer = Writer::open(&location).await;
        let mut heads = vec![writer.commit([apply([placement("web")])]).await];
        for name in NAMES {
            heads.push(writer.commit([apply([cluster(name)])]).await);
        }
        let [first, second, third, fourth, last] = heads[..] else { unreachable!() };
        let store = &writer.store;
        let status = async |position| store.cursor_status(position).await.unwrap();
        assert_eq!(store.prune(FOREVER, u64::MAX).await.unwrap(), 0);

        store.prune(FOREVER, (last.logged_bytes - third.logged_bytes).cast_unsigned()).await.unwrap();
        assert_eq!(status(second.position).await, CursorStatus::Pruned);
        assert_eq!(status(third.position).await, CursorStatus::Retained);
        assert_eq!(writer.read(everything(third.position, last.position), Direction::Forward).await.unwrap().len(), 2);
        let gone = writer.read(everything(second.position, last.position), Direction::Forward).await;
        assert!(matches!(gone, Err(Error::NotInLog)));
        assert!(matches!(store.commits(first.position, last.position).await, Err(Error::NotInLog)));

        for foreign in [
            Position { commit: 1, ..fourth.position },
            Position { database: 1, ..fourth.position },
            Position { revision: Revision(1000), ..last.position },
        ] {
            assert_eq!(status(foreign).await, CursorStatus::Foreign);
            assert!(matches!(store.commits(foreign, last.position).await, Err(Error::NotInLog)));
        }

        store.prune(Duration::ZERO, u64::MAX).await.unwrap();
        assert_eq!(status(fourth.position).await, CursorStatus::Pruned);
        assert_eq!(status(last.position).await, CursorStatus::Retained, "the head is never pruned");
    }

    async fn a_time_finds_the_last_commit_made_by_then(location: Location) {
        let mut writer = Writer::open(&location).await;
        let mut heads = vec![writer.store.head().await.unwrap()];
        for name in NAMES {
            heads.push(writer.commit([apply([cluster(name), placement(name)])]).await);
        }
        let at = async |time| writer.store.position_at(time, heads[4].position).await.unwrap();
        let just_before = |time: Time| Time::from_micros(time.micros() - 1);
        for pair in heads.windows(2) {
            assert_eq!(at(pair[1].time).await, Ok(pair[1].position));
            assert_eq!(at(just_before(pair[1].time)).await, Ok(pair[0].position));
        }
        assert_eq!(at(just_before(heads[0].time)).await, Err(heads[0].position));

        let [earlier, last] = [heads[2].position, heads[4].position];
        assert_eq!(writer.store.position_of(earlier.revision, last).await.unwrap(), earlier);
        let undone = writer.store.position_of(earlier.revision, Position { commit: 1, ..last }).await;
        assert!(matches!(undone, Err(Error::NotInLog)));
    }

    async fn a_heartbeat_stays_out_of_the_log_and_goes_with_its_target(location: Location) {
        let mut writer = Writer::open(&location).await;
        let before = writer.commit([apply([cluster("a"), cluster("b")])]).await;
        assert!(!writer.store.has_heartbeats().await.unwrap());
        writer.heard = [(TargetKind::Cluster, "a".into()), (TargetKind::Cluster, "b".into())].into();
        let beat = writer.commit([]).await;
        assert_eq!((beat.position, beat.time), (before.position, before.time));

        writer.heard = [(TargetKind::Cluster, "a".into())].into();
        writer.commit([delete(Kind::ManagedCluster, "a"), apply([cluster("a")])]).await;
        assert_eq!(writer.store.heartbeats().await.unwrap(), [(TargetKind::Cluster, "b".into(), beat.now)]);
    }

    async fn the_commit_that_first_needs_a_format_raises_it_and_none_lowers_it(location: Location) {
        let mut writer = Writer::open(&location).await;
        let format = async |writer: &Writer| StoreFormat(writer.count("SELECT format FROM head").await);
        writer.commit([apply([cluster("a"), placement("web")])]).await;
        assert_eq!(format(&writer).await, StoreFormat::FIRST, "ordinary use leaves a new store at the first format");

        // Format 0 stands for one that is older than any object needs.
        writer.run("UPDATE head SET format = 0").await;
        writer.commit([delete(Kind::Placement, "web")]).await;
        writer.swap(delete(Kind::ManagedCluster, "a")).await;
        assert_eq!(format(&writer).await, StoreFormat(0), "no object was stored");
        writer.commit([apply([cluster("b")]), delete(Kind::ManagedCluster, "b")]).await;
        assert_eq!(format(&writer).await, StoreFormat::FIRST, "under the lock, by an object that is only in the log");

        writer.run("UPDATE head SET format = 0").await;
        writer.swap(apply([cluster("c"), cluster("d")])).await;
        assert_eq!(format(&writer).await, StoreFormat::FIRST, "by compare-and-swap");
        writer.swap(delete(Kind::ManagedCluster, "c")).await;
        writer.commit([delete(Kind::ManagedCluster, "d")]).await;
        assert_eq!(format(&writer).await, StoreFormat::FIRST, "it stays when the objects go");

        let base = writer.store.head().await.unwrap();
        writer.run("UPDATE head SET format = 1000").await;
        let swapped = writer.store.compare_and_swap(&base, &writer.decide(base, &apply([cluster("e")])).0).await;
        assert!(matches!(swapped, Ok(false) | Err(CommitError::NotStored(Error::NewerFormat(_)))), "{swapped:?}");
        assert!(matches!(writer.store.lock().await, Err(Error::NewerFormat(StoreFormat(1000)))));
        assert_eq!(format(&writer).await, StoreFormat(1000));
    }

    async fn a_commit_that_a_full_or_read_only_database_refuses_is_not_in_doubt(location: Location) {
        let [fill, make_read_only] = match location {
            Location::Postgres(_) => [
                "CREATE OR REPLACE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
                 CREATE OR REPLACE TRIGGER no_space BEFORE INSERT ON events EXECUTE FUNCTION no_space()",
                "SET default_transaction_read_only = on",
            ],
            Location::Sqlite(_) => ["PRAGMA max_page_count = 1", "PRAGMA query_only = on"],
        };
        let writer = Writer::open(&location).await;
        let command = apply((0..100).map(|i| cluster(&format!("c{i}"))));
        let refusal = async |setup| loop {
            let base = writer.store.head().await.unwrap();
            let (pending, _) = writer.decide(base, &command);
            writer.run(setup).await;
            match writer.store.compare_and_swap(&base, &pending).await {
                Err(CommitError::NotStored(error)) => break error,
                // On a busy machine a commit can come too late.
                Ok(false) => {}
                outcome => panic!("{outcome:?}"),
            }
        };
        assert!(matches!(refusal(fill).await, Error::DiskFull));
        assert!(matches!(refusal(make_read_only).await, Error::ReadOnly));
        assert_eq!(writer.count("SELECT count(*) FROM clusters").await, 0);
    }

    async fn a_newer_format_is_refused_and_a_newer_migration_is_not(location: Location) {
        let run = async |script| {
            let store = Store::open(&location).await.unwrap();
            let mut lease = store.pool.lease().await.unwrap();
            lease.run(script).await.unwrap();
            lease.release();
            store.close().await;
        };
        run(match location {
            Location::Postgres(_) => "INSERT INTO berth_migrations VALUES (99, 'later', now(), true, '', 0)",
            Location::Sqlite(_) => "INSERT INTO _sqlx_migrations VALUES (99, 'later', 0, true, x'', 0)",
        })
        .await;
        run("UPDATE head SET format = 1000").await;
        let refusal = Store::open(&location).await.err().unwrap().to_string();
        assert!(refusal.contains("has format 1000") && refusal.ends_with("upgrade Berth"), "{refusal}");
    }
}

#[tokio::test]
async fn a_sqlite_folder_admits_one_store_at_a_time() {
    let folder = tempfile::tempdir().unwrap();
    let location = Location::Sqlite(folder.path().into());
    let first = Store::open(&location).await.unwrap();
    assert!(matches!(Store::open(&location).await, Err(OpenError::InUse(_))));
    first.close().await;
    Store::open(&location).await.unwrap();
}

#[tokio::test]
async fn a_lock_holder_that_is_busy_outlasts_the_timeout_for_one_that_is_frozen() {
    testing::on_postgres(async |location| {
        let store = Store::open(&location).await.unwrap();
        let (mut busy, fleet) = (store.lock().await.unwrap(), Fleet::default());
        let pending = PendingCommit::new(busy.head(), busy.head().uptime, (&fleet, &fleet), &[], &BTreeSet::new());
        for _ in 0..4 {
            assert!(matches!(busy.keep_alive(store.lock()).await, Err(Error::Busy)));
        }
        busy.commit(&pending).await.unwrap();

        let frozen = store.lock().await.unwrap();
        while matches!(store.lock().await, Err(Error::Busy)) {}
        assert!(matches!(frozen.commit(&pending).await, Err(CommitError::NotStored(_))));
    })
    .await;
}

#[tokio::test]
async fn a_lock_holder_that_freezes_in_mid_answer_is_thrown_out_by_the_one_that_waits() {
    testing::on_postgres(async |location| {
        let store = Store::open(&location).await.unwrap();
        let mut frozen = store.pool.lease().await.unwrap();
        frozen.lock().await.unwrap();
        // It stops reading an answer that is too large for the socket, so its session is not idle.
        let flood = "SELECT repeat('x', 1000000) FROM generate_series(1, 1000)";
        frozen.for_each(flood, &[], |_: (String,)| Err(Error::TimedOut)).await.unwrap_err();

        let mut waits = 0;
        while let Err(error) = store.lock().await {
            waits += 1;
            assert!(matches!(error, Error::Busy) && waits < 30, "{error}");
        }
        assert!(waits > 0);
    })
    .await;
}

#[tokio::test]
async fn connections_that_the_server_closed_while_they_were_idle_fail_no_read() {
    use sqlx::Connection;

    testing::on_postgres(async |location| {
        let Location::Postgres(url) = &location else { unreachable!() };
        let store = Store::open(&location).await.unwrap();
        let position = store.head().await.unwrap().position;
        let leases = futures_util::future::try_join_all((0..4).map(|_| store.pool.lease())).await.unwrap();
        for mut lease in leases {
            lease.run("SET idle_session_timeout = '1500ms'").await.unwrap();
            lease.release();
        }

        let mut observer = sqlx::PgConnection::connect(url).await.unwrap();
        let any_left = "SELECT EXISTS (SELECT FROM pg_stat_activity
            WHERE datname = current_database() AND application_name = 'berth')";
        while sqlx::query_scalar::<_, bool>(any_left).fetch_one(&mut observer).await.unwrap() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        futures_util::future::try_join_all((0..4).map(|_| store.cursor_status(position))).await.unwrap();
    })
    .await;
}
