# A patch that gives each worker a GPU. The nodes need NVIDIA's driver and device plugin.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: moodwatch-worker
spec:
  replicas: 1
  # A new pod would wait for ever for the GPU that the old one holds.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: moodwatch
          image: registry.invalid/moodwatch-gpu
          env:
            # Fail at start-up rather than fall back to the CPU.
            - {name: MOODWATCH_DEVICE, value: cuda}
          resources:
            requests: {memory: 2Gi}
            limits: {memory: 6Gi, nvidia.com/gpu: 1}
