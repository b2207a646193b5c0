-- The stored rows of these SKUs. Equal fingerprints mean that a row needs no write.
SELECT id, fingerprint, {keys} FROM ingest.{entity}_row WHERE scope_id = :scope_id AND sku = ANY(:skus);
