# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
tests:
  - name: idle and vanished workers, but not one spare worker
    interval: 1m
    input_series:
      - { series: 'recsys_shards{job="idle", instance="a"}', values: "0x30" }
      - { series: 'recsys_shards{job="gone", instance="a"}', values: "12x5" }
      - { series: 'recsys_shards{job="well", instance="a"}', values: "0x30" }
      - { series: 'recsys_shards{job="well", instance="b"}', values: "12x30" }
    alert_rule_test:
      - alertname: RecsysNoWorkers
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: idle, severity: critical }
            exp_annotations: &NoWorkers
              summary: No worker owns a shard, so no event is processed. Check the workers' logs and Kafka.
          - exp_labels: { job: gone, severity: critical }
            exp_annotations: *NoWorkers

  - name: a new loss, also one from before the first scrape, but not an old one
    interval: 1m
    input_series:
      - { series: 'recsys_lost_records_total{job="new", instance="a"}', values: "0x80 7x20" }
      - { series: 'recsys_lost_records_total{job="at-start", instance="a"}', values: "_x80 7x20" }
      - { series: 'recsys_lost_records_total{job="old", instance="a"}', values: "7x100" }
    alert_rule_test:
      - alertname: RecsysInputLost
        eval_time: 90m
        exp_alerts:
          - exp_labels: { job: new, instance: a, severity: critical }
            exp_annotations: &InputLost
              summary: Events expired before they were read. Send them again, and raise the input topic's retention.
          - exp_labels: { job: at-start, instance: a, severity: critical }
            exp_annotations: *InputLost

  - name: lasting lag over all workers, but not a burst
    interval: 1m
    input_series:
      - { series: 'recsys_lag_records{job="behind", instance="a"}', values: "60000x30" }
      - { series: 'recsys_lag_records{job="behind", instance="b"}', values: "60000x30" }
      - { series: 'recsys_lag_records{job="burst", instance="a"}', values: "0x15 900000x15" }
    alert_rule_test:
      - alertname: RecsysLagHigh
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: behind, severity: warning }
            exp_annotations:
              summary: Over 100,000 records wait to be read. Add workers.

  - name: one slow commit in ten, but not one in a thousand
    interval: 1m
    input_series:
      - { series: 'recsys_freshness_seconds_bucket{job="slow", instance="a", le="10"}', values: "0+900x30" }
      - { series: 'recsys_freshness_seconds_bucket{job="slow", instance="a", le="30"}', values: "0+1000x30" }
      - { series: 'recsys_freshness_seconds_bucket{job="slow", instance="a", le="+Inf"}', values: "0+1000x30" }
      - { series: 'recsys_freshness_seconds_bucket{job="quick", instance="a", le="10"}', values: "0+999x30" }
      - { series: 'recsys_freshness_seconds_bucket{job="quick", instance="a", le="30"}', values: "0+1000x30" }
      - { series: 'recsys_freshness_seconds_bucket{job="quick", instance="a", le="+Inf"}', values: "0+1000x30" }
    alert_rule_test:
      - alertname: RecsysResultsSlow
        eval_time: 25m
        exp_alerts:
          - exp_labels: { job: slow, severity: warning }
            exp_annotations:
              summary: One commit in a hundred holds an event that is over 10 seconds old.

  - name: stale rows or stale lists
    interval: 1m
    input_series:
      - { series: 'recsys_stalest_row_seconds{job="rows", instance="a"}', values: "0+60x30" }
      - { series: 'recsys_stalest_list_seconds{job="lists", instance="a"}', values: "0+60x30" }
      - { series: 'recsys_stalest_row_seconds{job="well", instance="a"}', values: "300x30" }
    alert_rule_test:
      - alertname: RecsysResultsStale
        eval_time: 25m
        exp_alerts:
          - exp_labels: { job: rows, severity: warning }
            exp_annotations: &ResultsStale
              summary: Some neighbors or lists have waited over 10 minutes for a refresh. Add workers.
          - exp_labels: { job: lists, severity: warning }
            exp_annotations: *ResultsStale

  - name: a wrong field mapping, but not a few bad events
    interval: 1m
    input_series:
      - { series: 'recsys_events_total{job="all", instance="a"}', values: "0x30" }
      - { series: 'recsys_dead_letters_total{job="all", instance="a", reason="user"}', values: "0+100x30" }
      - { series: 'recsys_events_total{job="few", instance="a"}', values: "0+1000x30" }
      - { series: 'recsys_dead_letters_total{job="few", instance="a", reason="user"}', values: "0+10x30" }
    alert_rule_test:
      - alertname: RecsysManyEventsRejected
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: all, severity: warning }
            exp_annotations:
              summary: Over 5% of events are rejected. `recsys-stream dead-letters` shows why.

  - name: refused posts or skipped events, but not beside many that count
    interval: 1m
    input_series:
      - { series: 'recsys_events_total{job="all", instance="a"}', values: "0x60" }
      - { series: 'recsys_rejected_posts_total{job="all", instance="a"}', values: "0+100x60" }
      - { series: 'recsys_skipped_events_total{job="all", instance="a"}', values: "0+9000x60" }
      - { series: 'recsys_events_total{job="few", instance="a"}', values: "0+1000x60" }
      - { series: 'recsys_rejected_posts_total{job="few", instance="a"}', values: "0+10x60" }
      - { series: 'recsys_skipped_events_total{job="few", instance="a"}', values: "0+9000x60" }
    alert_rule_test:
      - alertname: RecsysManyPostsRejected
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: all, severity: warning }
            exp_annotations:
              summary: Over 5% of events are refused over HTTP, and not stored. Each reply says why.
      - alertname: RecsysAllEventsSkipped
        eval_time: 45m
        exp_alerts:
          - exp_labels: { job: all, severity: warning }
            exp_annotations:
              summary: Input flows, but none of it counts. Compare the tracker's event names with `[event_types]`.

  - name: an outage, but not a short refill
    interval: 1m
    input_series:
      - { series: 'recsys_redis_in_sync{job="down", instance="a"}', values: "0x15" }
      - { series: 'recsys_shards{job="down", instance="a"}', values: "12x15" }
      - { series: 'recsys_redis_in_sync{job="refill", instance="a"}', values: "1x7 0x7" }
      - { series: 'recsys_shards{job="refill", instance="a"}', values: "12x15" }
    alert_rule_test:
      - alertname: RecsysRedisOutOfSync
        eval_time: 10m
        exp_alerts:
          - exp_labels: { job: down, instance: a, severity: critical }
            exp_annotations:
              summary: Redis holds outdated results. Check that it is reachable and not full.

  - name: a restore that stands still, but not a long one
    interval: 1m
    input_series:
      - { series: 'recsys_restore_progress{job="stuck", instance="a"}', values: "0.4x30" }
      - { series: 'recsys_restore_progress{job="long", instance="a"}', values: "0+0.01x30" }
      - { series: 'recsys_restore_progress{job="done", instance="a"}', values: "1x30" }
    alert_rule_test:
      - alertname: RecsysRestoreStuck
        eval_time: 25m
        exp_alerts:
          - exp_labels: { job: stuck, instance: a, severity: warning }
            exp_annotations:
              summary: A worker makes no progress in restoring its state. Check its connection to Kafka.

  - name: repeated failures, but not a single one
    interval: 1m
    input_series:
      - { series: 'recsys_restarts_total{job="often", instance="a"}', values: "0+1x30" }
      - { series: 'recsys_restarts_total{job="once", instance="a"}', values: "0x10 1x20" }
    alert_rule_test:
      - alertname: RecsysTransactionsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: often, instance: a, severity: warning }
            exp_annotations:
              summary: A worker keeps rebuilding its state after failed transactions. Check the brokers and CPU throttling.
