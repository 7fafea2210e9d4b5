apiVersion: apps/v1
kind: Deployment
metadata:
  name: @@name@@
  labels: &labels
    app.kubernetes.io/name: moodwatch
    app.kubernetes.io/component: @@role@@
spec:
  # @@about_replicas@@
  replicas: @@replicas@@
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
@@pod@@
          image: registry.invalid/moodwatch
          args: [@@arguments@@, --port, "@@port@@"]
          ports:
            - {name: http, containerPort: @@port@@}
          resources:
            requests: {cpu: @@cpu@@, memory: 512Mi}
            limits: {memory: 2Gi}
          # Ten minutes, since the first start after an upgrade can migrate the store.
          startupProbe:
            httpGet: &health {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: *health
            periodSeconds: 15
            timeoutSeconds: 10
          # /healthz fails once work has been stuck for stall_seconds. A restart loses nothing.
          livenessProbe:
            httpGet: *health
            periodSeconds: 30
            timeoutSeconds: 15
            failureThreshold: 4
---
# Scrape /metrics of each pod behind it, with this name as the job.
apiVersion: v1
kind: Service
metadata:
  name: @@name@@
  labels: &labels
    app.kubernetes.io/name: moodwatch
    app.kubernetes.io/component: @@role@@
spec:
  selector: *labels
  ports:
    - {name: http, port: @@port@@, targetPort: http}
