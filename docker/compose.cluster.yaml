name: baseline-rt-cluster

x-confined: &confined
  restart: unless-stopped
  security_opt:
    - no-new-privileges:true

services:
  balancer:
    <<: *confined
    image: caddy:2
    ports:
      - "127.0.0.1:8256:8256"
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro

  replica:
    <<: *confined
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        EXTRAS: "[cluster]"
    environment:
      BASELINE_RT_TOKEN: ${BASELINE_RT_TOKEN:?set it to a long random string}
      BASELINE_RT_NATS: nats://baseline:${CLUSTER_PASSWORD:?set it to random letters and digits}@nats:4222
      BASELINE_RT_DATABASE: postgresql://baseline:${CLUSTER_PASSWORD}@postgres:5432/baseline
      BASELINE_RT_RECORDINGS_DIR: /recordings
    volumes:
      - recordings:/recordings
    deploy:
      replicas: 3
    depends_on:
      nats:
        condition: service_healthy
      postgres:
        condition: service_healthy
    init: true
    stop_grace_period: 30s
    cap_drop:
      - ALL

  nats:
    <<: *confined
    image: nats:2.10-alpine
    command:
      - --jetstream
      - --store_dir=/data
      - --http_port=8222
      - --user=baseline
      - --pass=${CLUSTER_PASSWORD}
    volumes:
      - nats:/data
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8222/healthz"]
      interval: 2s
      start_period: 30s

  postgres:
    <<: *confined
    image: postgres:15
    environment:
      POSTGRES_USER: baseline
      POSTGRES_PASSWORD: ${CLUSTER_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=baseline]
      interval: 2s
      start_period: 30s

volumes:
  nats:
  postgres:
  recordings:
