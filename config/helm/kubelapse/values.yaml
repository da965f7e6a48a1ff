# Build it from the Dockerfile, and push it to your own registry. Without a tag or digest, it gets the chart's version.
image: ""
imagePullSecrets: []

# serve: collectors and dashboard. collect: no dashboard. dashboard: no collectors, and no permissions.
mode: serve
# Its name in the store. Needed with a database, which other clusters may share.
clusterName: ""
# More than one needs a database. Further collectors stand by.
replicas: 1

rbac:
  # Empty: the whole cluster. Otherwise only these namespaces, by exact name, and then no nodes can be named.
  namespaces: []
  # With namespaces: also read nodes, volumes, storage classes and the definitions of custom resources, which are cluster-wide.
  nodes: false
  # Read ConfigMaps, to say which of their keys changed. No value is kept.
  configMaps: true
  # Read Argo CD's and Flux's objects, to say which revision they deployed.
  gitOps: true
  # Scalable custom resources, such as {group: argoproj.io, resources: [rollouts]}.
  customResources: []

store:
  # A Secret whose key `url` is a PostgreSQL URL. Without it the history is on a volume.
  databaseSecret: ""
  size: 5Gi
  storageClassName: ""

access:
  # A Secret with the key `password`. Or set trusted_header and trusted_proxies under settings, or allowAnonymous.
  passwordSecret: ""
  allowAnonymous: false

# The settings file: exports, incidents, notifications and so on.
settings: {}
# Secrets whose keys become variables, for ${NAME} in the settings and for S3.
envFromSecrets: []

# Enough for 5,000 nodes and 150,000 pods: see docs/performance.md.
resources:
  requests: {cpu: 50m, memory: 400Mi}
  limits: {memory: 1Gi}

# Every address: IPv4, IPv6 or both, whichever the pod has.
address: "::"

nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podAnnotations: {}
podLabels: {}
serviceAccount:
  # Such as a cloud role for S3.
  annotations: {}

# It runs under any uid. The image's own is 65532.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
# Leaves fsGroup to OpenShift. `helm install` finds that out by itself, and `helm template` does not.
openshift: false

# More containers, such as oauth2-proxy (see docs/security.md), and the Service's ports for them.
sidecars: []
service:
  extraPorts: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# These two need the Prometheus Operator. Its selectors often want a label, such as release: prometheus.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
