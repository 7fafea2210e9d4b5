"""The files that `moodwatch init` writes: settings, Compose, Prometheus, Alertmanager and Grafana."""
