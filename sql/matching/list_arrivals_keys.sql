-- Where to match again: around what each changed product was and is, and around each new one that is not alone.
SELECT old_article_key, old_barcode_key, old_match_id FROM pg_temp.match_arrival WHERE old_match_id IS NOT NULL
UNION
SELECT article_key, CASE WHEN article_key IS NULL THEN barcode_key END, NULL
FROM pg_temp.match_arrival AS new
WHERE is_active AND old_match_id IS NULL AND (
    EXISTS (SELECT FROM {schema}.product_match WHERE article_key = new.article_key AND id <> new.id)
    OR EXISTS (SELECT FROM {schema}.product_match WHERE barcode_key = new.barcode_key AND id <> new.id)
);
