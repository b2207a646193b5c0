-- The order makes it one step into the index. EXISTS might scan all the other partitions' rows first.
SELECT true FROM ingest.{entity}_row WHERE partition_id = :partition_id ORDER BY sku USING ~<~ LIMIT 1;
