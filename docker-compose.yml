# The mesh on one machine; see docs/mesh.md. Its ports are open on loopback only.
#   POSTGRES_PASSWORD=... docker compose up --build --wait

x-mesh-variables: &mesh-variables
  FCD_HOME: /var/lib/fcd
  FCD_KAFKA: kafka:19092
  FCD_KAFKA_PREFIX: ${FCD_KAFKA_PREFIX:-fcd}
  FCD_KAFKA_PARTITIONS: ${FCD_KAFKA_PARTITIONS:-6}

x-service: &service
  build: .
  environment: *mesh-variables
  volumes: [state:/var/lib/fcd]
  depends_on:
    kafka: {condition: service_healthy}
  restart: unless-stopped
  stop_grace_period: 45s
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
    interval: 10s
    timeout: 5s
    start_period: 60s

services:
  manager:
    <<: *service
    command: [serve, --only, manager, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *mesh-variables
      FCD_DATABASE: postgresql://fcd@postgres/fcd
      FCD_DEADLINE_SECONDS: ${FCD_DEADLINE_SECONDS:-60}
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    ports: ["127.0.0.1:8000:8000"]
    depends_on:
      kafka: {condition: service_healthy}
      postgres: {condition: service_healthy}

  fcd110:
    <<: *service
    command: [serve, --only, fcd110, --host, 0.0.0.0, --port, "8000"]

  fcd120:
    <<: *service
    command: [serve, --only, fcd120, --host, 0.0.0.0, --port, "8000"]

  measure130:
    <<: *service
    command: [serve, --only, measure130, --host, 0.0.0.0, --port, "8000"]

  measure140:
    <<: *service
    command: [serve, --only, measure140, --host, 0.0.0.0, --port, "8000"]

  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: [kafka:/var/lib/kafka/data]
    restart: unless-stopped
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 15s
      start_period: 60s

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: fcd
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes: [postgres:/var/lib/postgresql/data]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, fcd]
      interval: 5s
      start_period: 30s

volumes:
  state:
  kafka:
  postgres:
