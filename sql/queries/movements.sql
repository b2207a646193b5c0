-- What a supplier changed in a period, which includes :since and leaves out :until.

-- name: list_partitions
-- A source's, for every kind and credential.
SELECT coalesce(array_agg(partition_id), CAST(ARRAY[] AS integer[])) FROM ingest.partition WHERE source = :source;

-- name: list
-- The first :shown of each sort after :offset, and how many there are. A null :most weighs every change.
-- A row counts once, by how it began and how it ended, so a price that rose and came back is no movement.
WITH arrived AS MATERIALIZED (
    SELECT id
    FROM (SELECT * FROM ingest.product_intake WHERE partition_id = ANY(:ids) AND added_at >= :since AND added_at < :until) AS intake
    CROSS JOIN LATERAL (
        SELECT id, partition_id FROM ingest.product_row WHERE id BETWEEN first_id AND last_id ORDER BY id OFFSET 0
    ) AS r
    WHERE r.partition_id = intake.partition_id
    LIMIT :most
),
retired AS MATERIALIZED (
    SELECT id FROM ingest.product_row WHERE partition_id = ANY(:ids) AND NOT is_active AND changed_at >= :since AND changed_at < :until
    UNION ALL
    SELECT id FROM ingest.product_version v
    WHERE NOT is_active AND valid_to >= :since AND valid_from < :until
      AND (SELECT partition_id FROM ingest.product_row WHERE id = v.id) = ANY(:ids)
    LIMIT :most
),
repriced AS MATERIALIZED (
    SELECT partition_id, (present).sku, old, present
    FROM (SELECT * FROM ingest.repricing WHERE partition_id = ANY(:ids) AND changed_at >= :since AND changed_at < :until) AS moment
    -- ORDER BY keeps it on the index by time, however many versions share a moment.
    CROSS JOIN LATERAL (
        SELECT v AS old FROM ingest.price_version v WHERE valid_to BETWEEN changed_at AND changed_at AND is_active ORDER BY valid_to OFFSET 0
    ) AS ended
    CROSS JOIN LATERAL (SELECT r AS present FROM ingest.price_row r WHERE id = (old).id OFFSET 0) AS stored
    WHERE (present).partition_id = partition_id AND NOT EXISTS (
        SELECT FROM (SELECT * FROM ingest.price_version WHERE id = (old).id OFFSET 0) AS earlier
        WHERE is_active AND valid_to >= :since AND valid_to < (old).valid_to
        OFFSET 0
    )
    LIMIT :most
),
movement AS (
    SELECT CASE WHEN ended.is_active THEN 'added' ELSE 'removed' END AS sort, p.partition_id, p.sku, p.name, p.brand, p.article,
           NULL AS price_type, CAST(NULL AS numeric) AS min_quantity, CAST(NULL AS numeric) AS old_amount,
           CAST(NULL AS numeric) AS new_amount, NULL AS currency, NULL AS note
    FROM (TABLE arrived UNION TABLE retired) AS touched
    CROSS JOIN LATERAL (SELECT r AS product, r.* FROM ingest.product_row r WHERE id = touched.id OFFSET 0) AS p
    CROSS JOIN ingest.recall_product(product, :until) AS ended
    LEFT JOIN ingest.recall_product(product, :since) AS began ON true
    WHERE ended.is_active IS DISTINCT FROM began.is_active
    UNION ALL
    SELECT CASE WHEN note IS NOT NULL THEN 'other' WHEN new.amount > (old).amount THEN 'raised' ELSE 'lowered' END,
           repriced.partition_id, repriced.sku, p.name, p.brand, p.article, (present).price_type, (present).min_quantity,
           (old).amount, CASE WHEN new.is_active THEN new.amount END, new.currency, note
    FROM repriced
    CROSS JOIN LATERAL (
        SELECT (present).is_active, (present).amount, (present).currency, (present).vat_included, (present).unit, (present).pack_size
        WHERE (present).changed_at < :until
        UNION ALL
        SELECT is_active, amount, currency, vat_included, unit, pack_size
        FROM (SELECT * FROM ingest.price_version WHERE id = (old).id OFFSET 0) AS version
        WHERE (present).changed_at >= :until AND valid_from < :until AND valid_to >= :until
    ) AS new
    LEFT JOIN (
        SELECT s.partition_id, c.partition_id AS catalog_id
        FROM ingest.partition s JOIN ingest.partition c USING (source, credential) WHERE c.kind = 'catalog'
    ) AS twin USING (partition_id)
    LEFT JOIN LATERAL (
        SELECT r AS product, r.* FROM ingest.product_row r WHERE (r.partition_id, r.sku) = (catalog_id, repriced.sku) OFFSET 0
    ) AS p ON true
    LEFT JOIN ingest.recall_product(product, :until) AS ended ON true
    -- The catalog may be swept before the prices, so the old price's unit is the product's from when the period began.
    LEFT JOIN ingest.recall_product(product, greatest(:since, (old).valid_from + interval '1 microsecond')) AS began ON true
    CROSS JOIN LATERAL (
        SELECT CASE
            WHEN NOT new.is_active THEN 'withdrawn'
            WHEN coalesce(new.amount, 0) = 0 AND (old).amount <> 0 THEN 'no longer has a price'
            WHEN coalesce((old).amount, 0) = 0 AND new.amount <> 0 THEN 'has a price now'
            WHEN new.currency IS DISTINCT FROM (old).currency AND ingest.read_currency(new.currency) IS DISTINCT FROM ingest.read_currency((old).currency)
                THEN 'was in ' || coalesce((old).currency, 'no stated currency')
            WHEN new.vat_included IS DISTINCT FROM (old).vat_included THEN 'its VAT basis changed'
            WHEN (new.unit, new.pack_size) IS DISTINCT FROM ((old).unit, (old).pack_size)
              OR new.unit IS NULL AND began.is_active AND (ended.unit, ended.pack_size) IS DISTINCT FROM (began.unit, began.pack_size)
                THEN 'its unit or pack changed'
        END AS note
        OFFSET 0
    ) AS compared
    WHERE ended.is_active IS NOT FALSE AND (note IS NOT NULL OR new.amount <> (old).amount)
),
ranked AS (
    SELECT *, count(*) OVER (PARTITION BY sort) AS total,
           row_number() OVER (
               PARTITION BY sort ORDER BY abs(change_percent) DESC, sku COLLATE "C", partition_id, price_type, min_quantity
           ) AS place
    FROM movement, LATERAL (SELECT CASE WHEN note IS NULL THEN round(100 * new_amount / nullif(old_amount, 0) - 100, 2) END) AS move (change_percent)
)
SELECT cut.is_partial, sort, total, place, credential, sku, name, brand, article, price_type, min_quantity,
       old_amount, new_amount, currency, change_percent, note
FROM (
    SELECT (greatest((SELECT count(*) FROM arrived), (SELECT count(*) FROM retired), (SELECT count(*) FROM repriced)) >= :most) IS TRUE
) AS cut (is_partial)
LEFT JOIN (ranked JOIN ingest.partition USING (partition_id)) ON place = 1 OR place > :offset AND place <= :offset + :shown
ORDER BY place;
