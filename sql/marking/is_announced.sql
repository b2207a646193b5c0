SELECT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = :run_id);
