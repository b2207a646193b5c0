-- Codes a second, of the runs that have reported lately.
SELECT coalesce(sum(codes_per_second), 0) FROM ingest.marking_speed WHERE noted_at > now() - interval '20 seconds';
