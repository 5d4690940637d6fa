# An example. Check it with: promtool check config prometheus.yml
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # Under this name, RankwatchDown also covers a target that has never answered.
  - job_name: rankwatch
    static_configs:
      # The reader of each result tree, and every node. Other hosts need `serve --listen`.
      - targets: ["127.0.0.1:19410"]
