import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.internal.conjecture import providers

from compiling import compile_share
from support import local_cluster
from svmkit.parts.registry import registry

# Shrinking is off: on a solver that fails slowly it would take longer than all the tests.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# Hypothesis would also draw constants from the modules that are loaded, and those depend on the order of the tests.
providers.is_local_module_file = lambda path: False
# For xdist's workers: the idle BLAS threads of one would spin on the core of another.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


def pytest_collection_finish():
    """The libraries and thousands of tests stay to the end, so no garbage collection needs to walk through them."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _hear_ctrl_c():
    """A shell's background job inherits an ignored SIGINT, and would pass that on to the commands under test."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def _share_the_compiling():
    if worker := os.environ.get("PYTEST_XDIST_WORKER"):
        compile_share(int(worker.removeprefix("gw")), int(os.environ["PYTEST_XDIST_WORKER_COUNT"]))


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Work in an empty folder, and forget any part that the test registers."""
    monkeypatch.chdir(tmp_path)
    yield
    registry.cache_clear()


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets, which is not part of the repository."""
    folder = Path(os.environ.get("SVMKIT_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the real data sets: set SVMKIT_DATA to their folder")
    return folder


@pytest.fixture(scope="module")
def cluster():
    """A client of two worker processes. It is not the default one, so a test that wants that says `as_current`.

    It ends with its module: even when idle, the scheduler's thread takes time and memory from the other tests.
    """
    distributed = pytest.importorskip("distributed")
    with local_cluster(2) as local, distributed.Client(local, set_as_default=False) as client:
        yield client
