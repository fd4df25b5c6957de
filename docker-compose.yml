# The mesh on one machine; see docs/mesh.md. Its ports are open on loopback only.
#   POSTGRES_PASSWORD=... docker compose up --build --wait
# With HDFS and Spark; see docs/spark.md:
#   POSTGRES_PASSWORD=... FCD_BLOBS=hdfs://namenode:8020/fcd docker compose --profile spark up ...

x-mesh-variables: &mesh-variables
  FCD_HOME: /var/lib/fcd
  FCD_BLOBS: ${FCD_BLOBS:-}
  FCD_KAFKA: kafka:19092
  FCD_KAFKA_PREFIX: ${FCD_KAFKA_PREFIX:-fcd}
  FCD_KAFKA_PARTITIONS: ${FCD_KAFKA_PARTITIONS:-6}

x-service: &service
  build: {context: ., target: fcd}
  environment: *mesh-variables
  volumes: [state:/var/lib/fcd]
  depends_on: &waited-for
    kafka: {condition: service_healthy}
    # It runs only in the profile `spark`, where a service without it would exit.
    datanode: {condition: service_healthy, required: false}
  restart: unless-stopped
  stop_grace_period: 45s
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
    interval: 10s
    timeout: 5s
    start_period: 60s

x-spark: &spark
  <<: *service
  profiles: [spark]
  build: {context: ., target: spark}

x-spark-measurer: &spark-measurer
  <<: *spark
  environment:
    <<: *mesh-variables
    FCD_SPARK_MASTER: spark://spark-master:7077
    # Each of the two keeps its executors, so neither may take all of the cluster.
    PYSPARK_SUBMIT_ARGS: --total-executor-cores ${SPARK_CORES_EACH:-1} pyspark-shell
  depends_on:
    kafka: {condition: service_healthy}
    datanode: {condition: service_healthy}
    spark-worker: {condition: service_healthy}

x-hdfs: &hdfs
  profiles: [spark]
  image: apache/hadoop:3.5.0
  user: root
  restart: unless-stopped
  environment:
    CORE-SITE.XML_fs.defaultFS: hdfs://namenode:8020
    CORE-SITE.XML_hadoop.tmp.dir: /data
    HDFS-SITE.XML_dfs.replication: 1
    HDFS-SITE.XML_dfs.permissions.enabled: "false"
    ENSURE_NAMENODE_DIR: /data/dfs/name

services:
  manager:
    <<: *service
    command: [serve, --only, manager, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *mesh-variables
      FCD_DATABASE: postgresql://fcd@postgres/fcd
      FCD_DEADLINE_SECONDS: ${FCD_DEADLINE_SECONDS:-60}
      OPENLINEAGE_URL: ${OPENLINEAGE_URL:-}
      OPENLINEAGE_API_KEY: ${OPENLINEAGE_API_KEY:-}
      FCD_KEEP_LINEAGE: ${FCD_KEEP_LINEAGE:-}
      FCD_LINEAGE_FORWARD: ${FCD_LINEAGE_FORWARD:-}
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    ports: ["127.0.0.1:8000:8000"]
    depends_on:
      <<: *waited-for
      postgres: {condition: service_healthy}

  fcd110:
    <<: *service
    command: [serve, --only, fcd110, --host, 0.0.0.0, --port, "8000"]

  fcd120:
    <<: *service
    command: [serve, --only, fcd120, --host, 0.0.0.0, --port, "8000"]

  measure130:
    <<: *service
    command: [serve, --only, measure130, --engine, local, --host, 0.0.0.0, --port, "8000"]

  measure140:
    <<: *service
    command: [serve, --only, measure140, --engine, local, --host, 0.0.0.0, --port, "8000"]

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

  measure130-spark:
    <<: *spark-measurer
    command: [serve, --only, measure130, --engine, spark, --host, 0.0.0.0, --port, "8000"]

  measure140-spark:
    <<: *spark-measurer
    command: [serve, --only, measure140, --engine, spark, --host, 0.0.0.0, --port, "8000"]

  spark-master:
    <<: *spark
    entrypoint: [spark-class, org.apache.spark.deploy.master.Master]
    command: [--host, spark-master, --webui-port, "8000"]
    depends_on: {}

  spark-worker:
    <<: *spark
    entrypoint: [spark-class, org.apache.spark.deploy.worker.Worker]
    command: [--webui-port, "8000", --work-dir, /tmp/spark, "spark://spark-master:7077"]
    depends_on:
      spark-master: {condition: service_healthy}

  namenode:
    <<: *hdfs
    command: [hdfs, namenode]
    volumes: [namenode:/data]
    healthcheck:
      test: [CMD, hdfs, dfs, -ls, /]
      interval: 15s
      timeout: 15s
      start_period: 60s

  datanode:
    <<: *hdfs
    command: [hdfs, datanode]
    volumes: [datanode:/data]
    depends_on:
      namenode: {condition: service_healthy}
    healthcheck:
      test: [CMD-SHELL, "echo ready | hdfs dfs -put -f - /.ready"]
      interval: 30s
      timeout: 20s
      start_period: 60s

volumes:
  namenode:
  datanode:
  state:
  kafka:
  postgres:
