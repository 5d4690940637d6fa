{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "rankwatch.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "rankwatch.labels" . | fromYaml) .Values.prometheusRule.labels | toYaml | nindent 4 }}
spec:
  {{- $rules := .Files.Get "files/alerts.yml" | fromYaml }}
  groups: {{- required "files/alerts.yml has no rules: is the link intact?" $rules.groups | toYaml | nindent 4 }}
{{- end }}
