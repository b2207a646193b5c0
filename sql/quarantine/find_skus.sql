-- Those of these SKUs that have a record in quarantine from this sweep or a later one.
SELECT DISTINCT sku FROM ingest.quarantined_record
WHERE partition_id = :partition_id AND sweep_id >= :since_sweep_id
  AND sku = ANY(ARRAY(SELECT json_array_elements_text(CAST(:skus AS json))));
