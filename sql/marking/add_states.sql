-- Each follows its code's last state. Call with the batch's lease locked.
WITH given AS (
    SELECT * FROM json_to_recordset(CAST(:states AS json)) AS given (
        code_id bigint, old_status text, status text, status_ex text, owner_inn text, parent text,
        withdraw_reason text, mark_withdraw boolean, blocked_by text, owner_name text, goods_id bigint
    )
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
    owner_name, goods_id
)
SELECT code_id,
       CASE WHEN old_status IS NULL THEN 1
            ELSE (SELECT max(lifecycle_num) + 1 FROM ingest.marking_state WHERE code_id = given.code_id) END,
       status, status_ex, owner_inn, parent, withdraw_reason, mark_withdraw, blocked_by,
       owner_name, goods_id
FROM given;
