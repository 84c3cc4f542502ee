"""The fuzz targets as seeded property tests."""
from pathlib import Path

import pytest

from support import build

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", sorted(path.stem[:-5] for path in HERE.glob("*_fuzz.c")))
def test_properties_hold_for_mutated_input(procs, name):
    seeds = sorted((HERE / "seeds" / name).iterdir())
    procs.output(build.program("tests/fuzz/%s_fuzz" % name), 30000, *seeds, timeout=240)
