-- Call in the transaction that imports them, so that a kill loses none.
DELETE FROM ingest.marking_inbox
WHERE id = ANY(ARRAY(SELECT id FROM ingest.marking_inbox ORDER BY id LIMIT :limit FOR UPDATE SKIP LOCKED))
RETURNING id, coalesce(left(code, 1000), '') AS code, coalesce(btrim(reference), '') AS reference;
