global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

# Grafana pages, so these alerts are shown but not sent. See `pager` in moodwatch.toml.

scrape_configs:
  - job_name: moodwatch
    static_configs:
      - targets: ["serve:8400"]

  - job_name: moodwatch-ingest
    static_configs:
      - targets: ["ingest:8402"]

  # The name has one address for each replica, so `--scale worker=N` needs no change here.
  - job_name: moodwatch-worker
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 8401
