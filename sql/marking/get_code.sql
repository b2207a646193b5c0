SELECT record_status, checked_at, error, is_tracked, gtin, product_name, product_group, package_type, expires_at, parent
FROM ingest.marking_codes
WHERE cis = :cis;
