# The demo's shop as a fleet of services, with sample data. See docs/operations.md.
name: trunkline

x-environment: &environment
  OTEL_EXPORTER_OTLP_ENDPOINT: http://traces:4318

x-trunkline: &trunkline
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: *environment
  volumes: ["shop:/data"]  # the sample shop's own database, each agent's tasks, and the matching model

services:
  hub:
    <<: *trunkline
    command: serve --host 0.0.0.0 --port 8000 --config /etc/trunkline/shop.yaml
    ports: ["127.0.0.1:8000:8000"]
    networks:
      # Agents trust the hub by its public URL, so one name has to work both in a browser and in here.
      default: {aliases: [hub.localhost]}
      database: {}
    environment:
      <<: *environment
      PGPASSWORD: &password ${POSTGRES_PASSWORD:?Set it to a long random string}
      TRUNKLINE_SECRET_KEY: ${TRUNKLINE_SECRET_KEY:?Set it to a long random string}
      TRUNKLINE_METRICS_TOKEN: ${TRUNKLINE_METRICS_TOKEN:-}
    volumes:
      - shop:/data
      - ./deploy/shop.yaml:/etc/trunkline/shop.yaml:ro
      - ./src/trunkline/demo/prompts/assistant.yaml:/etc/trunkline/assistant.yaml:ro
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/ready')"]
      interval: 10s
      start_period: 2m

  postgres:
    image: postgres:17
    restart: unless-stopped
    networks: [database]
    environment:
      POSTGRES_USER: trunkline
      POSTGRES_PASSWORD: *password
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, trunkline]
      interval: 2s
      retries: 30

  traces:
    image: jaegertracing/jaeger:2.10.0
    restart: unless-stopped
    ports: ["127.0.0.1:16686:16686"]

  product-discovery:
    <<: *trunkline
    command: >-
      host trunkline.demo.services:product-discovery
      --host 0.0.0.0 --url http://product-discovery:9001 --hub http://hub.localhost:8000

  order-management:
    <<: *trunkline
    command: >-
      host trunkline.demo.services:order-management
      --host 0.0.0.0 --url http://order-management:9001 --hub http://hub.localhost:8000

  pricing-promotions:
    <<: *trunkline
    command: >-
      host trunkline.demo.services:pricing-promotions
      --host 0.0.0.0 --url http://pricing-promotions:9001 --hub http://hub.localhost:8000

  review-sentiment:
    <<: *trunkline
    command: >-
      host trunkline.demo.services:review-sentiment
      --host 0.0.0.0 --url http://review-sentiment:9001 --hub http://hub.localhost:8000

  inventory-fulfillment:
    <<: *trunkline
    command: >-
      host trunkline.demo.services:inventory-fulfillment
      --host 0.0.0.0 --url http://inventory-fulfillment:9001 --hub http://hub.localhost:8000

  assortment:
    <<: *trunkline
    command: >-
      host trunkline.demo.services:assortment
      --host 0.0.0.0 --url http://assortment:9001 --hub http://hub.localhost:8000

  supply-chain:
    <<: *trunkline
    command: >-
      host trunkline.demo.services:supply-chain
      --host 0.0.0.0 --url http://supply-chain:9001 --hub http://hub.localhost:8000

  triage:
    <<: *trunkline
    command: >-
      host trunkline.demo.services:triage
      --host 0.0.0.0 --url http://triage:9001 --hub http://hub.localhost:8000
    environment:
      <<: *environment
      SHOP_CARRIER_KEY: sample-carrier-key

  analytics:
    <<: *trunkline
    command: >-
      host trunkline.demo.services:analytics
      --host 0.0.0.0 --url http://analytics:9001 --hub http://hub.localhost:8000

networks:
  database: {internal: true}

volumes:
  shop:
  postgres:
