-- Note what the supplier has given or withdrawn since these SKUs' records were quarantined.
UPDATE ingest.quarantined_record q
SET outdated = ARRAY(SELECT DISTINCT unnest(q.outdated || sent.outdated))
FROM json_to_recordset(CAST(:skus AS json)) AS sent (sku text, outdated text[])
WHERE (q.partition_id, q.sku) = (:partition_id, sent.sku) AND NOT q.outdated @> sent.outdated;
