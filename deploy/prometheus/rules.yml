# docs/how-to/runbook.md says what to do about each.
groups:
  - name: supplier-ingestion
    rules:
      - alert: IngestHealthDown
        expr: up{job="supplier-ingestion"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The health process cannot be scraped, so it may be sending no alerts.

      - alert: IngestDatabaseDown
        expr: ingest_up{part="database"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: PostgreSQL does not answer.

      - alert: IngestDaemonDead
        expr: ingest_up{part="daemon"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The Dagster daemon is dead, so nothing is scheduled or resumed.

      - alert: IngestLocationBroken
        expr: ingest_up{part="location"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The code location fails to load.

      - alert: IngestPartitionStale
        expr: ingest_partition_late_seconds > ingest_partition_stale_threshold_seconds
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.source }}/{{ $labels.kind }}/{{ $labels.credential }} is stale: {{ $value | humanizeDuration }} late."

      - alert: IngestCodesStale
        expr: ingest_codes_late_seconds > ingest_codes_stale_threshold_seconds
        labels: {severity: critical}
        annotations:
          summary: "Marking codes are stale: {{ $value | humanizeDuration }} late."

      - alert: IngestRetirementsHeld
        expr: ingest_partition_held_rows > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }}/{{ $labels.kind }}/{{ $labels.credential }} has {{ $value }} held changes."

      - alert: IngestCodesVanishing
        expr: ingest_codes_backlog{state="held"} > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} marking codes vanished from the registry and are held."

      - alert: IngestCodesFailing
        expr: (ingest_codes_backlog{state="errors"} > 10) > ignoring(state) 0.05 * ingest_codes
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} marking codes are in ERROR."

      - alert: IngestAlertsUndelivered
        expr: ingest_alerts_undelivered > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: An alert URL has taken no message for ten minutes.
