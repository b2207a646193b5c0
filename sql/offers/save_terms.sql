-- Make the stored terms equal to the config's, writing only if they differ.
UPDATE ingest.offer_terms AS stored
SET (currency, exchange_rates, vat_rate, vat_rates_by_source, departed_partitions)
  = (wanted.currency, wanted.exchange_rates, wanted.vat_rate, wanted.vat_rates_by_source, wanted.departed_partitions)
FROM (
    SELECT ingest.read_currency(:currency) AS currency,
           (
               SELECT coalesce(jsonb_object_agg(ingest.read_currency(key), value), jsonb_build_object())
               FROM jsonb_each(CAST(:exchange_rates AS jsonb))
           ) AS exchange_rates,
           CAST(:vat_rate AS numeric) AS vat_rate,
           CAST(:vat_rates_by_source AS jsonb) AS vat_rates_by_source,
           ARRAY(
               SELECT partition_id FROM ingest.partition
               WHERE concat_ws('/', source, kind, credential) <> ALL(CAST(:partitions AS text[]))
               ORDER BY partition_id
           ) AS departed_partitions
) AS wanted
WHERE (stored.currency, stored.exchange_rates, stored.vat_rate, stored.vat_rates_by_source, stored.departed_partitions)
    IS DISTINCT FROM (wanted.currency, wanted.exchange_rates, wanted.vat_rate, wanted.vat_rates_by_source, wanted.departed_partitions);
