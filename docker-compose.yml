# Postgres, two Berth replicas with the example fleet and the console, Jaeger and Prometheus.
# Nothing here asks for credentials, so every port is published on 127.0.0.1 only.

x-berth: &berth
  image: ${BERTH_IMAGE:-berth:local}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-replica: &replica
  <<: *berth
  restart: unless-stopped
  networks: [default, store]
  environment:
    DATABASE_URL: postgres://berth:berth@postgres/berth
    BERTH_INSECURE: "true"
    BERTH_HTTP_LISTEN: 0.0.0.0:8080
    BERTH_METRICS_LISTEN: 0.0.0.0:9464
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: http://jaeger:4317
  depends_on:
    postgres: {condition: service_healthy}

services:
  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17}
    restart: unless-stopped
    networks: [store]
    environment:
      POSTGRES_USER: berth
      POSTGRES_PASSWORD: berth
      # From version 18 the image has another default, and will not start with the volume here unless this is set.
      PGDATA: /var/lib/postgresql/data
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that sets up a new volume answers on the Unix socket and then stops.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=berth]
      interval: 2s
      retries: 60

  berth-1:
    <<: *replica
    ports: ["127.0.0.1:${BERTH_1_PORT-50051}:50051", "127.0.0.1:${CONSOLE_PORT-8080}:8080"]
    build:
      context: .
      # Each comes from the variable of the same name, or else from the Dockerfile.
      args: [BUILDER_IMAGE, RUNTIME_IMAGE, BINARY_IMAGE, CARGO_PROFILE]

  berth-2:
    <<: *replica
    ports: ["127.0.0.1:${BERTH_2_PORT-50052}:50051"]

  example-fleet:
    <<: *berth
    command: [apply, --server, "http://berth-1:50051", -f, /fleet]
    volumes: ["./examples/fleet:/fleet:ro"]
    healthcheck: {disable: true}
    depends_on:
      berth-1: {condition: service_healthy}

  jaeger:
    image: ${JAEGER_IMAGE:-jaegertracing/jaeger:2.10.0}
    restart: unless-stopped
    ports: ["127.0.0.1:${JAEGER_PORT-16686}:16686"]

  prometheus:
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    restart: unless-stopped
    ports: ["127.0.0.1:${PROMETHEUS_PORT-9090}:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro"]

networks:
  store: {internal: true}

volumes:
  postgres:
