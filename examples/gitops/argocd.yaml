# For kubectl, on the cluster that runs Argo CD: one Application for each cluster that Berth chooses for checkout.
apiVersion: v1
kind: ConfigMap
metadata:
  name: berth
  namespace: argocd
data:
  # The address of `berth serve --http-listen`.
  baseUrl: http://berth.berth.svc:8080
  # The key `token` of the Secret `berth`, which holds the token of a viewer.
  token: $berth:token
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: checkout
  namespace: argocd
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
    - plugin:
        configMapRef: {name: berth}
        input:
          parameters: {namespace: default, placement: checkout}
        # Argo CD polls, and by default only every 30 minutes.
        requeueAfterSeconds: 15
  template:
    metadata:
      name: "checkout-{{.cluster}}"
    spec:
      project: default
      source:
        repoURL: https://git.example.com/shop.git
        targetRevision: main
        path: charts/checkout
        helm:
          parameters:
            - {name: replicaCount, value: "{{.replicas}}"}
            - {name: region, value: "{{.labels.region}}"}
      destination:
        # Argo CD must know each cluster by the name that it has in Berth.
        name: "{{.cluster}}"
        namespace: checkout
      syncPolicy:
        automated: {prune: true}
        syncOptions: [CreateNamespace=true]
