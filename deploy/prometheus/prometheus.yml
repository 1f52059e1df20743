# For the compose stack. The alerts expect the job to be called berth.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: berth
    static_configs:
      - targets: ["berth-1:9464", "berth-2:9464"]
