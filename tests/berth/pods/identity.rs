//! What `uid` tells apart, and what follows a finished pod.

use super::*;

#[tokio::test]
async fn a_pod_with_a_new_uid_goes_to_the_back_of_the_queue() {
    let mut berth = serving([machine("a", "1"), app("db", "1").uid("1")]).await;
    berth.place(app("web", "1")).await;
    berth.place(app("last", "1").uid("1")).await;
    assert_no_change(&berth, app("db", "1"), "a missing uid matches any").await;

    assert_eq!(berth.apply(app("db", "1").uid("2")).await.created, 1);
    assert_eq!(berth.targets("web").await, ["a"]);
    assert_eq!(moves(&berth.history("db").await), ["db +a", "db -a", "db"]);

    berth.restart().await;
    berth.release("web").await;
    assert_eq!(berth.targets("last").await, ["a"]);
}

#[tokio::test]
async fn a_pod_that_had_no_uid_takes_the_first_that_is_stated() {
    let berth = serving([machine("a", "1"), app("db", "1")]).await;
    berth.apply(app("db", "1").uid("1")).await;
    assert_eq!(shown(&berth, "pod", "db").await["metadata"]["uid"], "1");
    assert_eq!(moves(&berth.history("db").await), ["db +a"]);
}

#[tokio::test]
async fn other_kinds_keep_their_taints_and_decisions_under_a_new_uid() {
    let objects = |uid| [node("a").uid(uid), cluster("c").uid(uid), placement("web").uid(uid)];
    let berth = serving(objects("1")).await;
    berth.place(pod("db")).await;
    berth.taint(Kind::Node, "a", "repair:NoSchedule").await;
    berth.taint(Kind::ManagedCluster, "c", "repair:NoSelectIfNew").await;

    assert_eq!(berth.apply(objects("2")).await.configured, 3);
    assert_eq!(shown(&berth, "node", "a").await["metadata"]["uid"], "2");
    assert_eq!(berth.taints(Kind::Node, "a").await.len() + berth.taints(Kind::ManagedCluster, "c").await.len(), 2);
    assert_eq!(moves(&berth.history("").await), ["web +c", "db +a"]);
}

#[tokio::test]
async fn a_local_queue_that_was_made_again_may_lead_elsewhere() {
    let berth = serving(quota("1")).await;
    berth.apply([node("a"), local_queue("moved", "gone").uid("1"), app("job", "1").queue("moved")]).await;
    berth.apply(local_queue("moved", "pool").uid("2")).await;
    assert_eq!(berth.targets("job").await, ["a"]);
}

#[tokio::test]
async fn a_finished_pod_is_shown_as_finished_and_holds_nothing() {
    let berth = serving([machine("a", "1"), app("job", "1"), app("next", "1")]).await;
    berth.apply(app("job", "1").on("a").phase("Failed")).await;

    let decision = shown(&berth, "decision", "job").await;
    assert_eq!(
        [&decision["state"], &decision["reason"], &decision["targets"]],
        [&json!("Finished"), &json!("Failed"), &json!(null)]
    );
    assert_eq!(berth.targets("next").await, ["a"]);
    assert_eq!(shown(&berth, "pod", "job").await["spec"]["nodeName"], "a");
}

#[tokio::test]
async fn a_finished_pod_does_not_swallow_its_successor() {
    let berth = serving(node("a")).await;
    let finished = pod("job").uid("1").phase("Succeeded");
    for (rule, command, next, runs) in [
        ("a new uid is a new pod", "apply", pod("job").uid("2"), true),
        ("so is one that has not finished", "apply", pod("job").phase("Pending"), true),
        ("to place it again asks for a run", "place", pod("job"), true),
        ("a late retry does not", "place", pod("job").uid("1"), false),
        ("nor does applying the same file", "apply", pod("job"), false),
        ("an empty status states nothing", "apply", pod("job").set("status", json!({})), false),
    ] {
        berth.apply(&finished).await;
        let output = berth.run(&[command, "-f", "-"], &next.to_string()).await;
        assert_eq!(berth.targets("job").await == ["a"], runs, "{rule}: {output:?}");
        assert_eq!(output.stderr.contains("it has finished"), !runs, "{rule}: {output:?}");
    }
}

#[tokio::test]
async fn a_deleted_cluster_takes_its_scores_with_it() {
    let scores = |cluster| {
        manifest("cluster.open-cluster-management.io/v1alpha1", "AddOnPlacementScore", "usage").namespace(cluster)
    };
    let berth = serving([cluster("a"), cluster("ab"), scores("a"), scores("ab")]).await;
    assert_eq!(berth.delete(Kind::ManagedCluster, "a").await.deleted.len(), 2);
    assert_eq!(berth.get(Kind::AddOnPlacementScore, "a/usage").await.unwrap_err().code(), Code::NotFound);
    berth.get(Kind::AddOnPlacementScore, "ab/usage").await.unwrap();

    let both = [cluster("ab"), scores("ab")].text();
    assert_eq!(
        berth.run(&["delete", "-f", "-"], &both).await.success().lines().filter(|it| it.ends_with("deleted")).count(),
        2
    );
}

#[tokio::test]
async fn only_what_the_first_release_cannot_load_raises_the_format() {
    let range = manifest("v1", "LimitRange", "range");
    for newer in [range, pod("odd").queue("My_Queue").on("a")] {
        let Some(store) = Store::postgres() else { return };
        let berth = Berth::on(&store).await;
        let format = async || {
            let query = sqlx::query_scalar::<_, i64>("SELECT format::bigint FROM head");
            query.fetch_one(&mut store.connect().await).await.unwrap()
        };
        let sandboxed = pod("web").uid("1").set("spec.runtimeClassName", "sandbox");
        berth.apply([node("a").uid("1"), runtime_class("sandbox"), sandboxed, pod("job").phase("Failed")]).await;
        assert_eq!(format().await, 1);
        berth.apply(&newer).await;
        assert_eq!(format().await, 2, "{newer}");
    }
}
