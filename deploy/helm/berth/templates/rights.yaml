{{- $bridge := .Values.bridge }}
{{- if or $bridge.placements $bridge.pods }}
{{- $account := print (include "berth.name" .) "-bridge" }}
{{- $labels := include "berth.labels" (list . "bridge") }}
{{- $ocm := "cluster.open-cluster-management.io" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- nindent 4 $labels }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "berth.clusterName" . }}
  labels: {{- nindent 4 $labels }}
rules:
  # Its UID marks what is mirrored as this cluster's.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]

  {{- /* What is mirrored, by API group. A shadow gets no more. */}}
  {{- $mirrored := dict }}
  {{- if $bridge.pods }}
    {{- $mirrored = dict
      "" "namespaces nodes persistentvolumeclaims persistentvolumes pods replicationcontrollers services"
      "apps" "replicasets statefulsets"
      "node.k8s.io" "runtimeclasses"
      "policy" "poddisruptionbudgets"
      "scheduling.k8s.io" "priorityclasses"
      "storage.k8s.io" "storageclasses" }}
  {{- end }}
  {{- if $bridge.placements }}
    {{- $_ := set $mirrored $ocm
      "addonplacementscores managedclusters managedclustersetbindings managedclustersets placementdecisions placements" }}
  {{- end }}
  {{- range $group, $resources := $mirrored }}
  - apiGroups: [{{ quote $group }}]
    resources: {{ splitList " " $resources | toJson }}
    verbs: [get, list, watch]
  {{- end }}

  {{- if not $bridge.shadow }}
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  {{- if $bridge.placements }}
  - apiGroups: [{{ $ocm }}]
    resources: [placementdecisions]
    verbs: [create, update, delete]
  # The finalizers, because a page's reference to its owner has blockOwnerDeletion.
  - apiGroups: [{{ $ocm }}]
    resources: [placementdecisions/status, placements/status, placements/finalizers]
    verbs: [update]
  {{- end }}
  {{- if $bridge.pods }}
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction]
    verbs: [create]
  # To lift a queue's gate, to report Unschedulable, and to tell a claim's provisioner the node.
  - apiGroups: [""]
    resources: [pods, pods/status, persistentvolumeclaims]
    verbs: [patch]
  # To preempt.
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "berth.clusterName" . }}
  labels: {{- nindent 4 $labels }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "berth.clusterName" . }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote .Release.Namespace }}}
{{- if not $bridge.shadow }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $account }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- nindent 4 $labels }}
rules:
  # Kubernetes cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames:
      {{- range list "placements" "pods" }}
      {{- if get $bridge . }}
      - {{ $bridge.schedulerName }}-{{ . }}
      {{- end }}
      {{- end }}
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $account }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- nindent 4 $labels }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $account }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
{{- end }}
