image:
  # Required. Build deploy/docker/Dockerfile and push it to a registry of yours.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# For all pods, such as the OTEL_* variables.
env: []
envFrom: []

# A Secret with the key web.yml, for --web.config.file. The files that it names go in the same Secret.
webConfigSecret: ""

# One pod on every node. It uses the host's network, where the fabric's counters and chronyd are.
sensors:
  enabled: true
  # Opened on the node's own address.
  port: 19410
  # More flags of `rankwatch serve`.
  args: []
  # Asks the NVIDIA runtime for NVML and all GPUs. It takes none of them away from jobs.
  nvidia: true
  # Usually "nvidia", unless that is the default runtime.
  runtimeClassName: ""
  # A volume that all nodes share, for --windows: {persistentVolumeClaim: {claimName: windows}}.
  windowsVolume: {}
  # No CPU limit: throttling would cost samples.
  # Eight GPUs take 15 MB with a fake NVML (docs/sizing.md). The rest is room for NVIDIA's library.
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 256Mi}
  # Added to the pod's security context, such as supplementalGroups.
  podSecurityContext: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {kubernetes.io/os: linux}
  affinity: {}
  # GPU nodes are usually tainted.
  tolerations: [{operator: Exists}]

# One Deployment for each result tree. Each takes `volume`, and any key of readerDefaults.
readers: {}
#  training:
#    volume: {persistentVolumeClaim: {claimName: results}}
#    paths: ["nightly/{run}", "profiles"]
#    args: [--max-age=30d]

readerDefaults:
  # Relative to the volume. Default: all of it.
  paths: []
  args: []
  # The content of --config.
  config: {}
  # "[::]" on a cluster without IPv4.
  listenHost: 0.0.0.0
  port: 19410
  # The request covers 2 million series in few files. 100,000 files take up to 650 MB (docs/performance.md).
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}
  # For access to the files, give supplementalGroups or runAsUser. fsGroup may change the whole tree's group.
  podSecurityContext: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {kubernetes.io/os: linux}
  affinity: {}
  tolerations: []

# These two need the Prometheus Operator. Their labels must match what its Prometheus selects.
serviceMonitor:
  enabled: false
  labels: {}
  # Added to the endpoint, such as scheme, tlsConfig and basicAuth.
  endpoint: {interval: 15s}
prometheusRule:
  enabled: false
  labels: {}

# One ConfigMap for each dashboard, for Grafana's sidecar.
dashboards:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}
