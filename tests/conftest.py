import pytest

pytest.register_assert_rewrite("tests.rigs.lab")

from tests.rigs.lab import Lab  # noqa: E402


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path / "lab") as made:
        yield made
