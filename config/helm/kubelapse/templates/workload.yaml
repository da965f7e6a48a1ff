{{- $values := .Values }}
{{- $name := quote .Release.Name }}
{{- $labels := dict "app.kubernetes.io/name" "kubelapse" "app.kubernetes.io/instance" .Release.Name | toJson }}
{{- $commands := dict "serve" (list "serve" "--port") "collect" (list "collect" "--metrics-port") "dashboard" (list "serve" "--no-collect" "--port") }}
{{- if not (hasKey $commands $values.mode) }}{{ fail "mode must be serve, collect or dashboard." }}{{ end }}
{{- if not (or $values.access.passwordSecret $values.access.allowAnonymous $values.settings.trusted_header) }}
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
{{- $needRestart := omit $merged "notifications" "exports" "reports" "targets" "maintenance" "incidents" | toYaml }}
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
  # A browser's downloads must reach the replica that holds its session.
  sessionAffinity: ClientIP
  ports: [{name: http, port: 8501, targetPort: http}]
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
      labels: {{ $labels }}
      annotations: {checksum/settings: {{ sha256sum $needRestart | quote }}}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: {{ ne $values.mode "dashboard" }}
      enableServiceLinks: false
      imagePullSecrets: {{ toJson $values.imagePullSecrets }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: kubelapse
          image: {{ required "Set image to your build of the Dockerfile." $values.image | quote }}
          args: {{ concat (get $commands $values.mode) (list "8501" "--address" "0.0.0.0") | toJson }}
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
      volumes:
        - {name: settings, configMap: {name: {{ $name }}}}
        - {name: tmp, emptyDir: {}}
        {{- if not $values.store.databaseSecret }}
        - {name: data, persistentVolumeClaim: {claimName: {{ $name }}}}
        {{- end }}
