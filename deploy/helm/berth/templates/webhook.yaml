{{- $webhook := .Values.bridge.webhook }}
{{- if $webhook.enabled }}
{{- if not .Values.bridge.pods }}
  {{- fail "bridge.webhook.enabled needs bridge.pods" }}
{{- else if .Values.bridge.shadow }}
  {{- fail "bridge.webhook.enabled changes pods, so it cannot go with bridge.shadow" }}
{{- else if and (or $webhook.caBundle $webhook.certManagerCertificate) (not $webhook.secretName) }}
  {{- fail "bridge.webhook.caBundle and bridge.webhook.certManagerCertificate need bridge.webhook.secretName" }}
{{- end }}
{{- $service := print (include "berth.name" .) "-bridge" }}
{{- $labels := include "berth.labels" (list . "bridge") }}
{{- $files := (lookup "v1" "Secret" .Release.Namespace (include "berth.webhookSecret" .)).data | default dict }}
{{- if not $webhook.secretName }}
{{- if not $files }}
  {{- /* The authority's key is not kept, so it can never sign anything else. */}}
  {{- $authority := genCA "berth-webhook" 3650 }}
  {{- $leaf := genSignedCert $service nil (list (printf "%s.%s.svc" $service .Release.Namespace)) 3650 $authority }}
  {{- $files = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ include "berth.webhookSecret" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- nindent 4 $labels }}
data: {{ toJson $files }}
---
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "berth.clusterName" . }}
  labels: {{- nindent 4 $labels }}
  {{- with $webhook.certManagerCertificate }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/{{ . }}
  {{- end }}
webhooks:
  - name: {{ $service }}.{{ .Release.Namespace }}.svc
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: {{ $service }}, namespace: {{ quote .Release.Namespace }}, port: 443, path: /admit}
      {{- if not $webhook.certManagerCertificate }}
      caBundle: {{ b64enc $webhook.caBundle | default (get $files "ca.crt") | required
        "no ca.crt was found in bridge.webhook.secretName: set bridge.webhook.caBundle or bridge.webhook.certManagerCertificate" }}
      {{- end }}
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
    # While the bridge is down, the cluster's own pods and Berth's must still start, and so must other schedulers'.
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ concat (list "kube-system" .Release.Namespace) $webhook.skipNamespaces | uniq | toJson }}
    matchConditions:
      - name: scheduled-by-berth
        expression: object.spec.schedulerName == {{ quote .Values.bridge.schedulerName }}
    failurePolicy: {{ $webhook.failurePolicy }}
    # A later webhook may add a container, which needs its defaults and limits too.
    reinvocationPolicy: IfNeeded
    sideEffects: None
    timeoutSeconds: 10
{{- end }}
