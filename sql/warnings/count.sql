-- A change counts for a day. The digest's reader knows that too, in case no pass comes.
WITH forgotten AS (
    DELETE FROM ingest.marking_digest
)
INSERT INTO ingest.marking_digest (rule, gtin, product_name, codes, new_codes, first_raised_at, digested_at)
SELECT rule, gtin, product_name, count(*),
       count(*) FILTER (WHERE digested_at = (SELECT max(digested_at) FROM ingest.marking_warning)),
       min(raised_at), max(digested_at)
FROM ingest.marking_warning
WHERE digested_at > CASE WHEN rule IN ('blocked', 'expiring') THEN '-infinity' ELSE now() - interval '1 day' END
GROUP BY rule, gtin, product_name;
