from contextlib import ExitStack

import pytest

from ingestion_assets.demo.simulator import serve
from tests.support.stage import Stage


@pytest.fixture
def stage(project):
    """Starts a connector's simulator, and declares the source `shop` on it."""
    with ExitStack() as stack:

        def start(connector, **variants):
            stage = Stage(project, connector, variants)
            stage.url = stack.enter_context(serve(stage))
            stage.declare()
            return stage

        yield start
