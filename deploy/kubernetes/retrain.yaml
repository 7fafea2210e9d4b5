# Fine-tunes on the store's stars and corrections. Workers take a better model from the store by themselves.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: moodwatch-retrain
  labels:
    app.kubernetes.io/name: moodwatch
    app.kubernetes.io/component: retrain
spec:
  schedule: "17 3 * * 0"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A failure raises an alert, and would most likely happen again.
      backoffLimit: 0
      activeDeadlineSeconds: 21600
      template:
        spec:
          restartPolicy: Never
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
              image: registry.invalid/moodwatch-train
              args: [retrain, --device, cpu]
              resources:
                requests: {cpu: 1000m, memory: 2Gi}
                limits: {memory: 4Gi}
