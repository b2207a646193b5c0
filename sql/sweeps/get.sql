SELECT sweep_id, state, is_full, settings, first_row_id, started_at, finished_at, not_before, message,
       restart_reason, resumed_from, pages, records, expected_records, added, changed, retired, quarantined,
       duplicates, total_change, shortfall, caveat, missing, skipped_parents, evidence, counts,
       watermark, stale_threshold_seconds,
       (SELECT confirmed_at FROM ingest.partition s WHERE s.partition_id = w.partition_id) AS confirmed_at
FROM ingest.sweep w
WHERE sweep_id = :sweep_id;
