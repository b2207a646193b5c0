"""`ingest` for `python -m`, which works whether or not our scripts are on PATH."""

from ingestion_assets.cli.main import main

main()
