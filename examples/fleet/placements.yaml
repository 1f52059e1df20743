# Three workloads that start on frankfurt, and meet its failure in three ways.

# One production cluster in each region. It rides out a short outage, and takes five minutes to leave for an upgrade.
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: checkout
spec:
  numberOfClusters: 2
  predicates:
    - requiredClusterSelector:
        labelSelector:
          matchLabels: {env: prod}
  spreadPolicy:
    spreadConstraints:
      - {topologyKey: region, topologyKeyType: Label, whenUnsatisfiable: DoNotSchedule}
  tolerations:
    - {key: outage, operator: Exists, tolerationSeconds: 3}
    - {key: upgrade, operator: Exists, tolerationSeconds: 300}
    - {key: cluster.open-cluster-management.io/unreachable, operator: Exists, tolerationSeconds: 30}
---
# Only one cluster may run it, and a failing cluster is better than none.
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: ledger
spec:
  numberOfClusters: 1
  predicates:
    - requiredClusterSelector:
        labelSelector:
          matchLabels: {pci: "true"}
  failover:
    holdWhenNoReplacement: true
---
# The largest production cluster in Europe. It tolerates nothing, so it leaves at once.
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: search
spec:
  numberOfClusters: 1
  predicates:
    - requiredClusterSelector:
        labelSelector:
          matchLabels: {env: prod, region: eu}
  prioritizerPolicy:
    mode: Exact
    configurations:
      - scoreCoordinate: {builtIn: ResourceAllocatableCPU}
