UPDATE {schema}.offer_terms SET rules = CAST(:rules AS jsonb);
