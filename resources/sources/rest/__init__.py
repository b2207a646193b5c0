"""Any API that is declared in YAML."""
