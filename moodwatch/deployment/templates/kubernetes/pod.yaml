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
