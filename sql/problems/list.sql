SELECT CAST(coalesce(json_agg(problem), json_build_array()) AS text) FROM ingest.problem;
