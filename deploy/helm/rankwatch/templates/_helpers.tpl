{{/* Short enough that "-reader-" and a reader's name fit in the 63 characters of a Service. */}}
{{- define "rankwatch.name" -}}
{{- $name := ternary .Release.Name (printf "%s-rankwatch" .Release.Name) (contains "rankwatch" .Release.Name) -}}
{{- if gt (len $name) 35 -}}
{{- printf "%s-%s" (trunc 28 $name) (sha256sum $name | trunc 6) -}}
{{- else -}}
{{- $name -}}
{{- end -}}
{{- end }}

{{- define "rankwatch.selector" -}}
app.kubernetes.io/name: rankwatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "rankwatch.labels" -}}
{{ include "rankwatch.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes root, component and port. */}}
{{- define "rankwatch.service" -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "rankwatch.name" .root }}-{{ .component }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels:
    {{- include "rankwatch.labels" .root | nindent 4 }}
    app.kubernetes.io/component: {{ .component }}
spec:
  clusterIP: None
  selector:
    {{- include "rankwatch.selector" .root | nindent 4 }}
    app.kubernetes.io/component: {{ .component }}
  ports:
    - {name: metrics, port: {{ .port }}, targetPort: metrics}
{{- end }}

{{/*
The selector and pod of either role. Takes root, component, role (its values), and what the role adds:
annotations, spec, args, env, mounts and volumes.
*/}}
{{- define "rankwatch.workload" -}}
{{- $values := .root.Values }}
{{- $args := concat .args (.role.args | default list) }}
{{- $mounts := .mounts }}
{{- $volumes := .volumes }}
{{- with $values.webConfigSecret }}
{{- $args = append $args "--web.config.file=/etc/rankwatch/web/web.yml" }}
{{- $mounts = append $mounts (dict "name" "web" "mountPath" "/etc/rankwatch/web" "readOnly" true) }}
{{- $volumes = append $volumes (dict "name" "web" "secret" (dict "secretName" .)) }}
{{- end }}
{{- $user := dict "runAsNonRoot" true "runAsUser" 65532 "runAsGroup" 65532 "seccompProfile" (dict "type" "RuntimeDefault") -}}
selector:
  matchLabels:
    {{- include "rankwatch.selector" .root | nindent 4 }}
    app.kubernetes.io/component: {{ .component }}
template:
  metadata:
    labels:
      {{- include "rankwatch.labels" .root | nindent 6 }}
      app.kubernetes.io/component: {{ .component }}
    annotations: {{- merge .annotations (.role.podAnnotations | default dict) | toYaml | nindent 6 }}
  spec:
    automountServiceAccountToken: false
    enableServiceLinks: false
    securityContext: {{- mergeOverwrite $user (.role.podSecurityContext | default dict) | toYaml | nindent 6 }}
    {{- $spec := merge .spec (pick .role "priorityClassName" "runtimeClassName" "nodeSelector" "affinity" "tolerations") }}
    {{- range $key, $value := merge $spec (dict "imagePullSecrets" $values.image.pullSecrets "volumes" $volumes) }}
    {{- if $value }}
    {{- dict $key $value | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
    containers:
      - name: rankwatch
        {{- $repository := required "set image.repository to where you pushed the image" $values.image.repository }}
        image: {{ printf "%s:%s" $repository ($values.image.tag | default .root.Chart.AppVersion) | quote }}
        imagePullPolicy: {{ $values.image.pullPolicy }}
        args: {{- toYaml $args | nindent 10 }}
        env: {{- concat .env ($values.env | default list) | default list | toYaml | nindent 10 }}
        envFrom: {{- $values.envFrom | default list | toYaml | nindent 10 }}
        ports:
          - {name: metrics, containerPort: {{ .role.port }}}
        {{- if $values.webConfigSecret }}
        {{- /* The kubelet has no client certificate, and the chart cannot see whether TLS is on. */}}
        livenessProbe: {tcpSocket: {port: metrics}, timeoutSeconds: 5}
        readinessProbe: {tcpSocket: {port: metrics}, timeoutSeconds: 5}
        {{- else }}
        livenessProbe: {httpGet: {path: /-/healthy, port: metrics}, timeoutSeconds: 5}
        readinessProbe: {httpGet: {path: /-/ready, port: metrics}, timeoutSeconds: 5}
        {{- end }}
        resources: {{- .role.resources | default dict | toYaml | nindent 10 }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts: {{- toYaml $mounts | nindent 10 }}
{{- end }}
