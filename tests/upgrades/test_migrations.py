"""A migration that has been released is never edited. Add its line here when you add one."""

import hashlib

from resources.database.queries import SQL_DIRECTORY

HASHES = {
    "0001_sweeps.sql": "485bc9d538eafb51",
    "0002_budgets_and_tokens.sql": "20a45e75722913b3",
    "0003_offers.sql": "0c3fa7021f722d62",
    "0004_marking.sql": "c58fce33f83fedb3",
    "0005_operations.sql": "9d32613a2585576c",
    "0006_partitions_and_evidence.sql": "ff7cfa4823c1814e",
    "0007_tiers_lots_and_replay.sql": "fbc4e6d5102e1ec7",
    "0008_problems.sql": "2b61726f2e03421d",
    "0009_parents_and_details.sql": "c5f211da63fedbb1",
    "0010_files.sql": "0a9caf923b0816cb",
    "0011_packing.sql": "ea7e6f08eeac25b5",
    "0012_matches.sql": "6a6aaefff12f8150",
    "0013_change_feed.sql": "d6a85be7842d5a6b",
    "0014_deliveries.sql": "210adbf35cb0e3ff",
    "0015_known_records.sql": "ec783f69ae7543e5",
    "0016_constants_in_attributes.sql": "cdfddaca49c9d2fb",
    "0017_land_audit_publish.sql": "61dee6bef974be7e",
    "0018_terms_and_repeats.sql": "15dec399102225a4",
    "0019_parts.sql": "ac4ce0e80b66ba48",
    "0020_host_keys_and_urls.sql": "82aab22497eb456d",
    "0021_standing.sql": "81829d88b8fa08ff",
    "0022_search.sql": "1ea7e5b21249ebf1",
    "0023_verifications.sql": "3196f9751f8b67e4",
    "0024_due_work.sql": "ab51f5e472108128",
    "0025_quicker_snapshots.sql": "1868b691ea3ae847",
    "0026_pages.sql": "cebd8dc82309a9e5",
}


def test_migrations_are_as_they_were_released():
    paths = (SQL_DIRECTORY / "migrations").glob("*.sql")
    assert {path.name: hashlib.sha256(path.read_bytes()).hexdigest()[:16] for path in paths} == HASHES
