SELECT rules FROM ingest.offer_terms;
