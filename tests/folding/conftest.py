import tempfile
from pathlib import Path

import pytest
from folding.mounting import UnavailableError, folding_folder


@pytest.fixture(scope="session")
def mounted():
    try:
        with folding_folder() as folder:
            yield folder
    except UnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture
def folding(mounted):
    """An empty folder in which `Notes.md` and `notes.md` are one file."""
    return Path(tempfile.mkdtemp(dir=mounted))
