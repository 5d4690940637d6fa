apiVersion: 1
datasources:
  - name: Prometheus
    uid: prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData:
      httpMethod: POST
      # $__rate_interval is derived from this, so it must be Prometheus's scrape interval.
      timeInterval: 15s
