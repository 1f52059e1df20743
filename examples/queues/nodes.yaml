# A cheap node that only some pods may use, and an ordinary one.
apiVersion: v1
kind: Node
metadata:
  name: spot-1
  labels: {pool: spot}
spec:
  taints:
    - {key: spot, effect: NoSchedule}
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: steady-1
  labels: {pool: steady}
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
---
# Each pod that runs in this sandbox costs a little more than it asks for.
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: sandbox
handler: kata
overhead:
  podFixed: {cpu: 250m}
