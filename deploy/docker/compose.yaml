# RESULTS=/absolute/path docker compose -f deploy/docker/compose.yaml up --build
#
# Nothing here asks for a password, so every port is published on loopback only.
name: rankwatch

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-rankwatch: &rankwatch
  <<: *confined
  build:
    context: ../..
    dockerfile: deploy/docker/Dockerfile
  read_only: true

services:
  reader:
    <<: *rankwatch
    command: [serve, --no-sensors, --listen, ":19410", /results]
    # Set it to "$(id -u):$(id -g)" for results that not everyone may read.
    user: "${RESULTS_USER:-65532:65532}"
    ports: ["127.0.0.1:19410:19410"]
    volumes:
      - type: bind
        source: ${RESULTS:-../../examples/results}
        target: /results
        read_only: true
        bind: {create_host_path: false}

  sensors:
    <<: *rankwatch
    # The container's host name changes each time it is made, and would start new series.
    command: [serve, --listen, ":19410", --node, "${NODE:-local}"]

  prometheus:
    <<: *confined
    image: docker.io/prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: docker.io/grafana/grafana:13.1.1
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      # With both off, the default admin password opens nothing.
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ../../grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ../../grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ../../grafana/dashboards:/var/lib/grafana/dashboards:ro

volumes:
  prometheus:
