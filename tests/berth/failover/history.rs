//! What happened.

use berth::messages::cause::Type;
use tonic::Code;

use super::*;
use crate::support::{Store, moment, moves, names, on_both_stores};

/// `web` is placed on `a`, drained to `b`, moved on to `c` by a deletion, and released. `other` sits on `z`.
async fn eventful(store: &Store) -> Berth {
    let mut berth = Berth::on(store).await;
    berth.apply([clusters(&["a", "b", "c"]), vec![single("web")]]).await;
    berth.apply([cluster("z").label("site", "z"), single("other").select("site", "z")]).await;
    berth.client().add_taint(drain("a", "burst pipe")).await.unwrap();
    berth.delete(Kind::ManagedCluster, "b").await;
    berth.release("web").await;
    berth.restart().await;
    berth
}

on_both_stores! {
    async fn each_change_keeps_its_cause_and_why_its_targets_went(store: Store) {
        let history = eventful(&store).await.history("web").await;
        assert_eq!(moves(&history), ["web +a", "web -a +b", "web -b +c", "web -c"]);
        let causes = Vec::from_iter(history.iter().map(|change| change.cause.clone().unwrap()));
        let types = Vec::from_iter(causes.iter().map(pb::Cause::r#type));
        assert_eq!(types, [Type::Applied, Type::TaintAdded, Type::Deleted, Type::Deleted]);
        assert_eq!((causes[1].taint.as_str(), causes[1].reason.as_str()), ("drain:NoSelect", "burst pipe"));
        assert!(history[1].removed[0].why.contains("drain"), "{:?}", history[1]);
        assert!(history[2].removed[0].why.contains("gone"), "{:?}", history[2]);
        assert!(history[3].ended);
    }

    async fn history_is_narrowed_by_target_or_time_and_comes_in_pages(store: Store) {
        let berth = eventful(&store).await;
        let list = async |request| berth.client().list_history(request).await.unwrap();
        let all = berth.history("").await;
        assert_eq!(moves(&all), ["web +a", "other +z", "web -a +b", "web -b +c", "web -c"]);

        assert_eq!(list(pb::ListHistoryRequest { target: "b".into(), ..Default::default() }).await.changes, all[2..4]);
        let until = Some((moment(all[2].time) + Duration::from_micros(1)).into());
        assert_eq!(list(pb::ListHistoryRequest { since: all[1].time, until, ..Default::default() }).await.changes, all[1..3]);

        let first = list(pb::ListHistoryRequest { page_size: 3, ..Default::default() }).await;
        let second = list(pb::ListHistoryRequest { page_size: 3, page_token: first.next_page_token, ..Default::default() }).await;
        assert_eq!([first.changes, second.changes], [&all[..3], &all[3..]]);
        assert_eq!(second.next_page_token, "");
    }

    async fn a_decision_can_be_read_as_it_stood(store: Store) {
        let berth = eventful(&store).await;
        let times = Vec::from_iter(berth.history("web").await.iter().map(|change| moment(change.time)));
        let just_before = |change: usize| times[change] - Duration::from_micros(1);
        for (at, expected) in [
            (times[0], Ok("a")),
            (just_before(1), Ok("a")),
            (times[1], Ok("b")),
            (just_before(3), Ok("c")),
            (times[3], Err(Code::NotFound)),
        ] {
            let request = pb::GetDecisionRequest { name: "web".into(), at: Some(at.into()), ..Default::default() };
            let answer = berth.client().get_decision(request).await.map_err(|status| status.code());
            assert_eq!(answer.map(|answer| names(&answer.decision.unwrap()).concat()), expected.map(str::to_owned), "{at:?}");
        }
    }
}
