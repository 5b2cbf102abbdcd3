name: textcls

x-textcls: &textcls
  build:
    context: .
    dockerfile: deploy/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  volumes: ["models:/var/lib/textcls"]
  logging: &logging
    driver: local
  environment: &environment
    TEXTCLS_KAFKA_BOOTSTRAP: kafka:19092
    TEXTCLS_KAFKA_CLIENT: ${TEXTCLS_KAFKA_CLIENT:-confluent}
    TEXTCLS_NAMESPACE: ${TEXTCLS_NAMESPACE:-textcls}
    TEXTCLS_REDIS_URL: redis://redis:6379/0

x-probe: &probe
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 60s

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    logging: *logging
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      CLUSTER_ID: dGV4dGNscy1jb21wb3NlLQ
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      # Else a stop leaves partitions without a leader, and Kafka 4.4 drops their commit markers.
      KAFKA_CONTROLLED_SHUTDOWN_ENABLE: "false"
    healthcheck:
      <<: *probe
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]

  redis:
    image: redis:8.8.0-alpine
    restart: unless-stopped
    logging: *logging
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      <<: *probe
      test: [CMD-SHELL, "redis-cli -h redis -p 6379 ping | grep -q PONG"]

  topics:
    <<: *textcls
    command: [topics, create]
    depends_on:
      kafka: {condition: service_healthy}

  # The sample corpus's model serves until you publish your own.
  first-model:
    <<: *textcls
    command: [publish, /opt/textcls/sample.model, --if-none]
    depends_on:
      redis: {condition: service_healthy}

  worker:
    <<: *textcls
    command: [worker]
    restart: unless-stopped
    stop_grace_period: 60s
    volumes: ["models:/var/lib/textcls:ro"]
    deploy:
      replicas: 2
    depends_on: &prepared
      topics: {condition: service_completed_successfully}
      first-model: {condition: service_completed_successfully}
    healthcheck:
      <<: *probe
      test:
        - CMD
        - python
        - -c
        - import urllib.request as u; u.build_opener(u.ProxyHandler({})).open("http://127.0.0.1:9464/readyz", timeout=5)

  monitor:
    <<: *textcls
    command: [monitor]
    restart: unless-stopped
    stop_grace_period: 60s
    ports: ["127.0.0.1:8080:8080"]
    environment:
      <<: *environment
      TEXTCLS_CONSOLE_HOST: 0.0.0.0
    depends_on: *prepared
    healthcheck:
      <<: *probe
      test:
        - CMD
        - python
        - -c
        - import urllib.request as u; u.build_opener(u.ProxyHandler({})).open("http://127.0.0.1:9465/readyz", timeout=5)

  # For a model of your own, mount its training file, and name it in TEXTCLS_DATA.
  learner:
    <<: *textcls
    command: [learn]
    restart: unless-stopped
    stop_grace_period: 60s
    environment:
      <<: *environment
      TEXTCLS_DATA: ${TEXTCLS_DATA:-/opt/textcls/sample.jsonl}
    depends_on: *prepared
    healthcheck:
      <<: *probe
      test:
        - CMD
        - python
        - -c
        - import urllib.request as u; u.build_opener(u.ProxyHandler({})).open("http://127.0.0.1:9466/readyz", timeout=5)

  relay:
    <<: *textcls
    command: [relay]
    profiles: [relay]
    restart: unless-stopped
    volumes: []
    depends_on: *prepared
    healthcheck:
      <<: *probe
      test:
        - CMD
        - python
        - -c
        - import urllib.request as u; u.build_opener(u.ProxyHandler({})).open("http://127.0.0.1:9467/readyz", timeout=5)

  prometheus:
    image: prom/prometheus:v3.15.0
    restart: unless-stopped
    logging: *logging
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *probe
      test: [CMD, wget, -Y, "off", -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    image: grafana/grafana:13.2.3
    restart: unless-stopped
    logging: *logging
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/quality.json
    depends_on: [prometheus]
    healthcheck:
      <<: *probe
      test: [CMD, wget, -Y, "off", -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  kafka:
  redis:
  models:
  prometheus:
