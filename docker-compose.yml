# Two replicas behind one port. docs/operations.md says how to start it.
name: trodden

x-replica: &replica
  build: .
  environment:
    TRODDEN_DATABASE_URL: postgresql://trodden@postgres/trodden
    # Apart from the URL, so that any character may be in it.
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    TRODDEN_REDIS_URL: redis://redis:6379
    TRODDEN_PRICES: ${TRODDEN_PRICES:-}
    TRODDEN_ALERT_WEBHOOKS: ${TRODDEN_ALERT_WEBHOOKS:-}
    TRODDEN_ALERT_SECRET: ${TRODDEN_ALERT_SECRET:-}
    TRODDEN_ADMIN_KEY: ${TRODDEN_ADMIN_KEY:?set it in .env, to 24 random characters or more}
    # The replicas publish no port, so only the proxy can say that a request came over HTTPS.
    FORWARDED_ALLOW_IPS: "*"
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_started
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # A replica takes up to 20 seconds to drain, and 5 to save snapshots.
  stop_grace_period: 30s
  restart: unless-stopped

services:
  replica-1: *replica
  replica-2: *replica

  proxy:
    image: haproxy:3.2-alpine
    environment:
      LISTEN: ":8470"
      NAMESERVER: 127.0.0.11:53
      REPLICA_1: replica-1:8470
      REPLICA_2: replica-2:8470
    volumes:
      - ./deploy/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro
    ports:
      - ${TRODDEN_PUBLISH:-127.0.0.1:8470}:8470
    depends_on:
      replica-1:
        condition: service_healthy
      replica-2:
        condition: service_healthy
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8470/healthz"]
      interval: 5s
    restart: unless-stopped

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: trodden
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while it first sets itself up, Postgres answers on its socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, trodden]
      interval: 2s
      start_period: 60s
    restart: unless-stopped

  redis:
    image: redis:7-alpine
    # It carries hints, and stores nothing.
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
    restart: unless-stopped

volumes:
  postgres:
