-- The stored rows of these SKUs. Equal fingerprints mean that a row needs no write.
-- OFFSET 0 keeps it one index lookup per SKU: for a list of a thousand, the planner would rather scan the partition.
SELECT found.*
FROM json_array_elements_text(CAST(:skus AS json)) AS wanted (sku)
CROSS JOIN LATERAL (
    SELECT id, fingerprint, {keys} FROM ingest.{entity}_row WHERE partition_id = :partition_id AND sku = wanted.sku OFFSET 0
) AS found;
