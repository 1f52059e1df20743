# Tenants go to the shard with the largest share of its disk and its IOPS free.
apiVersion: berth/v1
kind: Settings
metadata: {name: default}
spec:
  scoring:
    resources: {example.com/disk-gb: 1, example.com/iops: 1}
---
apiVersion: v1
kind: Node
metadata:
  name: shard-1
  labels: {shard: shard-1, region: eu}
status:
  allocatable: {example.com/disk-gb: 1000, example.com/iops: 20000, pods: 500}
---
apiVersion: v1
kind: Node
metadata:
  name: shard-2
  labels: {shard: shard-2, region: eu}
status:
  allocatable: {example.com/disk-gb: 1000, example.com/iops: 20000, pods: 500}
---
apiVersion: v1
kind: Node
metadata:
  name: shard-3
  labels: {shard: shard-3, region: us}
status:
  allocatable: {example.com/disk-gb: 2000, example.com/iops: 40000, pods: 500}
