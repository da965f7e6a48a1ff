{{- $own := dict "app.kubernetes.io/name" "kubelapse" "app.kubernetes.io/instance" .Release.Name }}
{{- $job := printf "job=%q" .Release.Name }}
{{- if .Values.serviceMonitor.enabled }}
{{- if not (or .Values.access.passwordSecret (and .Values.access.allowAnonymous (not (or .Values.settings.trusted_header .Values.settings.access)))) }}
{{- fail "Prometheus cannot sign in through a proxy, and has no token. With serviceMonitor.enabled, set access.passwordSecret too." }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {name: {{ quote .Release.Name }}, labels: {{ merge (deepCopy $own) .Values.serviceMonitor.labels | toJson }}}
spec:
  selector: {matchLabels: {{ toJson $own }}}
  endpoints:
    - port: http
      interval: {{ quote .Values.serviceMonitor.interval }}
      # Otherwise kubelapse's own namespace would replace each workload's.
      honorLabels: true
      {{- with .Values.access.passwordSecret }}
      authorization: {credentials: {name: {{ quote . }}, key: password}}
      {{- end }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {name: {{ quote .Release.Name }}, labels: {{ merge (deepCopy $own) .Values.prometheusRule.labels | toJson }}}
spec:
  groups:
    - name: kubelapse
      rules:
        - alert: KubelapseDown
          expr: absent(kubelapse_cluster_observed{ {{- $job -}} })
          for: 5m
          labels: {severity: critical}
          annotations: {summary: "kubelapse reports on no cluster, so nobody hears of incidents."}
        - alert: KubelapseClusterNotObserved
          expr: max by (cluster) (kubelapse_cluster_observed{ {{- $job -}} }) == 0
          for: 5m
          labels: {severity: critical}
          annotations: {summary: {{ quote "kubelapse is not observing {{ $labels.cluster }}." }}}
        - alert: KubelapseFailing
          expr: max by (cluster, subject) (kubelapse_problem{ {{- $job }}, state="failing"})
          for: 15m
          labels: {severity: warning}
          annotations: {summary: {{ quote "kubelapse's {{ $labels.subject }} is failing. Run 'kubelapse doctor'." }}}
        - alert: KubelapseCriticalIncident
          expr: max by (cluster, namespace) (kubelapse_namespace_open_incidents{ {{- $job }}, severity="critical"})
          labels: {severity: critical}
          annotations: {summary: {{ quote "{{ $labels.namespace }} in {{ $labels.cluster }} has a critical incident." }}}
        - alert: KubelapseTargetMissed
          expr: max by (target, cluster, namespace, kind, name) (kubelapse_target_met_without_planned{ {{- $job -}} }) == 0
          labels: {severity: warning}
          annotations: {summary: {{ quote "{{ $labels.namespace }}/{{ $labels.name }} has missed the target {{ $labels.target }}." }}}
{{- end }}
