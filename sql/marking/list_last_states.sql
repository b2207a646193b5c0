-- For a batch that has no memo. The columns are those of State.compared.
SELECT code_id, last.*
FROM ingest.marking_code code
CROSS JOIN LATERAL (
    SELECT status, status_ex, owner_inn, parent, withdraw_reason, coalesce(mark_withdraw, false), blocked_by
    FROM ingest.marking_state
    WHERE code_id = code.code_id
    ORDER BY lifecycle_num DESC
    LIMIT 1
) AS last
WHERE batch_id = :batch_id;
