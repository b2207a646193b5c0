"""Our crons against the iterator that Dagster's scheduler uses."""

import random
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

import pytest
from dagster._utils.schedules import is_valid_cron_schedule, schedule_execution_time_iterator

from resources.errors import ConfigError
from resources.settings.cron import check_cron, list_ticks

ZONES = [
    *("UTC", "Europe/Moscow", "Asia/Kathmandu"),
    *("Europe/Berlin", "Europe/London", "Europe/Kyiv", "America/New_York", "America/St_Johns", "Australia/Adelaide"),
    *("America/Santiago", "America/Havana", "Africa/Cairo", "Asia/Beirut"),  # Their clocks change at midnight.
]
FIELDS = [
    ["0", "0", "30", "59", "15,45", "*/20", "10-50/20", "5/25", "*", "7-7"],
    ["*", "*", "0", "1", "2", "3", "23", "0-3", "*/2", "1,2", "2,14", "22-2", "0-23"],
    ["*"] * 12 + ["1", "25", "28", "29", "31", "L", "*/2", "*/5", "*/10", "1,30", "1,31", "1-7", "15,L", "?"],
    ["*"] * 12 + ["2", "4", "3,10", "mar-nov", "*/3"],
    ["*"] * 10 + ["0", "7", "6", "SUN", "1-5", "5-7", "fri,sat,sun", "*/2", "0#2", "L0", "5L"],
]
ENDS_OF_FEBRUARY = [datetime(year, 2, 27, tzinfo=UTC) for year in (2027, 2028)]


@cache
def list_changes_of_clocks(zone):
    days = [datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=number) for number in range(3 * 365)]
    return [
        day for day, then in pairwise(days) if day.astimezone(zone).utcoffset() != then.astimezone(zone).utcoffset()
    ]


def ask_dagster(cron, after):
    ticks = schedule_execution_time_iterator(after.timestamp(), cron, after.tzinfo.key)
    return (tick.astimezone(UTC) for tick in ticks if tick.timestamp() > after.timestamp())


@pytest.mark.parametrize("zone", ZONES)
def test_an_accepted_cron_ticks_when_dagster_does(zone, request):
    chance, zone, compared = random.Random(f"{request.config.option.seed} {zone}"), ZoneInfo(zone), 0
    for _ in range(request.config.option.crons):
        try:
            cron = check_cron(" ".join(map(chance.choice, FIELDS)))
        except ValueError:
            continue
        day = chance.choice(list_changes_of_clocks(zone) or ENDS_OF_FEBRUARY)
        after = (day + timedelta(seconds=450 * chance.randrange(-100, 250))).astimezone(zone)
        if cron.split()[2] == "29" and (after.year, after.month) == (2028, 3):
            continue  # Dagster's iterator raises here: looking back from March, it misses the leap day.
        assert is_valid_cron_schedule(cron)
        assert list(islice(list_ticks(cron, after), 12)) == list(islice(ask_dagster(cron, after), 12)), (cron, after)
        compared += 1
    assert compared > request.config.option.crons / 2


@pytest.mark.parametrize(
    ("cron", "after", "expected"),
    [
        ("30 2 * * *", "2026-10-24 12:00", ["10-25 01:30", "10-26 01:30"]),
        ("30 2 * * *", "2026-03-28 12:00", ["03-29 01:00", "03-30 00:30"]),
        ("30 * * * *", "2026-10-25 01:45", ["10-25 00:30", "10-25 01:30", "10-25 02:30"]),
        ("0 2 */10 * 1", "2026-06-09 12:00", ["06-11 00:00", "06-15 00:00"]),
        ("0 2 */10 * *", "2027-02-22 12:00", ["03-01 01:00", "03-11 01:00"]),
        ("0 2 29 2 *", "2028-02-28 12:00", ["02-29 01:00"]),
    ],
)
def test_known_ticks_in_berlin(cron, after, expected):
    after = datetime.fromisoformat(after).replace(tzinfo=ZoneInfo("Europe/Berlin"))
    for find in (list_ticks, ask_dagster):
        assert [f"{tick:%m-%d %H:%M}" for tick in islice(find(check_cron(cron), after), len(expected))] == expected


@pytest.mark.parametrize(
    "cron",
    ["0 2 * * 5L", "0 2 LW * *", "0 2 31 4 1", "0 2 30 2 *", "R 2 * * *", "H 2 * * *", "*/0 * * * *", "0 0 2 * * *"],
)
def test_a_cron_that_dagster_cannot_follow_is_refused_at_load(project, cron):
    project.declare(catalog={"cron": cron})
    with pytest.raises(ConfigError, match=r"sources\.acme\.catalog\.cron is not a cron schedule"):
        project.config.get_source("acme")


def test_reading_a_cron_does_not_import_dagster():
    code = "import sys, resources.config.loader, resources.settings.cron; sys.exit('dagster' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
