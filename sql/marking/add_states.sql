WITH given AS (
    SELECT * FROM json_to_recordset(CAST(:states AS json)) AS given (
        code_id bigint, fingerprint bigint, old_status text, status text, status_ex text, owner_inn text, parent text,
        withdraw_reason text, mark_withdraw boolean, blocked_by text, owner_name text, product_name text, product_group text
    )
),
numbered AS (
    UPDATE ingest.marking_code c
    SET lifecycle_num = c.lifecycle_num + 1, fingerprint = given.fingerprint, status = given.status
    FROM given
    WHERE c.code_id = given.code_id AND c.batch_id = :batch_id
    RETURNING c.lifecycle_num, given.*
),
tallied AS (
    INSERT INTO ingest.marking_tally (status, codes)
    SELECT move.status, sum(move.codes)
    FROM given CROSS JOIN LATERAL (VALUES (status, 1), (old_status, -1)) AS move (status, codes)
    WHERE move.status IS NOT NULL
    GROUP BY move.status
    HAVING sum(move.codes) <> 0
)
INSERT INTO ingest.marking_state (
    code_id, lifecycle_num, status, status_ex, owner_inn, parent, withdraw_reason, mark_withdraw, blocked_by,
    owner_name, product_name, product_group
)
SELECT code_id, lifecycle_num, status, status_ex, owner_inn, parent, withdraw_reason, mark_withdraw, blocked_by,
       owner_name, product_name, product_group
FROM numbered;
