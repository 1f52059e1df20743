apiVersion: v1
kind: Pod
metadata:
  name: evaluate
  labels: {kueue.x-k8s.io/queue-name: experiments}
spec:
  runtimeClassName: sandbox
  containers:
    - name: main
      image: example.com/evaluate:1
      resources:
        requests: {cpu: "3"}
