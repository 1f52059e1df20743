{{- /* Short enough that every suffix fits in a Service's name. */ -}}
{{- define "berth.name" -}}
{{- ternary .Release.Name (print .Release.Name "-berth") (contains "berth" .Release.Name) | replace "." "-" | trunc 55 | trimSuffix "-" -}}
{{- end -}}

{{- /* For what has no namespace, so that releases in two namespaces may share a name. */ -}}
{{- define "berth.clusterName" -}}
{{ include "berth.name" . }}.{{ .Release.Namespace }}
{{- end -}}

{{- define "berth.accessSecret" -}}
{{ .Values.access.secretName | default (print (include "berth.name" .) "-access") }}
{{- end -}}

{{- define "berth.webhookSecret" -}}
{{ .Values.bridge.webhook.secretName | default (print (include "berth.name" .) "-webhook") }}
{{- end -}}

{{- /* This and the next three take a list: the root, and then "server" or "bridge". */ -}}
{{- define "berth.selector" -}}
app.kubernetes.io/name: berth
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "berth.labels" -}}
{{ include "berth.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end -}}

{{- define "berth.pod" -}}
{{- $values := (first .).Values -}}
# Kubernetes would add BERTH_* variables of its own.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- if and (eq (last .) "server") (not $values.database.secretName) }}
  # The image's group, so that it can write to a new volume.
  fsGroup: 65532
  {{- end }}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "berth.selector" . | nindent 8 }}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field, $value := pick (get $values (last .)) "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "berth.container" -}}
{{- $root := first . -}}
image: {{ print $root.Values.image.repository ":" ($root.Values.image.tag | default $root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
resources: {{ toJson (get $root.Values (last .)).resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 5
  timeoutSeconds: 3
# Not /readyz: a restart brings back neither Postgres nor the API server.
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: 5
  failureThreshold: 6
lifecycle:
  # Goes on answering until the Service has stopped sending it new connections.
  preStop:
    sleep: {seconds: 5}
{{- end -}}

{{- /*
Puts each caller's token in .Values.tokens: the one in the cluster, or else a new one. They are made once for all
templates, since the Secret and the bridge's checksum must agree.
*/ -}}
{{- define "berth.makeTokens" -}}
{{- if not .Values.tokens -}}
  {{- $stored := (lookup "v1" "Secret" .Release.Namespace (include "berth.accessSecret" .)).data | default dict -}}
  {{- $tokens := dict -}}
  {{- range list "admin" "viewer" "bridge" -}}
    {{- $_ := set $tokens . (get $stored (print . "-token") | b64dec | trim | default (randAlphaNum 43)) -}}
  {{- end -}}
  {{- $_ := set .Values "tokens" $tokens -}}
{{- end -}}
{{- end -}}
