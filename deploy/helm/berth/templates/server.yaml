{{- $name := include "berth.name" . }}
{{- $this := list . "server" }}
{{- $server := .Values.server }}
{{- $postgres := .Values.database.secretName }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "berth.labels" $this | nindent 4 }}
spec:
  {{- if $postgres }}
  replicas: {{ $server.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- else }}
  # Only one process can have a SQLite store open.
  replicas: {{ min 1 $server.replicas }}
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {{- include "berth.selector" $this | nindent 6 }}
  template:
    metadata:
      labels: {{- include "berth.labels" $this | nindent 8 }}
      annotations: {{ toJson $server.podAnnotations }}
    spec:
      automountServiceAccountToken: false
      {{- include "berth.pod" $this | nindent 6 }}
      containers:
        - name: server
          {{- include "berth.container" $this | nindent 10 }}
          args:
            - serve
            - --listen=0.0.0.0:50051
            - --http-listen=0.0.0.0:8080
            - --metrics-listen=0.0.0.0:9464
            - --log-format=json
            - --access-file=/etc/berth/access/access.yaml
            {{- range $server.httpHosts }}
            - --http-host={{ . }}
            {{- end }}
            {{- if $server.tlsSecretName }}
            - --tls-cert=/etc/berth/tls/tls.crt
            - --tls-key=/etc/berth/tls/tls.key
            {{- end }}
            {{- if not $postgres }}
            - --data-dir=/var/lib/berth
            {{- end }}
          {{- if or $postgres $server.env }}
          env:
            {{- if $postgres }}
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef: {name: {{ quote $postgres }}, key: {{ quote .Values.database.secretKey }}}
            {{- end }}
            {{- range $server.env }}
            - {{ toJson . }}
            {{- end }}
          {{- end }}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9464}
          # Folders, not subPaths, so that an edit to a Secret reaches running replicas.
          volumeMounts:
            - {name: access, mountPath: /etc/berth/access, readOnly: true}
            {{- if $server.tlsSecretName }}
            - {name: tls, mountPath: /etc/berth/tls, readOnly: true}
            {{- end }}
            {{- if not $postgres }}
            - {name: data, mountPath: /var/lib/berth}
            {{- end }}
            {{- range $server.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        # The server gets the hashes, and none of the tokens.
        - name: access
          secret:
            secretName: {{ include "berth.accessSecret" . | quote }}
            items: [{key: access.yaml, path: access.yaml}]
        {{- with $server.tlsSecretName }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- if not $postgres }}
        - name: data
          persistentVolumeClaim: {claimName: {{ $name }}}
        {{- end }}
        {{- range $server.volumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "berth.labels" $this | nindent 4 }}
spec:
  selector: {{- include "berth.selector" $this | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc{{ if not $server.tlsSecretName }}, appProtocol: kubernetes.io/h2c{{ end }}}
    - {name: http, port: 8080, targetPort: http}
    - {name: metrics, port: 9464, targetPort: metrics}
{{- if $postgres }}
---
# Every replica, ready or not. While Postgres is down no replica is ready, and only this Service gives stale answers.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-any
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "berth.labels" $this | nindent 4 }}
spec:
  selector: {{- include "berth.selector" $this | nindent 4 }}
  publishNotReadyAddresses: true
  ports:
    - {name: grpc, port: 50051, targetPort: grpc{{ if not $server.tlsSecretName }}, appProtocol: kubernetes.io/h2c{{ end }}}
    - {name: http, port: 8080, targetPort: http}
{{- else }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "berth.labels" $this | nindent 4 }}
  # It holds the only copy of the queues, the settings and the history.
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.database.sqlite.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.database.sqlite.size }}}
{{- end }}
