"""Public data sets that are not part of the project. Tests that need them skip without them."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("MEMORY_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")

needs_data = pytest.mark.skipif(
    not DATA.is_dir(), reason="the public data sets are not here; set MEMORY_TEST_DATA"
)
