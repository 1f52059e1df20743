apiVersion: v1
kind: Pod
metadata:
  name: train
  labels: {kueue.x-k8s.io/queue-name: experiments}
spec:
  containers:
    - name: main
      image: example.com/train:1
      resources:
        requests: {cpu: "6"}
