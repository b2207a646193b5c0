SELECT source, kind, credential, name, renewed_at, swept_at FROM ingest.files;
