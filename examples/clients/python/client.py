"""Places a workload on one cluster, and follows it until it is released."""

import sys
import time
from collections.abc import Iterator

import grpc
from berth.v1.meta_pb2 import ObjectMeta
from berth.v1.placement_pb2 import Placement
from berth.v1.scheduler_pb2 import PlaceRequest, WatchDecisionsRequest, WatchDecisionsResponse
from berth.v1.scheduler_pb2_grpc import SchedulerServiceStub


def watch(scheduler: SchedulerServiceStub, request: WatchDecisionsRequest) -> Iterator[WatchDecisionsResponse]:
    """Resumes from the last cursor when the connection is lost, so that no change is missed."""
    while True:
        try:
            for event in scheduler.WatchDecisions(request, wait_for_ready=True):
                request.cursor = event.cursor
                yield event
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE:
                raise
        time.sleep(1)


def main(address: str = "127.0.0.1:50051") -> None:
    with grpc.insecure_channel(address) as channel:
        scheduler = SchedulerServiceStub(channel)

        placement = Placement(metadata=ObjectMeta(name="web"), spec=Placement.Spec(number_of_clusters=1))
        placed = scheduler.Place(PlaceRequest(placement=placement), timeout=10)

        for event in watch(scheduler, WatchDecisionsRequest(name="web", min_revision=placed.revision)):
            if event.type == WatchDecisionsResponse.Removed:
                print("web was released")
                return
            if event.HasField("decision"):
                targets = " ".join(target.name for target in event.decision.targets)
                print(f"web runs on [{targets}]", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
