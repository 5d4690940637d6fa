global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: rankwatch
    static_configs:
      - targets: ["reader:19410", "sensors:19410"]
