-- As one row, which is much quicker to receive than a thousand.
SELECT string_agg(cis, E'\n') AS codes, array_agg(code_id) AS code_ids,
       (SELECT states FROM ingest.marking_memo WHERE batch_id = :batch_id) AS memo
FROM (SELECT cis, code_id FROM ingest.marking_code WHERE batch_id = :batch_id ORDER BY code_id) AS code;
