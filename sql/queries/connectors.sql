-- A connector's share of the database: the request budget, tokens, the stored catalog, and its memory.

-- name: cool_down
-- A longer cool-down that is already under way stands.
UPDATE ingest.request_budget
SET paused_until = now() + make_interval(secs => :seconds), pause_reason = :reason, pauses = pauses + 1
WHERE host = :host AND paused_until < now() + make_interval(secs => :seconds);

-- name: end_cool_down
-- Let requests go to the host again.
UPDATE ingest.request_budget SET paused_until = '-infinity' WHERE host = :host;

-- name: get_cool_down
-- How long the host has asked us to wait, and why.
SELECT extract(epoch FROM paused_until - now())::float8, pause_reason
FROM ingest.request_budget
WHERE host = :host AND paused_until > now();

-- name: reserve_slot
-- Prepared, as it runs for every page.
-- Take the host's next free slot, and return the seconds until it. Returns no row while the host cools down.
-- A slower client's gap binds everyone until a minute after its last request, so the lowest rate wins
-- even between machines whose configs differ. A slot is not worth an fsync.
INSERT INTO ingest.request_budget AS budget (host, last_slot_at, gap, gap_expires_at)
SELECT :host, clock_timestamp(), make_interval(secs => :gap_seconds), clock_timestamp() + interval '1 minute'
WHERE set_config('synchronous_commit', 'off', true) = 'off'
ON CONFLICT (host) DO UPDATE
SET last_slot_at = greatest(
        clock_timestamp(),
        budget.last_slot_at + CASE WHEN budget.gap_expires_at > now() THEN greatest(budget.gap, excluded.gap) ELSE excluded.gap END
    ),
    gap = CASE WHEN budget.gap_expires_at > now() THEN greatest(budget.gap, excluded.gap) ELSE excluded.gap END,
    gap_expires_at = CASE
        WHEN budget.gap_expires_at > now() AND budget.gap > excluded.gap THEN budget.gap_expires_at
        ELSE excluded.gap_expires_at
    END,
    requests = budget.requests + 1,
    waited = budget.waited + greatest(budget.last_slot_at + budget.gap - clock_timestamp(), interval '0')
WHERE budget.paused_until <= clock_timestamp()
RETURNING greatest(extract(epoch FROM last_slot_at - clock_timestamp()), 0);

-- name: claim_sign_in
-- Record an attempt to sign in, drop the stored token, and return 0. Or change nothing, and return the seconds
-- until an attempt is allowed. Call with the token's lock held.
WITH claimed AS (
    INSERT INTO ingest.token AS token (account, source, credential, attempted_at)
    VALUES (:account, :source, :credential, now())
    ON CONFLICT (account) DO UPDATE SET value = NULL, attempted_at = now()
    WHERE token.attempted_at + make_interval(secs => :interval_seconds) <= now()
    RETURNING 0 AS seconds
)
SELECT coalesce(
    (SELECT seconds FROM claimed),
    (SELECT :interval_seconds - extract(epoch FROM now() - attempted_at) FROM ingest.token WHERE account = :account)
);

-- name: get_token
-- An account's token and the seconds that it has left, unless it has expired.
SELECT value, extract(epoch FROM expires_at - now())::float8
FROM ingest.token
WHERE account = :account AND value IS NOT NULL AND (expires_at IS NULL OR expires_at > now());

-- name: lock_token
-- Held while one worker signs in. The others then find its token. The number is next to that of the partitions' locks.
SELECT set_config('idle_in_transaction_session_timeout', :timeout, true),
       pg_advisory_xact_lock(1768843110, hashtext(:account));

-- name: save_token
-- Also drops the token that this credential earned with an earlier password.
WITH superseded AS (
    DELETE FROM ingest.token WHERE (source, credential) = (:source, :credential) AND account <> :account
)
UPDATE ingest.token
SET value = :value, expires_at = now() + make_interval(secs => :lifetime_seconds), attempted_at = now()
WHERE account = :account;

-- name: count_skus
-- How many active products a credential has.
SELECT count(*) FROM ingest.products WHERE (source, credential) = (:source, :credential) AND is_active;

-- name: find_skus
-- The SKUs meant by keys that may be SKUs or values of an attribute. A key that fits two products means neither.
SELECT min(sku)
FROM ingest.products
CROSS JOIN LATERAL (VALUES (sku), (attributes ->> CAST(:attribute AS text))) AS known (key)
WHERE (source, credential) = (:source, :credential) AND key = ANY(:keys)
GROUP BY key
HAVING count(DISTINCT sku) = 1;

-- name: has_complete_catalog
-- Whether a catalog sweep of this credential has ever completed.
SELECT EXISTS (
    SELECT FROM ingest.partition
    WHERE (source, kind, credential) = (:source, 'catalog', :credential) AND confirmed_at IS NOT NULL
);

-- name: has_stock
-- Whether a warehouse has any stock rows.
SELECT EXISTS (SELECT FROM ingest.stock WHERE (source, credential, warehouse) = (:source, :credential, :warehouse));

-- name: list_skus
-- In the order of their bytes, which is the index's.
SELECT sku
FROM ingest.product_row
WHERE partition_id = (SELECT partition_id FROM ingest.partition WHERE (source, kind, credential) = (:source, 'catalog', :credential))
  AND is_active AND sku ~>~ :after
ORDER BY sku USING ~<~
LIMIT :limit;

-- name: find_attributes
-- The attributes of those of these products that are active.
SELECT sku, attributes
FROM ingest.products
WHERE (source, credential) = (:source, :credential) AND sku = ANY(:skus) AND is_active;

-- name: find_products
-- What is stored of each SKU that has a product, a price or stock. Its offer's unit is that of a price for no pack.
WITH own AS (
    SELECT max(partition_id) FILTER (WHERE kind = 'catalog') AS catalog_id, max(partition_id) FILTER (WHERE kind = 'commerce') AS commerce_id
    FROM ingest.partition WHERE (source, credential) = (:source, :credential)
)
SELECT wanted.sku, jsonb_build_object(
    'is_listed', p.id IS NOT NULL, 'name', p.name, 'brand', p.brand, 'article', p.article, 'unit', p.unit,
    'attributes', (SELECT jsonb_object_agg(key, p.attributes -> key) FROM unnest(CAST(:attributes AS text[])) AS key),
    'offer_unit', coalesce(stock.unit, prices.unit), 'vat_rate', CAST(prices.vat_rate AS text),
    'price_types', coalesce(prices.types, ARRAY[]::text[]), 'warehouses', coalesce(stock.warehouses, ARRAY[]::text[])
)
FROM own
CROSS JOIN unnest(CAST(:skus AS text[])) AS wanted (sku)
LEFT JOIN LATERAL (
    SELECT * FROM ingest.product_row WHERE (partition_id, sku) = (catalog_id, wanted.sku) AND is_active OFFSET 0
) AS p ON true
CROSS JOIN LATERAL (
    SELECT min(unit) FILTER (WHERE pack_size IS NULL) AS unit, min(vat_rate) AS vat_rate, array_agg(price_type) AS types
    FROM ingest.price_row WHERE (partition_id, sku) = (commerce_id, wanted.sku) AND is_active
) AS prices
CROSS JOIN LATERAL (
    SELECT min(unit) AS unit, array_agg(warehouse ORDER BY warehouse) AS warehouses
    FROM ingest.stock_row WHERE (partition_id, sku) = (commerce_id, wanted.sku) AND is_active
) AS stock
WHERE num_nonnulls(p.id, prices.types, stock.warehouses) > 0;

-- name: list_variants
-- The active variants of these products.
SELECT sku FROM ingest.products
WHERE (source, credential) = (:source, :credential) AND is_active AND strpos(sku, '#') > 0 AND split_part(sku, '#', 1) = ANY(:skus);

-- name: find_details
-- The replies that still stand: their record is unchanged, and they are young enough or are this sweep's own.
WITH unfinished AS (
    SELECT p.partition_id, w.started_at
    FROM ingest.partition p
    LEFT JOIN ingest.incremental_sync_cursor c ON (c.source, c.scope) = (:source, :scope)
    LEFT JOIN ingest.sweep w USING (sweep_id)
    WHERE (p.source, p.kind, p.credential) = (:source, :kind, :credential)
)
SELECT wanted.request_digest, found.reply
FROM unfinished
CROSS JOIN unnest(CAST(:requests AS bigint[]), CAST(:records AS bigint[])) AS wanted (request_digest, record_digest)
CROSS JOIN LATERAL (
    SELECT * FROM ingest.detail
    WHERE (partition_id, request_digest) = (unfinished.partition_id, wanted.request_digest) OFFSET 0
) AS found
WHERE found.record_digest = wanted.record_digest
  AND (fetched_at >= started_at OR (fetched_at < now() - CAST(:days AS float8) * interval '1 day') IS NOT TRUE);

-- name: find_entries
-- The first entry of each key. OFFSET 0 holds the planner to the index by key.
SELECT wanted.key_digest, found.entry
FROM unnest(CAST(:keys AS bigint[])) AS wanted (key_digest)
CROSS JOIN LATERAL (
    SELECT entry FROM (SELECT * FROM ingest.sweep_aside WHERE key_digest = wanted.key_digest OFFSET 0) AS same_key
    WHERE sweep_id = (SELECT sweep_id FROM ingest.incremental_sync_cursor WHERE (source, scope) = (:source, :scope))
      AND listing_digest = :listing
    ORDER BY number LIMIT 1
) AS found;

-- name: get_parent
-- No row if an earlier parent makes the same request. OFFSET 0 holds the planner to the index by key.
SELECT entry
FROM ingest.sweep_aside parent
WHERE sweep_id = (SELECT sweep_id FROM ingest.incremental_sync_cursor WHERE (source, scope) = (:source, :scope))
  AND listing_digest = :listing AND number = :number
  AND NOT EXISTS (
      SELECT FROM (SELECT * FROM ingest.sweep_aside WHERE key_digest = parent.key_digest OFFSET 0) AS earlier
      WHERE (sweep_id, listing_digest) = (parent.sweep_id, parent.listing_digest) AND number < parent.number
  );

-- name: save_detail
-- Committed apart from any page. One that a crash of the server loses is only asked for again, so it needs no fsync.
INSERT INTO ingest.detail (partition_id, request_digest, record_digest, reply, fetched_at, keep_until)
SELECT partition_id, :request, :record, :reply, now(), now() + CAST(:days AS float8) * interval '1 day'
FROM ingest.incremental_sync_cursor c JOIN ingest.sweep w USING (sweep_id)
WHERE (c.source, c.scope) = (:source, :scope) AND set_config('synchronous_commit', 'off', true) = 'off'
ON CONFLICT (partition_id, request_digest) DO UPDATE
SET record_digest = excluded.record_digest, reply = excluded.reply, fetched_at = now(), keep_until = excluded.keep_until;

-- name: remember
-- Add a page's entries to its listing, in the page's transaction.
-- Returns how many of them an earlier page had, which is a sign of a list that moved.
WITH sent AS (
    SELECT * FROM unnest(CAST(:keys AS bigint[]), CAST(:entries AS text[])) WITH ORDINALITY AS sent (key_digest, entry, place)
),
added AS (
    INSERT INTO ingest.sweep_aside (sweep_id, listing_digest, number, key_digest, entry)
    SELECT :sweep_id, :listing, coalesce(last.number, 0) + place, key_digest, entry
    FROM sent
    LEFT JOIN (
        SELECT number FROM ingest.sweep_aside WHERE (sweep_id, listing_digest) = (:sweep_id, :listing)
        ORDER BY number DESC LIMIT 1
    ) AS last ON true
)
SELECT count(*)
FROM sent
CROSS JOIN LATERAL (
    SELECT FROM (SELECT * FROM ingest.sweep_aside WHERE key_digest = sent.key_digest OFFSET 0) AS earlier
    WHERE (sweep_id, listing_digest, earlier.entry) = (:sweep_id, :listing, sent.entry)
    LIMIT 1
) AS repeated;

-- name: get_host_key
-- The key that an SFTP server is known by.
SELECT key FROM ingest.host_key WHERE host = :host;

-- name: save_host_key
-- Call for a server that is new, or whose new key the config vouches for.
INSERT INTO ingest.host_key (host, key) VALUES (:host, :key) ON CONFLICT (host) DO UPDATE SET key = excluded.key;
