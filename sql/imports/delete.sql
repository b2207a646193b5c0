-- With its refused lines, unless another import has them too.
WITH shared AS (
    UPDATE ingest.marking_refusal SET import_ids = array_remove(import_ids, CAST(:import_id AS bigint))
    WHERE import_ids @> ARRAY[CAST(:import_id AS bigint)] AND cardinality(import_ids) > 1
),
sole AS (
    DELETE FROM ingest.marking_refusal WHERE import_ids = ARRAY[CAST(:import_id AS bigint)]
)
DELETE FROM ingest.marking_import WHERE import_id = :import_id;
