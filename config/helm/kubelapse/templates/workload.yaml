{{- $values := .Values }}
{{- $name := quote .Release.Name }}
{{- $labels := dict "app.kubernetes.io/name" "kubelapse" "app.kubernetes.io/instance" .Release.Name | toJson }}
{{- $commands := dict "serve" (list "serve" "--port") "collect" (list "collect" "--metrics-port") "dashboard" (list "serve" "--no-collect" "--port") }}
{{- if not (hasKey $commands $values.mode) }}{{ fail "mode must be serve, collect or dashboard." }}{{ end }}
{{- if not (or $values.access.passwordSecret $values.access.allowAnonymous $values.settings.trusted_header $values.settings.access) }}
{{- fail "Set access.passwordSecret, settings.trusted_header or access.allowAnonymous." }}
{{- end }}
{{- if and (not $values.store.databaseSecret) (or (gt (int $values.replicas) 1) (eq $values.mode "dashboard")) }}
{{- fail "Several replicas, or a dashboard alone, need store.databaseSecret." }}
{{- end }}
{{- if and $values.settings.trusted_header (not $values.settings.trusted_proxies) }}
{{- fail "settings.trusted_header needs settings.trusted_proxies." }}
{{- end }}
{{- if and $values.store.databaseSecret (ne $values.mode "dashboard") (not $values.clusterName) }}
{{- fail "With store.databaseSecret, set clusterName to a name that no other cluster has." }}
{{- end }}
{{- $given := dict "cluster_name" (default "in-cluster" $values.clusterName) "namespaces" $values.rbac.namespaces "allow_anonymous" $values.access.allowAnonymous "standby" true }}
{{- $merged := mergeOverwrite $given $values.settings }}
{{- $settings := toYaml $merged }}
{{- /* kubelapse takes in an edit of these while it runs, and a restart would leave a gap. */}}
{{- $needRestart := omit $merged "notifications" "exports" "reports" "targets" "maintenance" "incidents" "access" | toYaml }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}, labels: {{ $labels }}}
data:
  config.yaml: {{ quote $settings }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}, labels: {{ $labels }}}
spec:
  selector: {{ $labels }}
  ipFamilyPolicy: PreferDualStack
  ports: {{ concat (list (dict "name" "http" "port" 8501 "targetPort" "http")) $values.service.extraPorts | toJson }}
{{- if not $values.store.databaseSecret }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}
  labels: {{ $labels }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ quote $values.store.size }}}}
  {{- with $values.store.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}, labels: {{ $labels }}}
spec:
  replicas: {{ $values.replicas }}
  strategy: {type: {{ if $values.store.databaseSecret }}RollingUpdate{{ else }}Recreate{{ end }}}
  selector: {matchLabels: {{ $labels }}}
  template:
    metadata:
      labels: {{ merge (fromJson $labels) $values.podLabels | toJson }}
      annotations: {{ merge (dict "checksum/settings" (sha256sum $needRestart)) $values.podAnnotations | toJson }}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: {{ ne $values.mode "dashboard" }}
      enableServiceLinks: false
      imagePullSecrets: {{ toJson $values.imagePullSecrets }}
      {{- $security := deepCopy $values.podSecurityContext }}
      {{- /* OpenShift picks the ids itself. Elsewhere the volume needs a group that the pod has. */}}
      {{- $isOpenShift := or $values.openshift (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
      {{- if not (or $isOpenShift $values.store.databaseSecret (hasKey $security "fsGroup")) }}
      {{- $_ := set $security "fsGroup" 65532 }}
      {{- end }}
      securityContext: {{ toJson $security }}
      nodeSelector: {{ toJson $values.nodeSelector }}
      tolerations: {{ toJson $values.tolerations }}
      affinity: {{ toJson $values.affinity }}
      {{- with $values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      containers:
        - name: kubelapse
          {{- $image := required "Set image to your build of the Dockerfile." $values.image }}
          image: {{ contains ":" (base $image) | ternary $image (print $image ":" $.Chart.AppVersion) | quote }}
          args: {{ concat (get $commands $values.mode) (list "8501" "--address" $values.address) | toJson }}
          env:
            - {name: HOME, value: /tmp}
            - {name: KUBELAPSE_CONFIG, value: /etc/kubelapse/config.yaml}
            - name: KUBELAPSE_STORE
              {{- with $values.store.databaseSecret }}
              valueFrom: {secretKeyRef: {name: {{ quote . }}, key: url}}
              {{- else }}
              value: /data/history.db
              {{- end }}
            {{- with $values.access.passwordSecret }}
            - name: KUBELAPSE_PASSWORD
              valueFrom: {secretKeyRef: {name: {{ quote . }}, key: password}}
            {{- end }}
            {{- range $values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          envFrom: [{{ range $values.envFromSecrets }}{secretRef: {name: {{ quote . }}}}, {{ end }}]
          ports: [{name: http, containerPort: 8501}]
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 150}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 10}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 10}
          resources: {{ toJson $values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/kubelapse, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if not $values.store.databaseSecret }}
            - {name: data, mountPath: /data}
            {{- end }}
            {{- range $values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
        {{- range $values.sidecars }}
        - {{ toJson . }}
        {{- end }}
      volumes:
        {{- range $values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
        - {name: settings, configMap: {name: {{ $name }}}}
        - {name: tmp, emptyDir: {}}
        {{- if not $values.store.databaseSecret }}
        - {name: data, persistentVolumeClaim: {claimName: {{ $name }}}}
        {{- end }}
