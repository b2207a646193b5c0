-- Keeping product_match current.

-- name: awaits_first_match
-- Whether an upgrade has left every product to be matched.
SELECT EXISTS (SELECT FROM ingest.match_backlog WHERE first_id = 0);

-- name: count_backlog
-- About how many new products wait. The ids that prices and stock drew meanwhile count too.
SELECT coalesce((SELECT max(id) FROM ingest.product_row) + 1 - min(first_id), 0) FROM ingest.match_backlog;

-- name: find_members
-- The products that have any of these keys and are not known yet, as `Member`s.
SELECT id, source, sku, brand, article, barcode, article_key, barcode_key, match_id, identified_at, reason, near_misses,
       doubt, rests_on_name, (SELECT name FROM {schema}.product_row WHERE id = found.id)
FROM (
    SELECT * FROM {schema}.product_match
    WHERE article_key = ANY(ARRAY(SELECT json_array_elements_text(CAST(:articles AS json))))
       OR barcode_key = ANY(ARRAY(SELECT json_array_elements_text(CAST(:barcodes AS json))))
       OR match_id = ANY(ARRAY(SELECT CAST(json_array_elements_text(CAST(:matches AS json)) AS bigint)))
) AS found
JOIN ingest.partition USING (partition_id)
WHERE id NOT IN (SELECT CAST(json_array_elements_text(CAST(:known AS json)) AS bigint));

-- name: find_named
-- The keys of the products that rules name as source/sku.
SELECT m.article_key, m.barcode_key, m.match_id
FROM unnest(CAST(:names AS text[])) AS entry
JOIN ingest.partition c ON c.source = split_part(entry, '/', 1) AND c.kind = 'catalog'
JOIN {schema}.product_row p ON (p.partition_id, p.sku) = (c.partition_id, substr(entry, length(c.source) + 2))
JOIN {schema}.product_match m USING (id);

-- name: get_rules
-- The rules that the stored matches were made by.
SELECT rules FROM ingest.offer_terms;

-- name: has_backlog
-- Whether any product has changed since it was matched.
SELECT EXISTS (SELECT FROM ingest.match_backlog);

-- name: list_arrivals_keys
-- Where to match again: around what each changed product was and is, and around each new one that is not alone.
SELECT old_article_key, old_barcode_key, old_match_id FROM pg_temp.match_arrival WHERE old_match_id IS NOT NULL
UNION
SELECT article_key, CASE WHEN article_key IS NULL THEN barcode_key END, NULL
FROM pg_temp.match_arrival AS new
WHERE is_active AND old_match_id IS NULL AND (
    EXISTS (SELECT FROM {schema}.product_match WHERE article_key = new.article_key AND id <> new.id)
    OR EXISTS (SELECT FROM {schema}.product_match WHERE barcode_key = new.barcode_key AND id <> new.id)
);

-- name: list_shared_keys
-- Every key that several products have.
SELECT article_key, NULL, NULL FROM {schema}.product_match WHERE article_key IS NOT NULL GROUP BY article_key HAVING count(*) > 1
UNION ALL
SELECT NULL, barcode_key, NULL FROM {schema}.product_match WHERE barcode_key IS NOT NULL GROUP BY barcode_key
HAVING count(*) > 1 AND (count(article_key) < count(*) OR min(article_key) <> max(article_key));

-- name: lock
-- One matcher at a time, until its transaction ends. If its process is killed, the server soon lets go.
SELECT set_config('client_connection_check_interval', '500', true), pg_advisory_xact_lock(hashtext('ingest.product_match'));

-- name: reserve_ids
-- Ids for new matches.
SELECT nextval('ingest.match_id') FROM generate_series(1, CAST(:count AS integer));

-- name: save_matches
-- Write the products whose outcome has changed.
UPDATE {schema}.product_match AS stored
SET (match_id, reason, near_misses, doubt, rests_on_name) = (new.match_id, new.reason, new.near_misses, new.doubt, new.rests_on_name)
FROM json_to_recordset(CAST(:changes AS json)) AS new (id bigint, match_id bigint, reason text, near_misses jsonb, doubt text, rests_on_name boolean)
WHERE stored.id = new.id;

-- name: save_rules
-- Remember the rules that the matches were made by.
UPDATE {schema}.offer_terms SET rules = CAST(:rules AS jsonb);

-- name: store_arrivals
-- Give product_match the new values. A new product starts alone, and a changed one in the match that it had.
WITH removed AS (
    DELETE FROM {schema}.product_match WHERE id = ANY(ARRAY(SELECT id FROM pg_temp.match_arrival WHERE NOT is_active))
),
added AS (
    INSERT INTO {schema}.product_match (id, partition_id, sku, brand, article, barcode, article_key, barcode_key)
    SELECT id, partition_id, sku, brand, article, barcode, article_key, barcode_key
    FROM pg_temp.match_arrival
    WHERE is_active AND old_match_id IS NULL
)
UPDATE {schema}.product_match AS stored
SET (brand, article, barcode, article_key, barcode_key, identified_at)
  = (new.brand, new.article, new.barcode, new.article_key, new.barcode_key, now())
FROM pg_temp.match_arrival AS new
WHERE stored.id = new.id AND new.is_active AND new.old_match_id IS NOT NULL
  AND stored.id = ANY(ARRAY(SELECT id FROM pg_temp.match_arrival WHERE is_active AND old_match_id IS NOT NULL));

-- name: take_backlog
-- Set aside the products whose values differ from those that they were matched by, with their old and new keys.
-- One statement empties the backlog and reads the products, so a page that commits meanwhile is left whole for next time.
-- It takes what ingest.list_unmatched_products() lists, but reads the new products in one scan, not one by one.
-- A product with nothing to be matched by is keyed by its SKU, so that it meets itself under another credential.
CREATE TEMPORARY TABLE match_arrival ON COMMIT DROP AS
WITH taken AS (
    DELETE FROM {schema}.match_backlog RETURNING first_id, changed_ids
),
first_new AS (
    SELECT min(first_id) FROM taken
),
arrival AS (
    SELECT id, p.partition_id, p.sku, p.brand, p.article, p.barcode,
           m.article_key AS old_article_key, m.barcode_key AS old_barcode_key, m.match_id AS old_match_id
    FROM (SELECT DISTINCT unnest(changed_ids) FROM taken) AS changed (id)
    LEFT JOIN LATERAL (
        SELECT partition_id, sku, brand, article, barcode FROM {schema}.product_row WHERE id = changed.id AND is_active OFFSET 0
    ) AS p ON true
    LEFT JOIN LATERAL (
        SELECT sku, brand, article, barcode, article_key, barcode_key, match_id, rests_on_name FROM {schema}.product_match WHERE id = changed.id OFFSET 0
    ) AS m ON true
    WHERE ((p.sku, p.brand, p.article, p.barcode) IS DISTINCT FROM (m.sku, m.brand, m.article, m.barcode) OR m.rests_on_name)
      -- Or the scan below finds it.
      AND (m.match_id IS NULL AND id >= (TABLE first_new)) IS NOT TRUE
    UNION ALL
    SELECT id, partition_id, sku, brand, article, barcode, NULL, NULL, NULL
    FROM {schema}.product_row AS p
    WHERE id BETWEEN (TABLE first_new) AND (SELECT max(id) FROM {schema}.product_row)
      AND is_active
      AND (id > (SELECT max(id) FROM {schema}.product_match) OR NOT EXISTS (SELECT FROM {schema}.product_match AS m WHERE m.id = p.id OFFSET 0))
)
SELECT *, sku IS NOT NULL AS is_active,
       coalesce(ingest.make_article_key(article), CASE WHEN ingest.make_barcode_key(barcode) IS NULL THEN '/' || sku END)
           COLLATE "C" AS article_key,
       ingest.make_barcode_key(barcode) COLLATE "C" AS barcode_key
FROM arrival;
