WITH deleted AS (
    DELETE FROM ingest.{entity}_row
    WHERE partition_id IN (SELECT partition_id FROM ingest.partition WHERE source = :source)
    RETURNING id
)
DELETE FROM ingest.{entity}_version WHERE id IN (TABLE deleted);
