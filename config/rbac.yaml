# What kubelapse reads. Bind it to your user or service account:
#   kubectl apply -f config/rbac.yaml
#   kubectl create clusterrolebinding kubelapse --clusterrole kubelapse --user NAME
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubelapse
rules:
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets, replicasets, controllerrevisions]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [replicationcontrollers, nodes, pods, events]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  # Names the budget that holds up a drain.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [list, watch]
  # These say why a claim is not bound.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  # Says which keys of a ConfigMap changed. No value is kept.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  # These say which revision Argo CD or Flux deployed.
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [list, watch]
  - apiGroups: [kustomize.toolkit.fluxcd.io, helm.toolkit.fluxcd.io]
    resources: [kustomizations, helmreleases]
    verbs: [list, watch]
  # Its uid tells one cluster from another.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  # Finds the namespaces that match a pattern, such as -n 'team-*', or a namespace selector.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # Says which fields of a custom resource hold its replicas: who wrote them, and whether it reports any.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  # For each scalable custom resource, add:
  # - apiGroups: [argoproj.io]
  #   resources: [rollouts, rollouts/scale]
  #   verbs: [get, list, watch]
