-- The other twins that the views of offers read. Starting from today's matches keeps their ids where it can.
CREATE TEMPORARY TABLE product_match (LIKE ingest.product_match INCLUDING DEFAULTS) ON COMMIT DROP;
INSERT INTO pg_temp.product_match SELECT * FROM ingest.product_match;
CREATE TEMPORARY TABLE match_backlog (LIKE ingest.match_backlog) ON COMMIT DROP;
-- Any product may have been different then, or may have had no match.
INSERT INTO pg_temp.match_backlog (changed_ids) SELECT array_agg(id) FROM pg_temp.product_match GROUP BY id >> 16;
INSERT INTO pg_temp.match_backlog (first_id) VALUES (0);
-- Whether a stock list was complete then is not kept, so a product with no stock row has unknown stock.
CREATE TEMPORARY TABLE partition ON COMMIT DROP AS
SELECT partition_id, source, kind, credential, CAST(NULL AS timestamptz) AS confirmed_at, CAST(NULL AS text[]) AS complete_stock
FROM ingest.partition;

CREATE INDEX ON pg_temp.product_row (id);
CREATE INDEX ON pg_temp.price_row (partition_id, sku text_pattern_ops);
CREATE INDEX ON pg_temp.stock_row (partition_id, sku text_pattern_ops);
CREATE INDEX ON pg_temp.product_match (id);
CREATE INDEX ON pg_temp.product_match (match_id);
CREATE INDEX ON pg_temp.product_match (article_key);
CREATE INDEX ON pg_temp.product_match (barcode_key);
ANALYZE pg_temp.product_row, pg_temp.price_row, pg_temp.stock_row, pg_temp.product_match, pg_temp.match_backlog, pg_temp.partition;
