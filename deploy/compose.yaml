# moodwatch with Kafka, PostgreSQL, Prometheus, Alertmanager and Grafana. Every port is on loopback.
# Put your own changes in compose.override.yaml, which Compose merges and `moodwatch init` never touches.

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-moodwatch: &moodwatch
  <<: *service
  build:
    context: ..
  init: true
  cap_drop: [ALL]
  depends_on:
    kafka:
      condition: service_healthy
    prepare:
      condition: service_completed_successfully
  env_file: .env
  environment: &environment
    MOODWATCH_STORE: postgresql://moodwatch@postgres/moodwatch
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env, or run moodwatch init}
    MOODWATCH_BROKER: kafka:19092
    MOODWATCH_HOST: 0.0.0.0
    MOODWATCH_PORT: 8400
    MOODWATCH_WORKER_PORT: 8401
    MOODWATCH_INGEST_PORT: 8402
    MOODWATCH_TOKEN: ${MOODWATCH_TOKEN:?set it in .env, or run moodwatch init}
    # In .env for other services.
    GRAFANA_ADMIN_PASSWORD: ""
    PAGER_WEBHOOK_URL: ""
  volumes:
    # For backups.
    - store:/data
    - ./moodwatch.toml:/app/moodwatch.toml:ro
    - ./files:/app/files:ro

x-healthcheck: &healthcheck
  interval: 30s
  timeout: 10s
  start_period: 1m

services:
  # Version 0.1.0 kept its store in the volume. This moves it into PostgreSQL, and no role starts if that fails.
  prepare:
    <<: *moodwatch
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy
    entrypoint: [sh, -ec]
    command:
      - |
        if [ -f /data/moodwatch.db ]; then
          moodwatch restore /data/moodwatch.db
          mkdir -p /data/before-postgres
          mv /data/moodwatch.db* /data/before-postgres/
          echo "The old store is in /data/before-postgres. Delete it once all is well: it holds every text."
        fi

  ingest:
    <<: *moodwatch
    command: [ingest]
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8402/healthz', trust_env=False).raise_for_status()"]

  worker:
    <<: *moodwatch
    command: [worker]
    deploy:
      replicas: 2
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8401/healthz', trust_env=False).raise_for_status()"]

  serve:
    <<: *moodwatch
    command: [serve]
    environment:
      <<: *environment
      # It scores only the odd text, and compose.gpu.yaml gives it no GPU.
      MOODWATCH_DEVICE: cpu
    ports: ["127.0.0.1:8400:8400"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8400/healthz', trust_env=False).raise_for_status()"]

  # Runs only when asked, since its image needs PyTorch: docker compose run --rm --build retrain
  retrain:
    <<: *moodwatch
    profiles: [retrain]
    restart: "no"
    build:
      context: ..
      args:
        EXTRAS: train
    entrypoint: [moodwatch, retrain, --device, cpu]

  postgres:
    <<: *service
    # A new major version cannot open this one's files: back up, and restore into a new volume.
    image: postgres:17
    shm_size: 256mb
    environment:
      POSTGRES_USER: moodwatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env, or run moodwatch init}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *healthcheck
      interval: 5s
      # By address, since the server that the image starts for its set-up listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=moodwatch]

  kafka:
    <<: *service
    image: apache/kafka:4.3.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      # HOST is for your own producers on this machine.
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://:19093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:19093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      # A year. Commits must outlive the records, or a worker cannot tell that it has missed some.
      KAFKA_OFFSETS_RETENTION_MINUTES: 525600
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *healthcheck
      timeout: 30s
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.13.1
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
      - --web.external-url=http://127.0.0.1:9090
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.34.1
    entrypoint: [sh, /etc/alertmanager/start.sh]
    command:
      - --storage.path=/alertmanager
      - --cluster.listen-address=
      - --web.external-url=http://127.0.0.1:9093
    environment:
      PAGER_WEBHOOK_URL: ${PAGER_WEBHOOK_URL:-}
    ports: ["127.0.0.1:9093:9093"]
    volumes: ["./alertmanager:/etc/alertmanager:ro", "alertmanager:/alertmanager"]

  grafana:
    <<: *service
    image: grafana/grafana:13.3.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?set it in .env, or run moodwatch init}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/sentiment.json
      # Grafana refuses a webhook with no address; this one of its own sends nothing.
      PAGER_WEBHOOK_URL: ${PAGER_WEBHOOK_URL:-grafana://noop}
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning/alerting:/etc/grafana/provisioning/alerting:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  store:
  postgres:
  kafka:
  prometheus:
  alertmanager:
  grafana:
