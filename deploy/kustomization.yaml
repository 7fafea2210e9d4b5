# moodwatch's three roles and its retraining on Kubernetes. Kafka, PostgreSQL and Prometheus are your own.
#   kubectl create secret generic moodwatch --from-env-file=YOUR_FILE
#   kubectl apply -k .
# The secret needs MOODWATCH_STORE, MOODWATCH_BROKER and MOODWATCH_TOKEN, and can hold any other variable.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - kubernetes/ingest.yaml
  - kubernetes/worker.yaml
  - kubernetes/serve.yaml
  - kubernetes/retrain.yaml

# Build the Dockerfile, push it, and name it here. Until then nothing is pulled: .invalid never resolves.
images:
  - name: registry.invalid/moodwatch
    newName: registry.invalid/moodwatch
  # Built with --build-arg EXTRAS=train.
  - name: registry.invalid/moodwatch-train
    newName: registry.invalid/moodwatch-train
  # Built with --build-arg EXTRAS=gpu. Only the patch below uses it.
  - name: registry.invalid/moodwatch-gpu
    newName: registry.invalid/moodwatch-gpu

# To score on NVIDIA GPUs, remove the "#" from the next line.
#patches: [{path: kubernetes/gpu.yaml}]

# Its name has a hash of the file, so applying a change restarts the pods.
configMapGenerator:
  - name: moodwatch-settings
    files: [moodwatch.toml]
