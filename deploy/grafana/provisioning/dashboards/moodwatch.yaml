apiVersion: 1
providers:
  - name: moodwatch
    folder: moodwatch
    type: file
    options:
      path: /etc/grafana/dashboards
