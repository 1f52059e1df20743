# Needs an image in your registry and a Secret named berth: see docs/install.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: berth
  labels: {app.kubernetes.io/name: berth}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: berth}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: berth}
    spec:
      automountServiceAccountToken: false
      # Kubernetes would add BERTH_* variables of its own.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: berth}
      containers:
        - name: berth
          image: registry.example.com/berth:0.2.0
          env:
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef: {name: berth, key: database-url}
            - {name: BERTH_ACCESS_FILE, value: /etc/berth/access.yaml}
            - {name: BERTH_LOG_FORMAT, value: json}
            - {name: BERTH_METRICS_LISTEN, value: "0.0.0.0:9464"}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9464}
          startupProbe:
            grpc: {port: 50051}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            grpc: {port: 50051}
            periodSeconds: 5
          # Not the health service: restarting a replica does not bring its store back.
          livenessProbe:
            tcpSocket: {port: grpc}
          lifecycle:
            # Goes on answering until the Service has stopped sending it new connections.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 500m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # The folder, not a subPath, so that an edit to the Secret reaches running replicas.
            - {name: access, mountPath: /etc/berth, readOnly: true}
      volumes:
        - name: access
          secret:
            secretName: berth
            items: [{key: access.yaml, path: access.yaml}]
---
apiVersion: v1
kind: Service
metadata:
  name: berth
  labels: {app.kubernetes.io/name: berth}
spec:
  selector: {app.kubernetes.io/name: berth}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: kubernetes.io/h2c}
    - {name: metrics, port: 9464, targetPort: metrics}
---
# Every replica, ready or not. While Postgres is down no replica is ready, and only this Service gives stale answers.
apiVersion: v1
kind: Service
metadata:
  name: berth-any
  labels: {app.kubernetes.io/name: berth}
spec:
  selector: {app.kubernetes.io/name: berth}
  publishNotReadyAddresses: true
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: kubernetes.io/h2c}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: berth
  labels: {app.kubernetes.io/name: berth}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: berth}
