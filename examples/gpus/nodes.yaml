# Two racks, each with two nodes of 8 GPUs.
apiVersion: v1
kind: Node
metadata:
  name: a1
  labels: {gpu: h100, rack: a}
status:
  allocatable: {cpu: 96, nvidia.com/gpu: 8, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: a2
  labels: {gpu: h100, rack: a}
status:
  allocatable: {cpu: 96, nvidia.com/gpu: 8, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: b1
  labels: {gpu: h100, rack: b}
status:
  allocatable: {cpu: 96, nvidia.com/gpu: 8, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: b2
  labels: {gpu: h100, rack: b}
status:
  allocatable: {cpu: 96, nvidia.com/gpu: 8, pods: 110}
