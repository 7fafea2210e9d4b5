apiVersion: apps/v1
kind: Deployment
metadata:
  name: moodwatch-worker
  labels: &labels
    app.kubernetes.io/name: moodwatch
    app.kubernetes.io/component: worker
spec:
  # Up to one for each partition of the mentions topic, which has 12 by default.
  replicas: 2
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      # A Service called moodwatch would otherwise set MOODWATCH_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: settings
          configMap: {name: moodwatch-settings}
        - name: tmp
          emptyDir: {}
      containers:
        - name: moodwatch
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /app/moodwatch.toml, subPath: moodwatch.toml, readOnly: true}
            - {name: tmp, mountPath: /tmp}
          envFrom:
            - secretRef: {name: moodwatch}
          env:
            # By name, so that no pod starts without it and fills a SQLite file of its own.
            - name: MOODWATCH_STORE
              valueFrom:
                secretKeyRef: {name: moodwatch, key: MOODWATCH_STORE}
            - name: MOODWATCH_BROKER
              valueFrom:
                secretKeyRef: {name: moodwatch, key: MOODWATCH_BROKER}
            - {name: HOME, value: /tmp}
          image: registry.invalid/moodwatch
          args: [worker, --port, "8401"]
          ports:
            - {name: http, containerPort: 8401}
          resources:
            requests: {cpu: 1000m, memory: 512Mi}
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
  name: moodwatch-worker
  labels: &labels
    app.kubernetes.io/name: moodwatch
    app.kubernetes.io/component: worker
spec:
  selector: *labels
  ports:
    - {name: http, port: 8401, targetPort: http}
