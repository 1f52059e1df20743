apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
  labels: {kueue.x-k8s.io/queue-name: vision}
spec:
  parallelism: 4
  template:
    metadata:
      annotations: {kueue.x-k8s.io/podset-required-topology: rack}
    spec:
      restartPolicy: Never
      containers:
        - name: worker
          image: trainer:1
          resources:
            limits: {nvidia.com/gpu: 4}
