-- In one order for all workers, so that two with the same products cannot deadlock.
INSERT INTO ingest.marking_goods (goods_id, gtin, product_name, product_group, package_type)
SELECT * FROM json_to_recordset(CAST(:goods AS json))
    AS given (goods_id bigint, gtin text, product_name text, product_group text, package_type text)
ORDER BY goods_id
ON CONFLICT DO NOTHING;
