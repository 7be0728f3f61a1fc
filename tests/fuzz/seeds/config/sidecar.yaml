source: orders
topics: [orders, "billing.*"]
max_event_size: 1.5MB
relay.lease: 3s
kafka:
  brokers: [a:9092, b:9092]
  password_file: /run/secrets/kafka
  properties: {security.protocol: SASL_SSL}
entities:
  order: {table: orders, columns: [state]}
subscriptions:
  ship: &base
    topics: orders
    retry: {max_attempts: 3, backoff: 250ms}
    http: {url: "http://127.0.0.1:8080/ship", headers: {x-team: a}, pass_headers: [tenant]}
  bill:
    <<: *base
    dead_letters: no
    check: {table: orders, when: {state: [paid, shipped]}}
