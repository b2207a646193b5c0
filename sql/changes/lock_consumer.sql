-- Finds nothing while another run holds it. The transaction idles for as long as the output takes.
SELECT last_change_id, set_config('idle_in_transaction_session_timeout', '0', true)
FROM ingest.change_consumer WHERE name = :name FOR UPDATE SKIP LOCKED;
