from contextlib import ExitStack

import pytest

from tests.pipeline import CLIENTS
from tests.ports import Port


@pytest.fixture(params=CLIENTS)
def port(request, kafka):
    with ExitStack() as clients:
        yield Port(kafka, request.param, clients)
