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
@@pod@@
              image: registry.invalid/moodwatch-train
              args: [retrain, --device, cpu]
              resources:
                requests: {cpu: 1000m, memory: 2Gi}
                limits: {memory: 4Gi}
