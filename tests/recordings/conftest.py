import pytest

from harness.recording import Recording


@pytest.fixture
def recording(tmp_path):
    """Two seconds long, and where `report` looks by default."""
    made = Recording(tmp_path / "memgazer.gaze", intervals=2)
    yield made
    made.database.close()
