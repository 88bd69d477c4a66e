import pytest
from hypothesis import HealthCheck, settings

from minigrad.registry import KERNELS, RULES

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def registries_as_they_were():
    kernels, rules = dict(KERNELS), dict(RULES)
    yield
    for table, before in ((KERNELS, kernels), (RULES, rules)):
        table.clear()
        table.update(before)
