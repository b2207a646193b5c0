-- The first step of a save. No row means that the lease has lapsed, and the answer must be dropped.
SELECT true FROM ingest.marking_batch WHERE batch_id = :batch_id AND lease_id = :lease_id AND available_at > now() FOR UPDATE;
