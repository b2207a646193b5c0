-- Rows that the supplier has confirmed or withdrawn since their record was quarantined. A replay leaves them alone.
SELECT id FROM ingest.{entity}_row
WHERE partition_id = :partition_id AND sku = ANY(:skus) AND (last_confirmed_at IS NULL OR NOT is_active);
