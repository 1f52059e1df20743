apiVersion: v1
kind: Pod
metadata:
  name: tune
  labels: {kueue.x-k8s.io/queue-name: experiments}
spec:
  containers:
    - name: main
      image: example.com/tune:1
      resources:
        requests: {cpu: "4"}
