"""Fixtures and settings for the whole suite."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

PROJECT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def public_data():
    """The folder of published data sets, whose terms keep them out of the repository."""
    folder = Path(os.environ.get("LINEAL_PUBLIC_DATA", PROJECT.parent / "shared" / "data"))
    if not (folder / "expected.json").exists():
        pytest.skip("the published data sets are absent; set LINEAL_PUBLIC_DATA to their folder")
    return folder
