"""Mutates good codes and files. The only answers allowed are a result and a refusal. `make fuzz` goes on for longer."""

import io
import itertools
import re
import time
import zipfile
from contextlib import suppress
from random import Random

import pytest

from ingestion_assets.marking.codes import canonicalize
from ingestion_assets.marking.imports.importer import Importer
from resources.errors import BadRecordError, ConfigError
from resources.registry.settings import CodeRules
from tests.marking.test_import import BOX, CODES, FILES

pytestmark = pytest.mark.slow

SPELLINGS = [
    *CODES,
    BOX,
    f"]d2{CODES[1]}\x1d91EE06\x1d92{'A' * 44}",
    "(01)04609990000029(21)5aB3xY(93)Qw1z",
    "04609990000029aB3xY12AAAAQw1z",
    f'"{CODES[1]}_x001D_93Qw1z"',
]
INVOICE = f'<?xml version="1.0" encoding="windows-1251"?><Файл><КИЗ>{CODES[1]}</КИЗ><НомУпак>{BOX}</НомУпак></Файл>'
SAMPLES = {name: text.encode() if isinstance(text, str) else text for name, text in FILES.items()}
SAMPLES["invoice.xml"] = INVOICE.encode("cp1251")
PIECES = [
    *"\x00\x1d\r\n\t \"',;|<>&()09Aя²\ufeff\u2028",
    "91",
    "92",
    "93",
    "21",
    "8005",
    "E+17",
    "_x001D_",
    "&#0;",
    "utf-16",
]


@pytest.fixture
def rounds(request):
    """A fixed number of seeded rounds, and then more for as long as `--fuzz-seconds` says."""

    def count(quick):
        deadline = time.monotonic() + request.config.getoption("fuzz_seconds")
        for number in itertools.takewhile(lambda n: n < quick or time.monotonic() < deadline, itertools.count()):
            yield Random(f"{request.config.getoption('seed')}/{number}")
        print(f"{number + 1:,} inputs")

    return count


def mutate(random, content):
    for _ in range(random.choice([1, 1, 2, 3, 8])):
        start = random.randint(0, len(content))
        end = start + random.choice([0, 0, 1, 1, 4, len(content) // 3])
        piece = random.choice([b"", random.choice(PIECES).encode(), random.randbytes(1), content[start:end] * 3])
        content = content[:start] + piece + content[end:]
    return content


def mutate_a_member(random, content):
    """Past the archive's checksums, to what reads its members."""
    repacked = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as archive, zipfile.ZipFile(repacked, "w") as copy:
        chosen = random.choice(archive.namelist())
        for name in archive.namelist():
            copy.writestr(name, mutate(random, archive.read(name)) if name == chosen else archive.read(name))
    return repacked.getvalue()


def test_parser_refuses_or_gives_a_canonical_code(rounds):
    rules, accepted = [CodeRules(), CodeRules(free_form_aggregates=True)], 0
    for random in rounds(20_000):
        text, rule = mutate(random, random.choice(SPELLINGS).encode()).decode(errors="replace"), random.choice(rules)
        try:
            code = canonicalize(text, rule)
        except BadRecordError:
            continue
        accepted += 1
        assert code.isascii(), text
        assert code.isprintable(), text
        has_serial = bool(re.match(r"01\d{14}21", code))  # Only a separator says where an unusual one ends.
        assert canonicalize(code + "\x1d93Qw1z" * has_serial, rule) == code, text
    assert accepted > 1000


@pytest.mark.filterwarnings("ignore::UserWarning")  # openpyxl's, about the damage.
def test_importers_refuse_or_import(project, rounds):
    importer = Importer(project.engine, CodeRules())
    packed = [name for name, content in SAMPLES.items() if content.startswith(b"PK")]
    for random in rounds(300):
        name = random.choice([*SAMPLES, *[*packed, "invoice.xml"] * 4])
        change = mutate_a_member if name in packed and random.random() < 0.5 else mutate
        (project.folder / name).write_bytes(change(random, SAMPLES[name]))
        with suppress(ConfigError):
            importer.import_file(project.folder / name)
    assert min(importer.counts.values()) > 0
    assert project.column("SELECT count(*) FROM marking_codes") == [importer.counts["added"]]
