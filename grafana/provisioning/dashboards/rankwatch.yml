apiVersion: 1
providers:
  - name: rankwatch
    type: file
    folder: rankwatch
    options:
      path: /var/lib/grafana/dashboards
