# The research team may use 8 cpus of the spot pool, and then 4 of the steady one.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: spot
spec:
  nodeLabels: {pool: spot}
  tolerations:
    - {key: spot, operator: Exists, effect: NoSchedule}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: steady
spec:
  nodeLabels: {pool: steady}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: research
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: spot
          resources:
            - {name: cpu, nominalQuota: 8}
        - name: steady
          resources:
            - {name: cpu, nominalQuota: 4}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: experiments
spec:
  clusterQueue: research
