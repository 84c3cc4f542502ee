"""Test peers from npm, installed on first use into a folder that all builds share."""
import fcntl
import re
import subprocess

from . import build


def install(package):
    """Takes "name@version", and returns the folder whose node_modules holds it."""
    assert re.fullmatch(r".+@\d+\.\d+\.\d+", package), "pin %s to one version" % package
    # Beside the build under test, since a source tree may be read-only.
    root = build.FOLDER.parent / "npm"
    folder = root / re.sub(r"[^\w.]+", "-", package).strip("-")
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "installed").exists():
            result = subprocess.run(
                ["npm", "install", "--prefix", folder, "--no-package-lock", "--ignore-scripts",
                 "--no-audit", "--no-fund", "--no-update-notifier", package],
                stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600)
            assert result.returncode == 0, "npm install %s: %s" % (package, result.stderr)
            (folder / "installed").touch()
    return folder


def environment(package):
    """Variables with which node's require() finds the package."""
    return {"NODE_PATH": str(install(package) / "node_modules")}
