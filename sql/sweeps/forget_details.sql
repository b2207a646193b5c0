-- Those that have served their time, or with :is_forced all that are not kept for ever.
DELETE FROM ingest.detail
WHERE partition_id = :partition_id AND (keep_until <= now() OR (:is_forced AND keep_until IS NOT NULL));
