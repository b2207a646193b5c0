-- The three views, as the changes that would build them.
SELECT NULL AS change_id, entity, CASE WHEN (row_values).is_active THEN 'added' ELSE 'removed' END AS action,
       source, credential, sku, now() AS changed_at, (row_values).*, CAST((row_values).attributes AS text) AS attributes_json
FROM (SELECT * FROM ingest.list_shown() OFFSET 0) AS shown;
