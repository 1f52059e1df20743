# Five clusters, as Open Cluster Management describes them.
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: frankfurt
  labels: {env: prod, region: eu, pci: "true"}
status:
  capacity: {cpu: "512", memory: 2Ti}
  allocatable: {cpu: "512", memory: 2Ti}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: paris
  labels: {env: prod, region: eu}
status:
  capacity: {cpu: "256", memory: 1Ti}
  allocatable: {cpu: "256", memory: 1Ti}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: oregon
  labels: {env: prod, region: us}
status:
  capacity: {cpu: "384", memory: 1536Gi}
  allocatable: {cpu: "384", memory: 1536Gi}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: virginia
  labels: {env: prod, region: us}
status:
  capacity: {cpu: "256", memory: 1Ti}
  allocatable: {cpu: "256", memory: 1Ti}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: staging
  labels: {env: staging, region: eu}
status:
  capacity: {cpu: "32", memory: 128Gi}
  allocatable: {cpu: "32", memory: 128Gi}
