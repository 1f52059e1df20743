"""Places a workload on one cluster, and follows it until it is released, as docs/consumers.md advises."""

import sys
import time

import grpc
from berth.v1.decision_pb2 import Decision
from berth.v1.meta_pb2 import ObjectMeta
from berth.v1.moves_pb2 import ReportReadyRequest
from berth.v1.placement_pb2 import Placement
from berth.v1.scheduler_pb2 import PlaceRequest, WatchDecisionsRequest, WatchDecisionsResponse
from berth.v1.scheduler_pb2_grpc import SchedulerServiceStub


def act_on(scheduler: SchedulerServiceStub, decision: Decision) -> None:
    """The workload runs on every target, whatever its phase or hold."""
    print(f"web runs on [{' '.join(target.name for target in decision.targets)}]", flush=True)
    for target in decision.targets:
        if target.phase != Decision.Joining:
            continue
        try:
            # A real consumer first waits until the workload serves there.
            scheduler.ReportReady(ReportReadyRequest(name="web", target=target.name), timeout=10)
        except grpc.RpcError as error:
            # These two say that the decision has changed since, and the watch will say how.
            if error.code() not in (grpc.StatusCode.NOT_FOUND, grpc.StatusCode.ABORTED):
                raise


def follow(scheduler: SchedulerServiceStub, request: WatchDecisionsRequest) -> bool:
    """Says whether the workload has ended. The request keeps the cursor of the last event that was acted on."""
    snapshot = None
    for event in scheduler.WatchDecisions(request, wait_for_ready=True):
        if event.stale:
            break
        if event.type == WatchDecisionsResponse.Snapshot:
            snapshot = event.decision
        elif event.type == WatchDecisionsResponse.Synced and not request.cursor:
            if snapshot is None:
                return True
            act_on(scheduler, snapshot)
        elif event.type == WatchDecisionsResponse.Changed:
            act_on(scheduler, event.decision)
        elif event.type == WatchDecisionsResponse.Removed:
            return True
        request.cursor = event.cursor
    return False


def main(address: str = "127.0.0.1:50051") -> None:
    failover = Placement.Failover(handover_seconds=600)
    spec = Placement.Spec(number_of_clusters=1, stability=Placement.Sticky, failover=failover)
    with grpc.insecure_channel(address) as channel:
        place = PlaceRequest(placement=Placement(metadata=ObjectMeta(name="web"), spec=spec))
        placed = SchedulerServiceStub(channel).Place(place, timeout=10)

    request = WatchDecisionsRequest(name="web", min_revision=placed.revision)
    while True:
        # Each attempt has a new connection, so that a load balancer can pick another replica.
        with grpc.insecure_channel(address) as channel:
            try:
                if follow(SchedulerServiceStub(channel), request):
                    break
            except grpc.RpcError as error:
                if error.code() in (grpc.StatusCode.OUT_OF_RANGE, grpc.StatusCode.FAILED_PRECONDITION):
                    # The cursor is pruned or foreign, so changes were missed. A new snapshot replaces them.
                    request = WatchDecisionsRequest(name="web")
                elif error.code() not in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED):
                    raise
        time.sleep(1)
    print("web was released")


if __name__ == "__main__":
    main(*sys.argv[1:])
