# Its data must stay in Europe.
apiVersion: v1
kind: Pod
metadata:
  name: acme
spec:
  nodeSelector: {region: eu}
  containers:
    - name: tenant
      resources:
        limits: {example.com/disk-gb: 400, example.com/iops: 4000}
---
# No two heavy tenants share a shard.
apiVersion: v1
kind: Pod
metadata:
  name: globex
  labels: {tier: heavy}
spec:
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: shard, labelSelector: {matchLabels: {tier: heavy}}}
  containers:
    - name: tenant
      resources:
        limits: {example.com/disk-gb: 600, example.com/iops: 15000}
---
apiVersion: v1
kind: Pod
metadata:
  name: initech
  labels: {tier: heavy}
spec:
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: shard, labelSelector: {matchLabels: {tier: heavy}}}
  containers:
    - name: tenant
      resources:
        limits: {example.com/disk-gb: 300, example.com/iops: 12000}
---
apiVersion: v1
kind: Pod
metadata:
  name: umbrella
spec:
  containers:
    - name: tenant
      resources:
        limits: {example.com/disk-gb: 100, example.com/iops: 1000}
