INSERT INTO ingest.failure (subject, kind, message) VALUES (:subject, :kind, :message)
ON CONFLICT (subject, kind) DO UPDATE SET message = excluded.message, failed_at = now();
