-- About how many new products wait. The ids that prices and stock drew meanwhile count too.
SELECT coalesce(max(first_id) - min(first_id), 0) FROM ingest.match_backlog;
