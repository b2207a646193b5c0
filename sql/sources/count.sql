-- What a purge would delete.
WITH own AS (
    SELECT partition_id FROM ingest.partition WHERE source = :source
),
product AS (SELECT id FROM ingest.product_row JOIN own USING (partition_id)),
price AS (SELECT id FROM ingest.price_row JOIN own USING (partition_id)),
stock AS (SELECT id FROM ingest.stock_row JOIN own USING (partition_id))
SELECT (SELECT count(*) FROM product) AS "product",
       (SELECT count(*) FROM price) AS "price",
       (SELECT count(*) FROM stock) AS "stock row",
       (SELECT count(*) FROM ingest.product_version JOIN product USING (id))
           + (SELECT count(*) FROM ingest.price_version JOIN price USING (id))
           + (SELECT count(*) FROM ingest.stock_version JOIN stock USING (id)) AS "history row",
       (SELECT count(*) FROM ingest.quarantined_record JOIN own USING (partition_id)) AS "quarantined record",
       (SELECT count(*) FROM ingest.sweep JOIN own USING (partition_id)) AS "sweep record";
