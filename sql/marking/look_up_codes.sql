-- The id of each code in turn, or null, and the ids of the untracked ones. The codes are the lines of one text.
-- OFFSET 0 keeps it one index lookup per code, whatever the statistics say.
WITH found AS (
    SELECT position, known.code_id, known.batch_id
    FROM string_to_table(:codes, E'\n') WITH ORDINALITY AS given (cis, position)
    LEFT JOIN LATERAL (SELECT code_id, batch_id FROM ingest.marking_code WHERE cis = given.cis OFFSET 0) AS known ON true
)
SELECT CAST(array_to_json(ARRAY(SELECT code_id FROM found ORDER BY position)) AS text) AS code_ids,
       ARRAY(
           SELECT code_id FROM found
           WHERE batch_id IN (
               SELECT batch_id FROM ingest.marking_batch
               WHERE batch_id = ANY(ARRAY(SELECT DISTINCT batch_id FROM found)) AND queue = 'untracked'
           )
       ) AS untracked;
