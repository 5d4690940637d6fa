{{- define "rankwatch.endpoint" -}}
port: metrics
# A series' own node, and captures such as {namespace}, must win over the target's labels.
honorLabels: true
relabelings:
  - {action: replace, targetLabel: job, replacement: rankwatch}
  # A pod's name and address change when it is replaced, which would start every series anew.
  - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_service_name]}
  - action: replace
    targetLabel: instance
    sourceLabels: [__meta_kubernetes_service_label_app_kubernetes_io_component, __meta_kubernetes_pod_node_name]
    regex: sensors;(.+)
  - {action: labeldrop, regex: pod|container|endpoint}
{{- end }}

{{- if .Values.serviceMonitor.enabled }}
{{- $own := include "rankwatch.endpoint" . | fromYaml }}
{{- $given := .Values.serviceMonitor.endpoint | default dict }}
{{- $relabelings := concat $own.relabelings ($given.relabelings | default list) }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "rankwatch.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "rankwatch.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "rankwatch.selector" . | nindent 6 }}
  endpoints: {{- merge (dict "relabelings" $relabelings) $own $given | list | toYaml | nindent 4 }}
{{- end }}
