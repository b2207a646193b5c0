-- Rows that the supplier has confirmed since any record of theirs was quarantined. A replay leaves them alone.
SELECT id FROM ingest.{entity}_row
WHERE partition_id = :partition_id AND sku = ANY(:skus) AND last_confirmed_at IS NULL;
