# Five clusters, as Open Cluster Management describes them.
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: frankfurt
  labels: {env: prod, region: eu, pci: "true"}
status:
  allocatable: {cpu: "512", memory: 2Ti}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: paris
  labels: {env: prod, region: eu}
status:
  allocatable: {cpu: "256", memory: 1Ti}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: oregon
  labels: {env: prod, region: us}
status:
  allocatable: {cpu: "384", memory: 1536Gi}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: virginia
  labels: {env: prod, region: us}
status:
  allocatable: {cpu: "256", memory: 1Ti}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: staging
  labels: {env: staging, region: eu}
status:
  allocatable: {cpu: "32", memory: 128Gi}
