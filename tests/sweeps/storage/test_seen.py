from random import Random

import pytest
from pyroaring import BitMap64

from ingestion_assets.sweeps.storage import seen


@pytest.mark.parametrize("count", [0, 1, 20, 60])
def test_ranges_hold_just_the_ids_that_were_seen(project, monkeypatch, count):
    monkeypatch.setattr(seen, "_IDS_AT_A_TIME", 7)
    ids, sweep = sorted(Random(count).sample(range(2**40, 2**40 + 60), count)), seen.Seen(None, 1, "")
    sweep.add(BitMap64(ids))
    listed = "SELECT generate_series(lower(part), upper(part) - 1) FROM unnest(CAST(:ranges AS int8multirange)) AS part"
    assert project.column(listed, ranges=sweep.spell_ranges()) == ids
