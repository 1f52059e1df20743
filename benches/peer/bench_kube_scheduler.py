#!/usr/bin/env python3
"""Time the real kube-scheduler on a fixed workload, to set beside Berth on the same machine.

Needs Linux, etcd, kube-apiserver and kube-scheduler. Every node and pod exists before the scheduler
starts, with its stock profile and no client throttle. The rate runs from the first stored binding to
the last, or until `--seconds` are up. Prints one line of JSON.

With `--bridge`, Berth's bridge takes its place. That is timed from its start, since it may have decided
many pods by the first binding.

benches/speed/workload/nodes.rs and spread.rs make the same objects for Berth.
"""

from __future__ import annotations

import argparse
import json
import math
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kube import Cluster, Json

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"


def node(i: int) -> Json:
    taints = []
    if i % 10 == 0:
        taints.append({"key": "dedicated", "value": "batch", "effect": "NoSchedule"})
    if i % 7 == 0:
        taints.append({"key": "spot", "value": "true", "effect": "PreferNoSchedule"})
    room = {"cpu": "32", "memory": "128Gi", "pods": "110"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": f"node-{i:05}", "labels": {"zone": f"z{i % 10}", "pool": f"p{i % 4}"}},
        "spec": {"taints": taints},
        "status": {"capacity": room, "allocatable": room},
    }


def pod(j: int) -> Json:
    requests = {"cpu": f"{100 + 100 * (j % 5)}m", "memory": f"{128 * (1 + j % 4)}Mi"}
    toleration = {"key": "dedicated", "operator": "Equal", "value": "batch", "effect": "NoSchedule"}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": f"pod-{j:05}", "namespace": "default"},
        "spec": {
            "containers": [{"name": "main", "image": "app:1", "resources": {"requests": requests}}],
            "nodeSelector": {"pool": f"p{j % 4}"},
            "tolerations": [toleration] if j % 3 == 0 else [],
        },
    }


def zoned_node(i: int) -> Json:
    result = node(i)
    result["metadata"]["labels"] = {HOSTNAME: result["metadata"]["name"], ZONE: f"z{i % 10}"}
    result["spec"]["taints"] = []
    return result


def replica(j: int) -> Json:
    """One of ten pods that keep off each other's nodes and spread evenly over the zones."""
    result = pod(j)
    result["metadata"]["labels"] = {"app": f"app-{j // 10:04}"}
    siblings = {"matchLabels": result["metadata"]["labels"]}
    term = {"labelSelector": siblings, "topologyKey": HOSTNAME}
    constraint = {"labelSelector": siblings, "topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    result["spec"].update(
        nodeSelector={},
        tolerations=[],
        affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}},
        topologySpreadConstraints=[constraint],
    )
    return result


def binding_times(cluster: Cluster, pods: int, seconds: float) -> list[float]:
    """When each pod was first seen with a node, in order, for at most about `seconds` from the first."""
    seen: dict[str, float] = {}
    stop = math.inf
    while True:
        try:
            for event in cluster.api.watch("Pod", "fieldSelector=spec.nodeName!%3D&resourceVersion=0"):
                now = time.monotonic()
                seen.setdefault(event["object"]["metadata"]["name"], now)
                stop = min(stop, now + seconds)
                if len(seen) == pods or now > stop:
                    return list(seen.values())
        except TimeoutError:
            cluster.check_running()
            sys.exit(f"stalled with {len(seen)} of {pods} pods bound: is there room for them all?")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=10000)
    parser.add_argument("--seconds", type=float, default=math.inf, help="stop this long after the first binding")
    parser.add_argument("--score-all", action="store_true", help="score every feasible node, not a sample")
    parser.add_argument("--spread", action="store_true", help="give every pod anti-affinity and zone spread")
    parser.add_argument("--bridge", nargs=2, metavar=("BERTH", "SERVER"), help="a binary, and a running Berth")
    parser.add_argument("--bin", type=Path, metavar="DIR", help="where the programs are (default: PATH)")
    args = parser.parse_args()
    if args.nodes < 4 or args.pods < 2:
        parser.error("the workload needs at least 4 nodes and 2 pods")
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    nodes = map(zoned_node if args.spread else node, range(args.nodes))
    pods = map(replica if args.spread else pod, range(args.pods))
    with Cluster(args.bin) as cluster:
        with ThreadPoolExecutor(16) as pool:
            for _ in pool.map(cluster.api.create, [*nodes, *pods]):
                pass
        started = time.monotonic()
        if args.bridge:
            cluster.start_bridge(Path(args.bridge[0]), args.bridge[1])
        else:
            cluster.start_scheduler({"percentageOfNodesToScore": 100} if args.score_all else {})
        times = binding_times(cluster, args.pods, args.seconds)
        result = {
            "version": json.loads(cluster.api.request("GET", "/version"))["gitVersion"].partition("-")[0],
            "bound": len(times),
            "pods_per_second": (len(times) - 1) / (times[-1] - (started if args.bridge else times[0])),
            "peak_rss_mib": cluster.peak_rss_mib(),
        }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
