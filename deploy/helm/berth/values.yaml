# docs/install.md says what each value does.

image:
  repository: berth
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

database:
  # A Secret that holds the URL of an existing Postgres. With none, a single server keeps SQLite on a volume.
  secretName: ""
  secretKey: database-url
  sqlite:
    size: 20Gi
    storageClassName: ""

access:
  # Entries for the access file, besides the chart's own admin, viewer and bridge.
  callers: []
  # Your own Secret, with the keys access.yaml and bridge-token, in place of the chart's.
  secretName: ""

server:
  replicas: 2
  # The names by which a proxy serves the console.
  httpHosts: []
  # A Secret with tls.crt, tls.key and ca.crt, which turns TLS on for gRPC and HTTP.
  tlsSecretName: ""
  resources:
    requests: {cpu: 500m, memory: 256Mi}
  env: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

# It runs if placements or pods is on. Until then the release has no rights in the cluster.
bridge:
  placements: false
  pods: false
  shadow: false
  schedulerName: berth
  replicas: 2
  webhook:
    enabled: false
    failurePolicy: Fail
    # Besides kube-system and the release's own.
    skipNamespaces: []
    # Your own Secret, with tls.crt and tls.key, in place of the chart's.
    secretName: ""
    # Who signed that certificate, in PEM. Empty means the Secret's ca.crt.
    caBundle: ""
    # Or the cert-manager Certificate, in the release's namespace, whose authority cert-manager is to inject.
    certManagerCertificate: ""
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  env: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
