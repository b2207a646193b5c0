# docs/how-to/deploy.md says how to use it. The config needs `web.users`.
name: supplier-ingestion

x-ingest: &ingest
  image: supplier-ingestion
  build: {context: .., dockerfile: deploy/Dockerfile}
  environment:
    INGEST_DATABASE_URL: postgresql://ingest:${POSTGRES_PASSWORD:?Set it in deploy/.env}@postgres/ingest
    BROKER_URL: redis://:${REDIS_PASSWORD:?Set it in deploy/.env}@redis/0
    DAGSTER_HOME: /state/dagster
  volumes:
    - ./config:/config
    - state:/state
  depends_on:
    postgres: {condition: service_healthy}
  init: true
  restart: unless-stopped
  stop_grace_period: 15s # `ingest` stops within 10.

x-patience: &patience {interval: 30s, timeout: 25s, retries: 3, start_period: 90s}

services:
  postgres:
    image: postgres:18
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_USER: ingest
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql"]
    shm_size: 1gb
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, ingest]
      interval: 5s
      retries: 30
    restart: unless-stopped
    stop_grace_period: 2m

  webserver:
    <<: *ingest
    command: [ingest, webserver, --host, 0.0.0.0, --port, "3000"]
    ports: ["127.0.0.1:3000:3000"]
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import httpx; assert httpx.get('http://127.0.0.1:3000/server_info', trust_env=False).status_code == 401"]

  daemon:
    <<: *ingest
    command: [ingest, daemon]
    healthcheck:
      <<: *patience
      test: [CMD, dagster-daemon, liveness-check]

  health:
    <<: *ingest
    command: [ingest, health, --host, 0.0.0.0, --port, "3001"]
    ports: ["127.0.0.1:3001:3001"]
    depends_on: {} # It must run while the database is down, to say so.
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:3001/healthz', trust_env=False).raise_for_status()"]

  redis:
    profiles: [celery]
    image: redis:8
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
    restart: unless-stopped
    stop_grace_period: 10s

  worker:
    <<: *ingest
    profiles: [celery]
    command: [ingest, worker, --runs, "5"]
    volumes: ["./config:/config"]
    deploy: {replicas: 2}
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD-SHELL, 'celery --app=resources.remote.worker status --timeout 5 | grep -q "@$$(hostname): OK"']

volumes:
  postgres:
  state:
