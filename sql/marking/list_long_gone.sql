-- The codes of these batches that have been out of circulation or another's in every state since the limit.
-- With no INN of our own, nobody is another.
SELECT code_id
FROM ingest.marking_code code
CROSS JOIN LATERAL (SELECT now() - :days * interval '1 day' AS moment) AS lapse
CROSS JOIN LATERAL (
    SELECT lifecycle_num FROM ingest.marking_state
    WHERE code_id = code.code_id AND valid_from <= moment
    ORDER BY lifecycle_num DESC
    LIMIT 1
) AS at_limit
WHERE batch_id = ANY(:batch_ids)
  AND NOT EXISTS (SELECT FROM ingest.marking_resumption WHERE code_id = code.code_id AND resumed_at > moment OFFSET 0)
  AND NOT EXISTS (
      SELECT FROM ingest.marking_state
      WHERE code_id = code.code_id AND lifecycle_num >= at_limit.lifecycle_num AND status <> ALL(:statuses)
        AND (owner_inn IS NULL OR owner_inn = ANY(CAST(:own_inns AS text[])) OR cardinality(CAST(:own_inns AS text[])) = 0)
      OFFSET 0
  );
