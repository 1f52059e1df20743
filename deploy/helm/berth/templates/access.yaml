{{- if not .Values.access.secretName }}
{{- include "berth.makeTokens" . }}
{{- $callers := list }}
{{- /* No lesser role than admin may create the targets that the bridge mirrors. */}}
{{- range $name, $role := dict "admin" "admin" "viewer" "viewer" "bridge" "admin" }}
  {{- $hash := print "sha256:" (get $.Values.tokens $name | sha256sum) }}
  {{- $callers = append $callers (dict "name" $name "role" $role "tokenHash" $hash) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "berth.accessSecret" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "berth.labels" (list . "server") | nindent 4 }}
data:
  access.yaml: {{ dict "callers" (concat $callers .Values.access.callers) | toYaml | b64enc }}
  {{- range $name, $token := .Values.tokens }}
  {{ $name }}-token: {{ b64enc $token }}
  {{- end }}
{{- else if .Values.access.callers }}
{{- fail "access.callers has no effect with access.secretName: list them in that Secret's access.yaml" }}
{{- end }}
