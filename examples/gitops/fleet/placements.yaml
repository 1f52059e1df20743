# Six replicas, over one production cluster in each region.
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: checkout
  labels: {owner: git}
spec:
  numberOfClusters: 2
  predicates:
    - requiredClusterSelector:
        labelSelector:
          matchLabels: {env: prod}
  spreadPolicy:
    spreadConstraints:
      - {topologyKey: region, topologyKeyType: Label, whenUnsatisfiable: DoNotSchedule}
  replicas: {count: 6}
  # Argo CD deletes the Application of a cluster that leaves the decision, so none leaves until another can take over.
  failover:
    holdWhenNoReplacement: true
