apiVersion: 1
datasources:
  - name: Prometheus (moodwatch)
    uid: moodwatch-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    jsonData:
      timeInterval: 15s
