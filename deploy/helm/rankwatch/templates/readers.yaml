{{- range $name, $reader := .Values.readers }}
{{- $role := mergeOverwrite (deepCopy $.Values.readerDefaults) $reader }}
{{- $component := printf "reader-%s" $name }}
{{- $object := printf "%s-%s" (include "rankwatch.name" $) $component }}
{{- /* Files at the top of the volume take the folder's name as their experiment. */}}
{{- $tree := printf "/results/%s" $name }}
{{- $args := list "serve" "--no-sensors" (printf "--listen=%s:%d" $role.listenHost (int $role.port)) }}
{{- range $role.paths }}
{{- $args = append $args (printf "%s/%s" $tree .) }}
{{- else }}
{{- $args = append $args $tree }}
{{- end }}
{{- $mounts := list (dict "name" "results" "mountPath" $tree "readOnly" true) }}
{{- $volumes := list (merge (dict "name" "results") $role.volume) }}
{{- $annotations := dict }}
{{- with $role.config }}
{{- $args = append $args "--config=/etc/rankwatch/config/rankwatch.yml" }}
{{- $mounts = append $mounts (dict "name" "config" "mountPath" "/etc/rankwatch/config" "readOnly" true) }}
{{- $volumes = append $volumes (dict "name" "config" "configMap" (dict "name" $object)) }}
{{- /* The file is read once, so a change must replace the pod. */}}
{{- $annotations = dict "checksum/config" (toYaml . | sha256sum) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $object }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "rankwatch.labels" $ | nindent 4 }}
data:
  rankwatch.yml: {{ toYaml . | quote }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $object }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "rankwatch.labels" $ | nindent 4 }}
spec:
  # Two pods on one tree would serve each series twice.
  replicas: 1
  strategy: {type: Recreate}
  {{- include "rankwatch.workload" (dict "root" $ "component" $component "role" $role "annotations" $annotations
    "spec" dict "args" $args "env" list "mounts" $mounts "volumes" $volumes) | nindent 2 }}
---
{{ include "rankwatch.service" (dict "root" $ "component" $component "port" $role.port) }}
{{- end }}
