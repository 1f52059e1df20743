//! Reading the whole fleet back from its tables.

use std::collections::BTreeMap;

use prost::Message;

use super::{Error, Head, Store, connection::Connection};
use crate::{
    fleet::{ClusterChanges, Fleet, Restore, Stored},
    model::{Decision, Name, Object, Revision, WorkloadKey},
    proto::stored,
};

const OBJECTS: &str = "
    SELECT revision, created, object FROM objects
    UNION ALL SELECT revision, created, object FROM clusters
    UNION ALL SELECT revision, created, object FROM nodes
    UNION ALL SELECT revision, created, object FROM placements
    UNION ALL SELECT revision, created, object FROM pods";

const ASSIGNMENTS: &str = "
    SELECT namespace, placement, cluster, tenure FROM placement_decisions
    UNION ALL SELECT namespace, pod, node, tenure FROM pod_decisions";

/// The tables at one moment.
struct Contents {
    objects: Vec<(i64, i64, Vec<u8>)>,
    /// In order, since a large fleet's trees are built faster that way. Boxed, since up to half of a tree is empty.
    decisions: BTreeMap<WorkloadKey, Box<Decision>>,
    tasks: Vec<(String, String, Vec<u8>)>,
    cluster_changes: Vec<(Vec<u8>,)>,
    control: Vec<u8>,
}

impl Store {
    /// The fleet as of one commit.
    pub async fn load(&self) -> Result<(Head, Fleet), Error> {
        let mut snapshot = self.pool.lease().await?;
        snapshot.begin_snapshot().await?;
        let head = self.read_head(&mut snapshot).await?;
        let contents = Contents {
            objects: snapshot.fetch(OBJECTS, &[]).await?,
            decisions: decisions(&mut snapshot).await?,
            tasks: snapshot.fetch("SELECT namespace, name, task FROM backlog", &[]).await?,
            cluster_changes: snapshot.fetch("SELECT changes FROM cluster_changes", &[]).await?,
            control: snapshot.fetch_one::<(Vec<u8>,)>("SELECT control FROM head WHERE only_row", &[]).await?.0,
        };
        snapshot.end().await?;
        let restored = tokio::task::spawn_blocking(move || contents.restore(head.position.revision));
        Ok((head, restored.await.map_err(Error::corrupt)??))
    }
}

impl Contents {
    fn restore(self, revision: Revision) -> Result<Fleet, Error> {
        let mut restore = Restore::default();
        for (revision, created, bytes) in self.objects {
            restore.object(Stored {
                object: Object::decode(bytes.into()).map_err(Error::corrupt)?,
                revision: Revision(revision.cast_unsigned()),
                created: Revision(created.cast_unsigned()),
            });
        }
        for (key, decision) in self.decisions {
            restore.decision(key, *decision);
        }
        for (namespace, name, task) in self.tasks {
            restore.task(WorkloadKey::new(&namespace, &name), decode(&task)?);
        }
        for (changes,) in self.cluster_changes {
            restore.cluster_changes(ClusterChanges::parse(decode(&changes)?).map_err(Error::corrupt)?);
        }
        restore.control(decode(&self.control)?);
        Ok(restore.finish(revision))
    }
}

async fn decisions(connection: &mut Connection) -> Result<BTreeMap<WorkloadKey, Box<Decision>>, Error> {
    let mut decisions = BTreeMap::new();
    let take_summary = |(namespace, name, summary): (String, String, Vec<u8>)| {
        let decision = Decision { summary: decode(&summary)?, targets: Default::default() };
        decisions.insert(WorkloadKey::new(&namespace, &name), Box::new(decision));
        Ok(())
    };
    connection.for_each("SELECT namespace, name, summary FROM decisions", &[], take_summary).await?;

    let take_assignment = |(namespace, name, target, assignment): (String, String, String, Vec<u8>)| {
        let key = WorkloadKey::new(&namespace, &name);
        let decision =
            decisions.get_mut(&key).ok_or_else(|| Error::corrupt(format!("{key} has a target but no decision")))?;
        decision.targets.insert(Name::new(target), decode::<stored::Assignment>(&assignment)?);
        Ok(())
    };
    connection.for_each(ASSIGNMENTS, &[], take_assignment).await?;
    Ok(decisions)
}

fn decode<M: Message + Default>(bytes: &[u8]) -> Result<M, Error> {
    M::decode(bytes).map_err(Error::corrupt)
}
