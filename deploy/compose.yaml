# A sidecar with PostgreSQL and Kafka, to try things on: docker compose -f deploy/compose.yaml up --build
# Then: docker compose -f deploy/compose.yaml exec postgres psql -U orders \
#         -c "select aftercommit.emit('orders', '42', 'order.created', 'hello')"
# The console is at http://127.0.0.1:9464. To call Commit, mount the volume `socket` in your service.
name: aftercommit
services:
  aftercommit:
    build: {context: .., dockerfile: deploy/Dockerfile}
    image: aftercommit:0.1.0
    environment:
      AFTERCOMMIT_SOURCE: orders
      AFTERCOMMIT_DATABASE_URL: postgresql://orders:orders@postgres/orders
      AFTERCOMMIT_KAFKA_BROKERS: kafka:9092
      AFTERCOMMIT_SOCKET_ACCESS: all
    volumes: [socket:/var/run/aftercommit]
    ports: [127.0.0.1:9464:9464]
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 15s
    depends_on: [postgres, kafka]
  postgres:
    image: postgres:18
    environment: {POSTGRES_USER: orders, POSTGRES_PASSWORD: orders}
  kafka:
    image: apache/kafka:4.2.2
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_NUM_PARTITIONS: 6
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
volumes:
  socket: {}
