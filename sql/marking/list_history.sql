SELECT lifecycle_num, valid_from, status, status_ex, owner_inn, parent, withdraw_reason, blocked_by
FROM ingest.marking_code_history
WHERE cis = :cis
ORDER BY lifecycle_num;
