"""Seeded rounds of faults. `make chaos` runs many, and a round's name is enough to run it again."""

from random import Random

import psycopg
import pytest

from resources.database.dagster_storage import IngestStorage
from resources.database.embedded import EmbeddedServer
from resources.database.engine import open_database
from resources.settings.environment import Environment
from tests.faults.commands import SMALL_SIZES
from tests.faults.jobs import JOBS, REPAIRS, UNDER_THE_DAEMON
from tests.faults.saboteur import Saboteur
from tests.files.test_mail import dovecot  # noqa: F401
from tests.support.mirror import Mirror
from tests.support.project import Project

pytestmark = pytest.mark.slow

FAULTS_PER_ROUND = 8
FAULTS_PER_STEP = 3
ROUNDS_PER_DAEMON = 25
"""Dagster starts its own processes, so such a round costs as much as several others."""
TURNS = [*JOBS, "codes", "codes"]
SLICE = [
    ("etm", ["revoke_tokens@catalog", "truncated@catalog", "restart_postgres@commerce", "429@commerce"]),
    ("codes", ["cut@codes", "freeze_run@codes", "kill_run@codes", "503@codes"]),
    ("nested", ["slow@catalog", "kill_run@catalog", "500@catalog"]),
    ("changes", ["kill_run@commerce"]),
    ("mail_holds", ["cut@commerce", "kill_run@reject", "cut_database_connections@approve", "kill_run@undo"]),
]

CALM = {}
"""By a job and the steps that it has taken, the hash of what an undisturbed run leaves."""


def plan_rounds(faults, seed):
    """Each is a job and its faults. A fault is named with the step that it strikes."""
    random, rounds = Random(seed), []
    while faults > 0:
        if len(rounds) % ROUNDS_PER_DAEMON == ROUNDS_PER_DAEMON - 1:
            job = random.choice(["codes", "rest", "etm", "parts"])
            step = random.choice(list(JOBS[job][1]))
            chosen = [f"{fault}@{step}" for fault in random.sample(UNDER_THE_DAEMON, 2)]
        else:
            job = TURNS[len(rounds) % len(TURNS)]
            steps = random.choices(list(JOBS[job][1].items()), k=FAULTS_PER_ROUND)
            chosen = [f"{random.choice(kinds)}@{step}" for step, kinds in steps]
        rounds.append((job, chosen[:faults]))
        faults -= len(chosen)
    return rounds


def pytest_generate_tests(metafunc):
    faults, seed = metafunc.config.getoption("faults"), metafunc.config.getoption("seed")
    rounds = plan_rounds(faults, seed) if faults else SLICE
    metafunc.parametrize(
        ("seed", "name", "faults"),
        [pytest.param(f"{seed}/{n}", *r, id="-".join([f"round{n:03}", r[0], *r[1]])) for n, r in enumerate(rounds)],
    )


@pytest.fixture(scope="module")
def victims_home(tmp_path_factory):
    """Its server has the real settings, as it is crashed."""
    server = EmbeddedServer(home := tmp_path_factory.mktemp("victim"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INGEST_DATABASE_URL", server.start("blank"))
        IngestStorage.from_config_value(None, {}).run_storage.dispose()
    yield home
    server.stop()


@pytest.fixture
def victims_project(victims_home, tmp_path, supplier, monkeypatch):
    monkeypatch.setenv("INGEST_HOME", str(victims_home))
    for size in SMALL_SIZES:
        monkeypatch.setattr(*size)
    server, environment = EmbeddedServer(victims_home), Environment(tmp_path / "victim/ingest.yaml", victims_home, {})
    with psycopg.connect(server.start("postgres"), autocommit=True) as admin:
        admin.execute("DROP DATABASE IF EXISTS ingest WITH (FORCE)")
        admin.execute("CREATE DATABASE ingest TEMPLATE blank")
    environment.config_path.parent.mkdir()
    with open_database(environment) as engine:
        project = Project(environment.config_path.parent, engine, supplier)
        project.variables, project.server = environment.as_variables() | {"INGEST_DATABASE_URL": ""}, server
        yield project


class Twin:
    """The same job, undisturbed. It takes its steps only when no earlier round has shown what they lead to."""

    def __init__(self, name, job):
        self.story = [name]
        self._job = job
        self._taken = 1

    def compare(self, data):
        digest = hash(str(data))
        if CALM.get(tuple(self.story)) != digest:
            for method, *arguments in self.story[self._taken :]:
                getattr(self._job, method)(*arguments)
            self._taken = len(self.story)
            assert data == self._job.read(), self.story
            CALM[tuple(self.story)] = digest


def list_steps(name, day):
    if not name.endswith("_holds"):
        return list(JOBS[name][1])
    return ["commerce", REPAIRS[(day - 1) % 3]] if day else ["catalog", "commerce"]


def test_data_equals_an_undisturbed_run_and_nothing_is_stuck(request, project, victims_project, seed, name, faults):
    calm, victim = (JOBS[name][0](request, each) for each in (project, victims_project))
    twin, saboteur, has_holds = Twin(name, calm), Saboteur(victim, random := Random(seed)), name.endswith("_holds")
    pending = {step: [fault.partition("@")[0] for fault in faults if fault.endswith(step)] for step in JOBS[name][1]}
    first_hit_day = random.randrange(2)  # The first load, or a day with changes.
    with calm.open(), victim.open(saboteur):
        for day in range(40):
            victim.begin_day(day, has_holds)
            twin.story.append(("begin_day", day, has_holds))
            for step in list_steps(name, day):
                passes = victim.count_passes()
                if day >= first_hit_day and (due := pending.get(step, [])[:FAULTS_PER_STEP]):
                    pending[step][:FAULTS_PER_STEP] = saboteur.run_step(step, due)
                else:
                    victim.do(step)
                # A command that is started again after its sweep has completed makes another, and two misses retire.
                twin.story += [("do", step)] * max(victim.count_passes() - passes, 1)
                twin.compare(victim.read())
                assert saboteur.list_leftovers() == []
            if day > 0 and not any(pending.values()):
                break
    assert not any(pending.values())
    Mirror(victims_project).catch_up()
