# Read by a bare `dagster dev` in this folder. `ingest up` copies it to its own DAGSTER_HOME.

# INGEST_DATABASE_URL, or else the embedded server.
storage:
  custom:
    module: resources.database.dagster_storage
    class: IngestStorage
    config: {}

telemetry:
  enabled: false
nux:
  enabled: false

# Threads keep one slow evaluation from stalling the others.
sensors:
  use_threads: true
  num_workers: 4
schedules:
  use_threads: true
  num_workers: 4

# Sensors tick every few seconds, and most ticks find nothing to do.
retention:
  schedule:
    purge_after_days: 30
  sensor:
    purge_after_days: {skipped: 1, failure: 30, success: 30}

run_coordinator:
  module: dagster.core.run_coordinator
  class: QueuedRunCoordinator
  config:
    dequeue_interval_seconds: 1

# There is no run_retries block: the resume_sweeps sensor retries, with backoff.
run_monitoring:
  enabled: true
  poll_interval_seconds: 15
  start_timeout_seconds: 180
  cancel_timeout_seconds: 60

# These only save slots. PostgreSQL enforces one writer per partition, as a run can bypass the queue.
concurrency:
  runs:
    max_concurrent_runs: 10
    tag_concurrency_limits:
      - key: ingest/scope
        value: {applyLimitPerUniqueValue: true}
        limit: 1
      # Catalogs take hours, so they may not fill every slot.
      - key: ingest/kind
        value: catalog
        limit: 6
