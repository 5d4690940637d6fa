{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
{{- $name := base $path | trimSuffix ".json" | trimPrefix "rankwatch-" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "rankwatch.name" $ }}-dashboard-{{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (include "rankwatch.labels" $ | fromYaml) $.Values.dashboards.labels | toYaml | nindent 4 }}
  annotations: {{- toYaml $.Values.dashboards.annotations | nindent 4 }}
data:
  {{- /* The sidecar writes the dashboards of all charts into one folder. */}}
  rankwatch-{{ $name }}.json: {{ $.Files.Get $path | quote }}
{{- else }}
{{- fail "files/dashboards has no dashboards: is the link intact?" }}
{{- end }}
{{- end }}
