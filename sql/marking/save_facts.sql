-- Only those that the stored row, or else the code's last state, does not already give. Call after add_states.
INSERT INTO ingest.marking_fact (code_id, goods_id, expires_at, contents)
SELECT given.*
FROM json_to_recordset(CAST(:facts AS json)) AS given (code_id bigint, goods_id bigint, expires_at timestamptz, contents text[])
LEFT JOIN LATERAL (SELECT * FROM ingest.marking_fact WHERE code_id = given.code_id OFFSET 0) AS stored ON true
WHERE (given.goods_id, given.expires_at, given.contents) IS DISTINCT FROM (
    CASE WHEN stored.code_id IS NOT NULL THEN stored.goods_id
         ELSE (SELECT goods_id FROM ingest.marking_state WHERE code_id = given.code_id ORDER BY lifecycle_num DESC LIMIT 1) END,
    stored.expires_at, stored.contents
)
ON CONFLICT (code_id) DO UPDATE SET goods_id = excluded.goods_id, expires_at = excluded.expires_at, contents = excluded.contents;
