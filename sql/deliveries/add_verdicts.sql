INSERT INTO ingest.marking_verdict (import_id, cis, verdict, line, product_name, box, status, owner_inn, expires_at, position)
SELECT :import_id, cis, verdict, line, product_name, box, status, owner_inn, expires_at, :start + ordinality
FROM ROWS FROM (
    json_to_recordset(CAST(:verdicts AS json)) AS (
        cis text, verdict text, line integer, product_name text, box text, status text, owner_inn text, expires_at timestamptz
    )
) WITH ORDINALITY AS given;
