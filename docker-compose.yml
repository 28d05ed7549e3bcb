name: memory-service

x-service: &service
  build:
    context: .
    target: ${IMAGE_TARGET:-full}
  restart: unless-stopped
  init: true
  stop_grace_period: 45s  # 30 s for requests, then 10 s for jobs
  env_file:
    - path: .env  # any other MEMORY_ setting
      required: false
  environment:
    MEMORY_API_KEY: ${MEMORY_API_KEY:?set it in .env; see .env.example}
    MEMORY_DATABASE_URL: postgresql://memory:${POSTGRES_PASSWORD:-memory}@postgres/memory
    MEMORY_QDRANT_URL: http://qdrant:6333
    # Fixed, in case .env is also used outside Docker.
    MEMORY_HOST: 0.0.0.0
    MEMORY_PORT: "8700"
    MEMORY_DATA_DIR: /data
    MEMORY_CACHE_DIR: /opt/models
  depends_on:
    postgres:
      condition: service_healthy
    qdrant:
      condition: service_healthy

services:
  api:
    <<: *service
    command: [memory-service, serve, --no-worker]
    ports: ["${PUBLISH:-127.0.0.1:8700}:8700"]

  worker:  # docker compose up --scale worker=4
    <<: *service
    command: [memory-service, worker, --metrics-port, "8701"]
    healthcheck:
      disable: true  # it has no /readyz; the API's metrics show a stalled queue

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: memory
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-memory}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP: while it sets up a new volume, it listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=memory]
      interval: 3s
      retries: 20

  qdrant:
    image: qdrant/qdrant:v1.20.2
    restart: unless-stopped
    environment:
      QDRANT__TELEMETRY_DISABLED: "true"
    ulimits:
      nofile: {soft: 10000, hard: 10000}  # each segment keeps files open
    volumes: [qdrant:/qdrant/storage]
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/6333"]  # the image has no curl
      interval: 3s
      start_period: 5m

volumes:
  postgres:
  qdrant:
