load_from:
  - python_module:
      module_name: ingestion_assets.code_location
      location_name: supplier_ingestion
