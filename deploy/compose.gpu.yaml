# Scores on an NVIDIA GPU. The host needs the driver and the NVIDIA Container Toolkit.
#   docker compose -f compose.yaml -f compose.gpu.yaml up -d --build

services:
  worker:
    build:
      args:
        EXTRAS: gpu
    environment:
      # Fail at start-up rather than fall back to the CPU.
      MOODWATCH_DEVICE: cuda
    deploy:
      replicas: 1
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
