# The label owner=git marks what this folder owns. `apply --prune -l owner=git` deletes nothing else.
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: frankfurt
  labels: {owner: git, env: prod, region: eu}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: oregon
  labels: {owner: git, env: prod, region: us}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: paris
  labels: {owner: git, env: prod, region: eu}
