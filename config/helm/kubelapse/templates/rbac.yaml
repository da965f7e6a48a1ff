{{- define "kubelapse.namespacedRules" }}
  - {apiGroups: [apps], resources: [daemonsets, deployments, statefulsets, replicasets, controllerrevisions], verbs: [list, watch]}
  - {apiGroups: [""], resources: [replicationcontrollers, pods, events, persistentvolumeclaims], verbs: [list, watch]}
  {{- if .Values.rbac.configMaps }}
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
  {{- end }}
  {{- if .Values.rbac.gitOps }}
  - {apiGroups: [argoproj.io], resources: [applications], verbs: [list, watch]}
  - {apiGroups: [kustomize.toolkit.fluxcd.io, helm.toolkit.fluxcd.io], resources: [kustomizations, helmreleases], verbs: [list, watch]}
  {{- end }}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list, watch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  {{- range .Values.rbac.customResources }}
  {{- if or (not .group) (contains "*" .group) }}{{ fail "Each of rbac.customResources needs its own API group, without *." }}{{ end }}
  - {apiGroups: [{{ quote .group }}], resources: {{ toJson .resources }}, verbs: [get, list, watch]}
  - {apiGroups: [{{ quote .group }}], resources: [{{ range .resources }}{{ printf "%s/scale" . | quote }}, {{ end }}], verbs: [get]}
  {{- end }}
{{- end }}
{{- define "kubelapse.subjects" }}
subjects:
  - {kind: ServiceAccount, name: {{ quote .Release.Name }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
{{- $name := printf "%s-%s" .Release.Namespace .Release.Name | quote }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote .Release.Name }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
{{- if ne .Values.mode "dashboard" }}
{{- range .Values.rbac.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ $name }}, namespace: {{ quote . }}}
rules:
{{- include "kubelapse.namespacedRules" $ }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ $name }}, namespace: {{ quote . }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
{{- include "kubelapse.subjects" $ }}
{{- end }}
{{- if or (not .Values.rbac.namespaces) .Values.rbac.nodes }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $name }}}
rules:
  - {apiGroups: [""], resources: [nodes, persistentvolumes], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list, watch]}
  - {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [list, watch]}
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
  {{- if .Values.rbac.customResources }}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get]}
  {{- end }}
  {{- if not .Values.rbac.namespaces }}
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  {{- include "kubelapse.namespacedRules" . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ $name }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
{{- include "kubelapse.subjects" . }}
{{- end }}
{{- end }}
