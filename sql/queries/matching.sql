-- Keeping product_match current.

-- name: allow_scans
-- With no statistics, the planner would compare each row of a table of some thousands with each key of a batch.
SELECT set_config('enable_seqscan', :setting, true);

-- name: awaits_first_match
-- Whether an upgrade has left every product to be matched.
SELECT EXISTS (SELECT FROM ingest.match_backlog WHERE first_id = 0);

-- name: count_backlog
-- About how many new products wait. The ids that prices and stock drew meanwhile count too.
SELECT coalesce((SELECT max(id) FROM ingest.product_row) + 1 - min(first_id), 0) FROM ingest.match_backlog;

-- name: find_members
-- The products that have any of these keys and are not known yet, as `Member`s. They are stored, or wait to be.
-- The sub-selects hide the arrays from the planner, which would weigh each key, and hash only a short list.
SELECT id, source, sku, brand, article, barcode, article_key, barcode_key, match_id, identified_at, reason, near_misses,
       doubt, rests_on_name, (SELECT name FROM {schema}.product_row WHERE id = found.id), is_stored
FROM (
    SELECT id, partition_id, sku, brand, article, barcode, article_key, barcode_key, match_id, identified_at, reason, near_misses,
           doubt, rests_on_name, true AS is_stored
    FROM {schema}.product_match
    UNION ALL
    SELECT *, now(), NULL, NULL, NULL, false, false FROM pg_temp.match_waiting
) AS found
JOIN ingest.partition USING (partition_id)
WHERE (
    article_key = ANY(ARRAY(SELECT unnest(CAST(:articles AS text[]))))
    OR barcode_key = ANY(ARRAY(SELECT unnest(CAST(:barcodes AS text[]))))
    OR match_id = ANY(ARRAY(SELECT unnest(CAST(:matches AS bigint[]))))
) AND id NOT IN (SELECT unnest((SELECT CAST(:known AS bigint[]))));

-- name: find_named
-- The keys of the products that rules name as source/sku.
SELECT m.*
FROM unnest(CAST(:names AS text[])) AS entry
JOIN ingest.partition c ON c.source = split_part(entry, '/', 1) AND c.kind = 'catalog'
JOIN {schema}.product_row p ON (p.partition_id, p.sku) = (c.partition_id, substr(entry, length(c.source) + 2))
CROSS JOIN LATERAL (
    SELECT article_key, barcode_key, match_id FROM {schema}.product_match WHERE id = p.id
    UNION ALL
    SELECT article_key, barcode_key, match_id FROM pg_temp.match_waiting WHERE id = p.id
    OFFSET 0
) AS m;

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
SELECT article_key, CASE WHEN article_key IS NULL THEN barcode_key END, NULL FROM pg_temp.match_waiting WHERE match_id IS NULL
ORDER BY 1;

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
FROM json_to_recordset(CAST(:outcomes AS json)) AS new (id bigint, match_id bigint, reason text, near_misses jsonb, doubt text, rests_on_name boolean)
WHERE stored.id = new.id;

-- name: save_rules
-- Remember the rules that the matches were made by.
UPDATE {schema}.offer_terms SET rules = CAST(:rules AS jsonb);

-- name: store_arrivals
-- Remove what has changed, and store each new product that is alone. The rest wait, so that each is written once, with its match.
DELETE FROM {schema}.product_match WHERE id = ANY(ARRAY(SELECT id FROM pg_temp.match_arrival WHERE old_match_id IS NOT NULL));
INSERT INTO {schema}.product_match (id, partition_id, sku, brand, article, barcode, article_key, barcode_key)
SELECT id, partition_id, sku, brand, article, barcode, article_key, barcode_key FROM pg_temp.match_arrival WHERE is_active AND NOT is_waiting;
CREATE TEMPORARY TABLE match_waiting ON COMMIT DROP AS
SELECT id, partition_id, sku, brand, article, barcode, article_key, barcode_key, old_match_id AS match_id
FROM pg_temp.match_arrival WHERE is_waiting ORDER BY article_key;
CREATE UNIQUE INDEX ON pg_temp.match_waiting (id);
CREATE INDEX ON pg_temp.match_waiting (article_key);
CREATE INDEX ON pg_temp.match_waiting (barcode_key) WHERE barcode_key IS NOT NULL;
CREATE INDEX ON pg_temp.match_waiting (match_id) WHERE match_id IS NOT NULL;

-- name: store_matched
-- Store waiting products with their outcomes, and forget the kept offers of the matches that they join.
WITH new AS (
    SELECT * FROM json_to_recordset(CAST(:outcomes AS json)) AS (id bigint, match_id bigint, reason text, near_misses jsonb, doubt text, rests_on_name boolean)
),
done AS (
    DELETE FROM pg_temp.match_waiting WHERE id = ANY(ARRAY(SELECT id FROM new))
),
forgotten AS (
    DELETE FROM {schema}.kept_offer WHERE match_id = ANY(ARRAY(SELECT match_id FROM new))
)
INSERT INTO {schema}.product_match
    (id, match_id, reason, near_misses, doubt, rests_on_name, partition_id, sku, brand, article, barcode, article_key, barcode_key)
SELECT new.*, waiting.*
FROM new
CROSS JOIN LATERAL (
    SELECT partition_id, sku, brand, article, barcode, article_key, barcode_key FROM pg_temp.match_waiting WHERE id = new.id OFFSET 0
) AS waiting;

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
),
keyed AS (
    SELECT *, sku IS NOT NULL AS is_active,
           coalesce(ingest.make_article_key(article), CASE WHEN ingest.make_barcode_key(barcode) IS NULL THEN '/' || sku END)
               COLLATE "C" AS article_key,
           ingest.make_barcode_key(barcode) COLLATE "C" AS barcode_key
    FROM arrival
)
SELECT *, is_active AND (
    old_match_id IS NOT NULL
    OR EXISTS (SELECT FROM {schema}.product_match WHERE article_key = keyed.article_key OFFSET 0)
    OR EXISTS (SELECT FROM {schema}.product_match WHERE barcode_key = keyed.barcode_key OFFSET 0)
    OR article_key IN (SELECT article_key FROM keyed GROUP BY 1 HAVING count(article_key) > 1)
    OR barcode_key IN (SELECT barcode_key FROM keyed GROUP BY 1 HAVING count(barcode_key) > 1)
) IS TRUE AS is_waiting
FROM keyed;
