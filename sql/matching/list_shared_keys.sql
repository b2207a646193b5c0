-- Every key that several products have.
SELECT article_key, NULL, NULL FROM {schema}.product_match WHERE article_key IS NOT NULL GROUP BY article_key HAVING count(*) > 1
UNION ALL
SELECT NULL, barcode_key, NULL FROM {schema}.product_match WHERE barcode_key IS NOT NULL GROUP BY barcode_key
HAVING count(*) > 1 AND (count(article_key) < count(*) OR min(article_key) <> max(article_key));
