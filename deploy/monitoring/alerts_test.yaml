# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - name: one sidecar going is no outage, and the last one going is
    interval: 1m
    input_series:
      - {series: 'aftercommit_ready{source="orders", instance="a"}', values: 1x2 stale}
      - {series: 'aftercommit_ready{source="orders", instance="b"}', values: 1x10 stale}
    alert_rule_test:
      - {alertname: AftercommitDown, eval_time: 9m}
      - alertname: AftercommitDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, source: orders}
            exp_annotations: {summary: "No sidecar of orders is being scraped."}
  - name: a blip passes, and an outage alerts
    interval: 1m
    input_series:
      - {series: 'aftercommit_database_up{source="orders"}', values: 1 0 1x3 0x10}
      - {series: 'aftercommit_ready{source="orders"}', values: 1x20}
    alert_rule_test:
      - {alertname: AftercommitDatabaseUnreachable, eval_time: 4m}
      - alertname: AftercommitDatabaseUnreachable
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, source: orders}
            exp_annotations: {summary: "A sidecar of orders cannot use its database."}
  - name: a stop alerts
    interval: 1m
    input_series:
      - {series: 'aftercommit_stopped{source="orders"}', values: 0x4 1x10}
    alert_rule_test:
      - {alertname: AftercommitStopped, eval_time: 4m}
      - alertname: AftercommitStopped
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, source: orders}
            exp_annotations: {summary: "The relay of orders has stopped, and waits for a person."}
  - name: a stall alerts once for all sidecars, and not while a stop explains it
    interval: 1m
    input_series:
      - {series: 'aftercommit_stalled{source="orders", instance="a"}', values: 1x20}
      - {series: 'aftercommit_stalled{source="orders", instance="b"}', values: 1x20}
      - {series: 'aftercommit_stopped{source="orders"}', values: 1x5 0x15}
    alert_rule_test:
      - {alertname: AftercommitStalled, eval_time: 4m}
      - alertname: AftercommitStalled
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, source: orders}
            exp_annotations: {summary: "Events of orders are not reaching Kafka in time."}
  - name: a topic that stays held alerts
    interval: 1m
    input_series:
      - {series: 'aftercommit_held_topics{source="orders"}', values: 0 1 0x2 1x10}
    alert_rule_test:
      - {alertname: AftercommitTopicHeld, eval_time: 3m}
      - alertname: AftercommitTopicHeld
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, source: orders}
            exp_annotations: {summary: "Kafka refuses a topic of orders."}
  - name: a scrape in the middle of a retry does not hide a refused event
    interval: 1m
    input_series:
      - {series: 'aftercommit_held_keys{source="orders"}', values: 1x2 0 1x10}
    alert_rule_test:
      - {alertname: AftercommitEventsRefused, eval_time: 4m}
      - alertname: AftercommitEventsRefused
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, source: orders}
            exp_annotations: {summary: "Kafka refuses events of orders, and their keys wait."}
  - name: a short pause passes
    interval: 1m
    input_series:
      - {series: 'aftercommit_paused{source="orders"}', values: 0x70}
      - {series: 'aftercommit_paused_topics{source="orders"}', values: 1x70}
    alert_rule_test:
      - {alertname: AftercommitLeftPaused, eval_time: 50m}
      - alertname: AftercommitLeftPaused
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, source: orders}
            exp_annotations: {summary: "Something in orders has been paused for an hour."}
  - name: a rollout passes, and steady recoveries alert
    interval: 1m
    input_series:
      - {series: 'aftercommit_lease_terms_total{source="orders"}', values: 1 4 8x13 8+5x20}
    alert_rule_test:
      - {alertname: AftercommitLeaseFlapping, eval_time: 14m}
      - alertname: AftercommitLeaseFlapping
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, source: orders}
            exp_annotations: {summary: "The relay of orders keeps starting over."}
  - name: a notice alerts for an hour
    interval: 1m
    input_series:
      - {series: 'aftercommit_notice_age_seconds{source="orders", kind="rewind"}', values: 0+60x70}
    alert_rule_test:
      - {alertname: AftercommitNotice, eval_time: 65m}
      - alertname: AftercommitNotice
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, source: orders, kind: rewind}
            exp_annotations: {summary: "orders has a notice of the kind rewind."}
  - name: a dead event alerts
    interval: 1m
    input_series:
      - {series: 'aftercommit_subscription_dead_events{source="orders", subscription="billing"}', values: 0x4 3x10}
    alert_rule_test:
      - {alertname: AftercommitDeadEvents, eval_time: 4m}
      - alertname: AftercommitDeadEvents
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, source: orders, subscription: billing}
            exp_annotations: {summary: "Subscription billing of orders has given up on events."}
  - name: some retries pass, and a dead webhook alerts
    interval: 1m
    input_series:
      - {series: 'aftercommit_subscription_retrying_events{source="orders", subscription="billing"}', values: 2x40}
      - {series: 'aftercommit_subscription_retries_total{source="orders", subscription="billing"}', values: 0+5x40}
      - {series: 'aftercommit_subscription_handled_total{source="orders", subscription="billing"}', values: 0+100x15 1500x25}
    alert_rule_test:
      - {alertname: AftercommitSubscriptionFailing, eval_time: 14m}
      - alertname: AftercommitSubscriptionFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical, source: orders, subscription: billing}
            exp_annotations: {summary: "Most attempts of subscription billing of orders fail."}
  - name: lag alerts unless the subscription is paused
    interval: 1m
    input_series:
      - {series: 'aftercommit_subscription_lag_seconds{source="orders", subscription="billing"}', values: 0+60x30}
      - {series: 'aftercommit_subscription_consumers{source="orders", subscription="billing"}', values: 1x30}
      - {series: 'aftercommit_subscription_paused{source="orders", subscription="billing"}', values: 1x12 0x18}
    alert_rule_test:
      - {alertname: AftercommitSubscriptionBehind, eval_time: 11m}
      - alertname: AftercommitSubscriptionBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, source: orders, subscription: billing}
            exp_annotations: {summary: "Subscription billing of orders lags, or has no consumer."}
  - name: a reconcile that stays failed alerts
    interval: 1m
    input_series:
      - {series: 'aftercommit_reconcile_failed{source="orders", reconcile="unshipped"}', values: 1x30}
    alert_rule_test:
      - {alertname: AftercommitReconcileFailed, eval_time: 10m}
      - alertname: AftercommitReconcileFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, source: orders, reconcile: unshipped}
            exp_annotations: {summary: "Reconcile unshipped of orders failed."}
