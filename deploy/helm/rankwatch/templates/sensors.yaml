{{- if .Values.sensors.enabled }}
{{- $role := .Values.sensors }}
{{- /* chronyd is named because /run/chrony, which would give it away, is not in the container. */}}
{{- $args := list "serve" (printf "--listen=$(POD_IP):%d" (int $role.port)) "--node=$(NODE_NAME)" "--chrony=127.0.0.1:323" }}
{{- $env := list
  (dict "name" "NODE_NAME" "valueFrom" (dict "fieldRef" (dict "fieldPath" "spec.nodeName")))
  (dict "name" "POD_IP" "valueFrom" (dict "fieldRef" (dict "fieldPath" "status.podIP"))) }}
{{- if $role.nvidia }}
{{- $env = append $env (dict "name" "NVIDIA_VISIBLE_DEVICES" "value" "all") }}
{{- $env = append $env (dict "name" "NVIDIA_DRIVER_CAPABILITIES" "value" "utility") }}
{{- end }}
{{- $mounts := list }}
{{- $volumes := list }}
{{- with $role.windowsVolume }}
{{- $args = append $args "--windows=/windows" }}
{{- $mounts = list (dict "name" "windows" "mountPath" "/windows") }}
{{- $volumes = list (merge (dict "name" "windows") .) }}
{{- end }}
{{- $spec := dict "hostNetwork" true "dnsPolicy" "ClusterFirstWithHostNet" }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "rankwatch.name" . }}-sensors
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "rankwatch.labels" . | nindent 4 }}
spec:
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  {{- include "rankwatch.workload" (dict "root" . "component" "sensors" "role" $role "annotations" dict
    "spec" $spec "args" $args "env" $env "mounts" $mounts "volumes" $volumes) | nindent 2 }}
---
{{ include "rankwatch.service" (dict "root" . "component" "sensors" "port" $role.port) }}
{{- end }}
