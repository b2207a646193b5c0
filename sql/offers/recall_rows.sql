-- A temporary twin of a table, with the rows that were active at a time. When each was confirmed is not kept.
CREATE TEMPORARY TABLE {entity}_row ON COMMIT DROP AS
SELECT *, true AS is_active, CAST(NULL AS timestamptz) AS changed_at, CAST(NULL AS timestamptz) AS last_confirmed_at
FROM (
    SELECT id, partition_id, {keys}, {values} FROM ingest.{entity}_row WHERE is_active AND changed_at <= :at
    UNION ALL
    SELECT id, partition_id, {keys}, {values}
    FROM ingest.{entity}_version
    JOIN (SELECT id, partition_id, {keys} FROM ingest.{entity}_row) AS keyed USING (id)
    WHERE is_active AND valid_from <= :at AND valid_to > :at
) AS state;
