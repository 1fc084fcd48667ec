import pytest

from recsys_stream.warmup import warm_up
from tests.support.serving import served, small_source


@pytest.fixture(scope="session", autouse=True)
def compiled_kernels():
    """No request has to wait for the compiler."""
    warm_up()


@pytest.fixture
def source():
    return small_source()


@pytest.fixture
def client(source):
    with served(source) as client:
        yield client
