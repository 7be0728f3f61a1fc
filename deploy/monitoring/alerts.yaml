# Prometheus rules. docs/runbook.md has an entry under each alert's name.
# Every sidecar of a service reports the same figures, so the rules take the maximum for each source.
# If one Prometheus sees a source in several environments, add the label that tells them apart to each `by`.
groups:
  - name: aftercommit
    rules:
      - alert: AftercommitDown
        expr: max by (source) (max_over_time(aftercommit_ready[1d])) unless on (source) aftercommit_ready
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No sidecar of {{ $labels.source }} is being scraped.
      - alert: AftercommitDatabaseUnreachable
        expr: min by (source) (aftercommit_database_up) == 0 or min by (source) (aftercommit_ready) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A sidecar of {{ $labels.source }} cannot use its database.
      - alert: AftercommitStopped
        expr: max by (source) (aftercommit_stopped) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The relay of {{ $labels.source }} has stopped, and waits for a person.
      - alert: AftercommitStalled
        expr: max by (source) (aftercommit_stalled) == 1 unless max by (source) (aftercommit_stopped) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Events of {{ $labels.source }} are not reaching Kafka in time.
      - alert: AftercommitTopicHeld
        expr: max by (source) (aftercommit_held_topics) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Kafka refuses a topic of {{ $labels.source }}.
      - alert: AftercommitEventsRefused
        expr: max by (source) (max_over_time(aftercommit_held_keys[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Kafka refuses events of {{ $labels.source }}, and their keys wait.
      - alert: AftercommitLeftPaused
        expr: >-
          max by (source) (aftercommit_paused + aftercommit_paused_topics) > 0
          or max by (source, subscription) (aftercommit_subscription_paused) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Something in {{ $labels.source }} has been paused for an hour.
      - alert: AftercommitLeaseFlapping
        expr: max by (source) (increase(aftercommit_lease_terms_total[10m])) > 20
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The relay of {{ $labels.source }} keeps starting over.
      - alert: AftercommitNotice
        expr: min by (source, kind) (aftercommit_notice_age_seconds) < 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} has a notice of the kind {{ $labels.kind }}."
      - alert: AftercommitDeadEvents
        expr: max by (source, subscription) (aftercommit_subscription_dead_events) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Subscription {{ $labels.subscription }} of {{ $labels.source }} has given up on events.
      - alert: AftercommitSubscriptionFailing
        expr: max by (source, subscription) (aftercommit_subscription_retrying_events) > 0
          and max by (source, subscription) (rate(aftercommit_subscription_retries_total[10m]))
            > max by (source, subscription) (rate(aftercommit_subscription_handled_total[10m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Most attempts of subscription {{ $labels.subscription }} of {{ $labels.source }} fail.
      - alert: AftercommitSubscriptionBehind
        expr: >-
          (max by (source, subscription) (aftercommit_subscription_lag_seconds) > 120
          or max by (source, subscription) (aftercommit_subscription_consumers) == 0)
          unless max by (source, subscription) (aftercommit_subscription_paused) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Subscription {{ $labels.subscription }} of {{ $labels.source }} lags, or has no consumer.
      - alert: AftercommitReconcileFailed
        expr: max by (source, reconcile) (aftercommit_reconcile_failed) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Reconcile {{ $labels.reconcile }} of {{ $labels.source }} failed.
