import pytest

from ingestion_assets.demo.web import serve
from tests.support.codes import Codes


@pytest.fixture
def codes(project):
    codes = Codes(project)
    with serve(codes.registry) as url:
        codes.url = url
        codes.configure()
        yield codes
