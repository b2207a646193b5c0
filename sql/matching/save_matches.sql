UPDATE {schema}.product_match AS stored
SET (match_id, reason, near_misses) = (new.match_id, new.reason, new.near_misses)
FROM json_to_recordset(CAST(:changes AS json)) AS new (id bigint, match_id bigint, reason text, near_misses jsonb)
WHERE stored.id = new.id;
