{{- range list
  (dict "kind" "Deployment" "name" "web" "image" (print "registry.example.com/web:" .Values.tag))
  (dict "kind" "DaemonSet" "name" "agent" "image" (print "registry.example.com/agent:" .Values.tag))
  (dict "kind" "StatefulSet" "name" "db" "image" "postgres:17")
}}
---
apiVersion: apps/v1
kind: {{ .kind }}
metadata:
  name: {{ .name }}
  labels:
    app.kubernetes.io/instance: {{ $.Release.Name }}
    helm.sh/chart: {{ $.Chart.Name }}-{{ $.Chart.Version }}
spec:
  {{- if eq .kind "StatefulSet" }}
  serviceName: {{ .name }}
  {{- end }}
  selector:
    matchLabels: {app: {{ .name }}}
  template:
    metadata:
      labels: {app: {{ .name }}}
    spec:
      containers:
        - name: main
          image: {{ .image | quote }}
          {{- if ne .kind "DaemonSet" }}
          envFrom: [{configMapRef: {name: settings}}]
          {{- end }}
{{- end }}
