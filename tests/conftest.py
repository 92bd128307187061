import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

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


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets, which is not part of the repository."""
    folder = Path(os.environ.get("SVMKIT_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the real data sets: set SVMKIT_DATA to their folder")
    return folder
