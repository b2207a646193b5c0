-- Delete locked batches, with their codes and all that is known of them.
WITH batches AS (
    DELETE FROM ingest.marking_batch WHERE batch_id = ANY(:batch_ids)
),
codes AS (
    DELETE FROM ingest.marking_code WHERE batch_id = ANY(:batch_ids) RETURNING code_id
),
facts AS (
    DELETE FROM ingest.marking_fact WHERE code_id = ANY(ARRAY(TABLE codes))
),
warnings AS (
    DELETE FROM ingest.marking_warning WHERE code_id = ANY(ARRAY(TABLE codes))
),
resumptions AS (
    DELETE FROM ingest.marking_resumption WHERE code_id = ANY(ARRAY(TABLE codes))
),
states AS (
    DELETE FROM ingest.marking_state WHERE code_id = ANY(ARRAY(TABLE codes)) RETURNING code_id, lifecycle_num, status
),
tallied AS (
    INSERT INTO ingest.marking_tally (status, codes)
    SELECT status, -count(*)
    FROM (SELECT DISTINCT ON (code_id) status FROM states ORDER BY code_id, lifecycle_num DESC) AS last
    GROUP BY status
)
SELECT (SELECT count(*) FROM codes) AS codes, (SELECT count(*) FROM states) AS states;
