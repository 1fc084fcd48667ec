# Scrape the workers of each deployment as one job: the rules add up by `job`.
groups:
  - name: recsys-stream
    rules:
      - alert: RecsysNoWorkers
        # The second part notices a vanished job while other deployments still report.
        expr: >-
          sum by (job) (recsys_shards) == 0
          or (count by (job) (max_over_time(recsys_shards[1d])) unless count by (job) (recsys_shards))
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No worker owns a shard, so no event is processed. Check the workers' logs and Kafka.

      - alert: RecsysInputLost
        # A loss is found at start-up, before the first scrape, where `increase` cannot see it.
        expr: >-
          increase(recsys_lost_records_total[1h]) > 0
          or (recsys_lost_records_total > 0 unless recsys_lost_records_total offset 1h)
        labels: { severity: critical }
        annotations:
          summary: Events expired before they were read. Send them again, and raise the input topic's retention.

      - alert: RecsysLagHigh
        expr: sum by (job) (recsys_lag_records) > 100000
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Over 100,000 records wait to be read. Add workers.

      - alert: RecsysResultsSlow
        expr: histogram_quantile(0.99, sum by (job, le) (rate(recsys_freshness_seconds_bucket[5m]))) > 10
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: One commit in a hundred holds an event that is over 10 seconds old.

      - alert: RecsysResultsStale
        expr: max by (job) (recsys_stalest_row_seconds) > 600 or max by (job) (recsys_stalest_list_seconds) > 600
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Some neighbors or lists have waited over 10 minutes for a refresh. Add workers.

      - alert: RecsysManyEventsRejected
        expr: >-
          sum by (job) (rate(recsys_dead_letters_total[5m]))
          > 0.05 * sum by (job) (rate(recsys_events_total[5m]))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 5% of events are rejected. `recsys-stream dead-letters` shows why.

      - alert: RecsysManyPostsRejected
        expr: >-
          sum by (job) (rate(recsys_rejected_posts_total[5m]))
          > 0.05 * sum by (job) (rate(recsys_events_total[5m]))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 5% of events are refused over HTTP, and not stored. Each reply says why.

      - alert: RecsysAllEventsSkipped
        expr: >-
          sum by (job) (rate(recsys_skipped_events_total[30m])) > 1
          and sum by (job) (rate(recsys_events_total[30m])) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Input flows, but none of it counts. Compare the tracker's event names with `[event_types]`.

      - alert: RecsysRedisOutOfSync
        expr: recsys_redis_in_sync == 0 and recsys_shards > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Redis holds outdated results. Check that it is reachable and not full.

      - alert: RecsysRestoreStuck
        expr: recsys_restore_progress < 1 and changes(recsys_restore_progress[10m]) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A worker makes no progress in restoring its state. Check its connection to Kafka.

      - alert: RecsysTransactionsFailing
        expr: increase(recsys_restarts_total[30m]) > 3
        labels: { severity: warning }
        annotations:
          summary: A worker keeps rebuilding its state after failed transactions. Check the brokers and CPU throttling.
