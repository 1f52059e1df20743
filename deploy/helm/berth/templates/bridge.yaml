{{- $bridge := .Values.bridge }}
{{- if or $bridge.placements $bridge.pods }}
{{- $name := include "berth.name" . }}
{{- $this := list . "bridge" }}
{{- $tls := .Values.server.tlsSecretName }}
{{- $annotations := deepCopy $bridge.podAnnotations }}
{{- if not .Values.access.secretName }}
  {{- /* A bridge reads its token at start, so a new one has to replace the pods. */}}
  {{- include "berth.makeTokens" . }}
  {{- $_ := set $annotations "checksum/token" (sha256sum .Values.tokens.bridge | trunc 12) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-bridge
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "berth.labels" $this | nindent 4 }}
spec:
  {{- if $bridge.shadow }}
  # A shadow takes no lease, so a second one would mirror and report everything again.
  replicas: {{ min 1 $bridge.replicas }}
  strategy: {type: Recreate}
  {{- else }}
  replicas: {{ $bridge.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- end }}
  selector:
    matchLabels: {{- include "berth.selector" $this | nindent 6 }}
  template:
    metadata:
      labels: {{- include "berth.labels" $this | nindent 8 }}
      annotations: {{ toJson $annotations }}
    spec:
      serviceAccountName: {{ $name }}-bridge
      {{- include "berth.pod" $this | nindent 6 }}
      containers:
        - name: bridge
          {{- include "berth.container" $this | nindent 10 }}
          args:
            - bridge
            - --server={{ if $tls }}https{{ else }}http{{ end }}://{{ $name }}.{{ .Release.Namespace }}.svc:50051
            - --token-file=/etc/berth/access/token
            - --metrics-listen=0.0.0.0:9464
            - --log-format=json
            - --scheduler-name={{ $bridge.schedulerName }}
            {{- range list "placements" "pods" "shadow" }}
            {{- if get $bridge . }}
            - --{{ . }}
            {{- end }}
            {{- end }}
            {{- if $tls }}
            - --certificate-authority=/etc/berth/tls/ca.crt
            {{- end }}
            {{- if $bridge.webhook.enabled }}
            - --webhook-listen=0.0.0.0:9443
            - --webhook-cert=/etc/berth/webhook/tls.crt
            - --webhook-key=/etc/berth/webhook/tls.key
            {{- end }}
          {{- with $bridge.env }}
          env: {{ toJson . }}
          {{- end }}
          ports:
            - {name: metrics, containerPort: 9464}
            {{- if $bridge.webhook.enabled }}
            - {name: webhook, containerPort: 9443}
            {{- end }}
          volumeMounts:
            - {name: access, mountPath: /etc/berth/access, readOnly: true}
            {{- if $tls }}
            - {name: tls, mountPath: /etc/berth/tls, readOnly: true}
            {{- end }}
            {{- if $bridge.webhook.enabled }}
            - {name: webhook, mountPath: /etc/berth/webhook, readOnly: true}
            {{- end }}
            {{- range $bridge.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: access
          secret:
            secretName: {{ include "berth.accessSecret" . | quote }}
            items: [{key: bridge-token, path: token}]
        {{- if $tls }}
        - name: tls
          secret:
            secretName: {{ quote $tls }}
            items: [{key: ca.crt, path: ca.crt}]
        {{- end }}
        {{- if $bridge.webhook.enabled }}
        - name: webhook
          secret: {secretName: {{ include "berth.webhookSecret" . | quote }}}
        {{- end }}
        {{- range $bridge.volumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-bridge
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "berth.labels" $this | nindent 4 }}
spec:
  selector: {{- include "berth.selector" $this | nindent 4 }}
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
    {{- if $bridge.webhook.enabled }}
    - {name: webhook, port: 443, targetPort: webhook}
    {{- end }}
{{- else if $bridge.shadow }}
{{- fail "bridge.shadow needs bridge.placements or bridge.pods" }}
{{- end }}
