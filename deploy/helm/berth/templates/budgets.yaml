{{- range compact (list "server" (ternary "bridge" "" (or .Values.bridge.placements .Values.bridge.pods))) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "berth.name" $ }}-{{ . }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "berth.labels" (list $ .) | nindent 4 }}
spec:
  maxUnavailable: 1
  # While the store is down no pod is ready, and that must not hold up the drain of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "berth.selector" (list $ .) | nindent 6 }}
{{- end }}
