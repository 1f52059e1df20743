apiVersion: batch/v1
kind: Job
metadata:
  name: pretrain
  labels: {kueue.x-k8s.io/queue-name: vision}
spec:
  parallelism: 2
  template:
    metadata:
      annotations: {kueue.x-k8s.io/podset-required-topology: rack}
    spec:
      restartPolicy: Never
      containers:
        - name: worker
          image: trainer:1
          resources:
            limits: {nvidia.com/gpu: 8}
