# A small Open Cluster Management hub, as kubectl prints it. See docs/migrating.md.
apiVersion: v1
items:
- apiVersion: cluster.open-cluster-management.io/v1
  kind: ManagedCluster
  metadata:
    creationTimestamp: "2026-12-26T06:45:01Z"
    generation: 1
    labels:
      cluster.open-cluster-management.io/clusterset: europe
      env: prod
    name: berlin
    resourceVersion: "94"
    uid: be9062bc-07a3-416d-8d59-793b9cbd592c
  spec:
    hubAcceptsClient: true
    leaseDurationSeconds: 60
  status:
    allocatable:
      cpu: 63500m
      memory: 250Gi
    capacity:
      cpu: 64
      memory: 256Gi
    version:
      kubernetes: v1.34.3
- apiVersion: cluster.open-cluster-management.io/v1
  kind: ManagedCluster
  metadata:
    creationTimestamp: "2026-12-26T06:45:01Z"
    generation: 1
    labels:
      cluster.open-cluster-management.io/clusterset: europe
      env: prod
    name: dublin
    resourceVersion: "96"
    uid: ee108141-d07f-4a68-a0e4-d85f5f83d576
  spec:
    hubAcceptsClient: true
    leaseDurationSeconds: 60
    taints:
    - effect: NoSelect
      key: cluster.open-cluster-management.io/unreachable
      timeAdded: "2026-12-01T08:00:00Z"
  status:
    allocatable:
      cpu: 63500m
      memory: 250Gi
    capacity:
      cpu: 64
      memory: 256Gi
    version:
      kubernetes: v1.34.3
- apiVersion: cluster.open-cluster-management.io/v1
  kind: ManagedCluster
  metadata:
    creationTimestamp: "2026-12-26T06:45:01Z"
    generation: 1
    labels:
      cluster.open-cluster-management.io/clusterset: europe
      env: prod
    name: lisbon
    resourceVersion: "98"
    uid: 5f894480-2d47-47fb-a02c-468593f470a8
  spec:
    hubAcceptsClient: true
    leaseDurationSeconds: 60
  status:
    allocatable:
      cpu: 63500m
      memory: 250Gi
    capacity:
      cpu: 64
      memory: 256Gi
    version:
      kubernetes: v1.34.3
- apiVersion: cluster.open-cluster-management.io/v1
  kind: ManagedCluster
  metadata:
    creationTimestamp: "2026-12-26T06:45:01Z"
    generation: 1
    labels:
      cluster.open-cluster-management.io/clusterset: europe
      env: prod
    name: madrid
    resourceVersion: "100"
    uid: 02778c8d-aa6e-4d2e-9243-4fb765e5e83f
  spec:
    hubAcceptsClient: true
    leaseDurationSeconds: 60
  status:
    allocatable:
      cpu: 63500m
      memory: 250Gi
    capacity:
      cpu: 64
      memory: 256Gi
    version:
      kubernetes: v1.34.3
- apiVersion: cluster.open-cluster-management.io/v1beta2
  kind: ManagedClusterSet
  metadata:
    creationTimestamp: "2026-12-26T06:45:02Z"
    generation: 1
    name: europe
    resourceVersion: "101"
    uid: e4c44b1d-1f8c-462e-8a61-405de8f61b19
  spec:
    clusterSelector:
      selectorType: ExclusiveClusterSetLabel
- apiVersion: cluster.open-cluster-management.io/v1beta2
  kind: ManagedClusterSetBinding
  metadata:
    creationTimestamp: "2026-12-26T06:45:02Z"
    generation: 1
    name: europe
    namespace: shop
    resourceVersion: "102"
    uid: 4012e50a-0dd8-49c7-a37a-15c655025f05
  spec:
    clusterSet: europe
- apiVersion: cluster.open-cluster-management.io/v1beta1
  kind: Placement
  metadata:
    creationTimestamp: "2026-12-26T06:45:02Z"
    generation: 1
    name: checkout
    namespace: shop
    resourceVersion: "104"
    uid: 3248d0aa-00ce-4868-a118-b7437aa44aec
  spec:
    numberOfClusters: 2
    scoreRateLimit: 1m
    sortBy: ClusterName
  status:
    numberOfSelectedClusters: 2
- apiVersion: cluster.open-cluster-management.io/v1beta1
  kind: Placement
  metadata:
    creationTimestamp: "2026-12-26T06:45:02Z"
    generation: 1
    name: monitoring
    namespace: shop
    resourceVersion: "108"
    uid: 043285e3-0c4e-47a6-b8e9-0f5f2633063f
  spec:
    predicates:
    - requiredClusterSelector:
        labelSelector:
          matchLabels:
            env: prod
    scoreRateLimit: 1m
    sortBy: ClusterName
  status:
    numberOfSelectedClusters: 3
- apiVersion: cluster.open-cluster-management.io/v1beta1
  kind: PlacementDecision
  metadata:
    creationTimestamp: "2026-12-26T06:45:02Z"
    generation: 1
    labels:
      cluster.open-cluster-management.io/placement: checkout
    name: checkout-decision-1
    namespace: shop
    resourceVersion: "106"
    uid: 6655d0dd-d8b0-424a-9a8b-e91742821c68
  status:
    decisions:
    - clusterName: lisbon
      reason: ""
    - clusterName: madrid
      reason: ""
- apiVersion: cluster.open-cluster-management.io/v1beta1
  kind: PlacementDecision
  metadata:
    creationTimestamp: "2026-12-26T06:45:03Z"
    generation: 1
    labels:
      cluster.open-cluster-management.io/placement: monitoring
    name: monitoring-decision-1
    namespace: shop
    resourceVersion: "110"
    uid: 40b82277-380d-405a-ae38-6775f742705e
  status:
    decisions:
    - clusterName: berlin
      reason: ""
    - clusterName: lisbon
      reason: ""
    - clusterName: madrid
      reason: ""
kind: List
metadata:
  resourceVersion: ""
