import pytest

from baseline_rt import read_recording


@pytest.fixture
def read(tmp_path):
    """Reads text or bytes from a file whose name says nothing."""

    def read_content(content, **options):
        path = tmp_path / "recording"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_recording(path, **options)

    return read_content
