import pytest

from minigrad import registry


@pytest.fixture
def own_registry():
    """Lets a test register kernels and rules, and forgets them afterwards."""
    tables = [(table, dict(table)) for table in (registry.KERNELS, registry.RULES)]
    yield
    for table, before in tables:
        table.clear()
        table.update(before)
