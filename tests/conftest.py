import importlib.util
import signal
import subprocess
import sys
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parent / "fixtures"


def pytest_addoption(parser):
    parser.addoption("--sanitized-core", type=Path, help="a build of gpuwhy._core to test instead of the installed one")


def pytest_configure(config):
    """Puts the sanitized core in place before any test imports the installed one."""
    if not (library := config.getoption("--sanitized-core")):
        return
    import gpuwhy

    if "gpuwhy._core" in sys.modules:
        raise pytest.UsageError("The installed gpuwhy._core was imported before the sanitized one could replace it.")
    spec = importlib.util.spec_from_file_location("gpuwhy._core", library.absolute())
    core = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(core)
    sys.modules["gpuwhy._core"] = gpuwhy._core = core


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONWARNINGS", "error::RuntimeWarning")  # An impossible figure fails a subprocess too.
    monkeypatch.delenv("GPUWHY_DEBUG", raising=False)


@pytest.fixture
def fixtures():
    return FIXTURES


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command line in this process, and returns its status and output."""
    from gpuwhy.cli.main import main

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["gpuwhy", *map(str, words)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return subprocess.CompletedProcess(words, exit_info.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def command():
    """Runs the command line as a process of its own."""

    def run(*words, **options):
        words = [sys.executable, "-m", "gpuwhy", *map(str, words)]
        options.setdefault(
            "preexec_fn", lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        )  # a shell's `&` ignores it
        return subprocess.run(words, capture_output=True, text=True, timeout=120, check=False, **options)

    return run
