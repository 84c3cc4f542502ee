"""Each case of each CUnit program (unit/*_test.c, integration/*_test.c) as a test of its own."""
import subprocess

import pytest

from support import build


def cases(folder):
    for source in sorted((build.SOURCE / "tests" / folder).glob("*_test.c")):
        program = build.program("tests/%s/%s" % (folder, source.stem))
        listing = subprocess.run([program, "--list"], env=build.environment(), check=True,
                                 capture_output=True, text=True)
        for name in listing.stdout.split():
            yield pytest.param(program, name, id="%s.%s" % (source.stem[:-5], name))


def run_case(procs, program, name):
    result = procs.run(program, name, timeout=240)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("program,name", cases("unit"))
def test_unit(procs, program, name):
    run_case(procs, program, name)


@pytest.mark.parametrize("program,name", cases("integration"))
def test_integration(zkr, path, program, name):
    zkr.env["ZKR_TEST_PATH"] = path
    run_case(zkr, program, name)
