#!/usr/bin/env bash
# Makes a virtual environment in the given folder, with the oldest Python and dependencies that pyproject.toml allows.
# Set OLDEST_PYTHON to name the interpreter.
set -euo pipefail
mkdir -p "$1"
folder=$(cd "$1" && pwd)
cd "$(dirname "$0")/.."
version=$(sed -n 's/^requires-python = ">=\([0-9.]*\)"$/\1/p' pyproject.toml)

find_python() {
  # A pyenv shim runs only a version that has been selected. Any other interpreter ignores the variable.
  PYENV_VERSION=$version "python$version" -c 'import sys; print(sys.executable)' 2>/dev/null && return
  if ! command -v micromamba >/dev/null; then
    echo "Python $version was not found. Install it or micromamba, or name it in OLDEST_PYTHON." >&2
    return 1
  fi
  micromamba create --quiet --yes --prefix "$folder/python" --override-channels -c conda-forge "python=$version" >&2 &&
    echo "$folder/python/bin/python"
}

python=${OLDEST_PYTHON:-$(find_python)}
if [[ $("$python" --version) != "Python $version".* ]]; then
  echo "$python is not Python $version, the oldest that pyproject.toml allows." >&2
  exit 1
fi

"$python" -m venv --clear "$folder/venv"
"$folder/venv/bin/pip" install --quiet uv
uv_pip() { "$folder/venv/bin/uv" pip "$@" --quiet --python "$folder/venv/bin/python"; }

# The versions are chosen first, so that the test tools are current and cannot pull any of them up.
uv_pip compile pyproject.toml --extra sql --extra cluster --resolution lowest-direct >"$folder/versions.txt"
uv_pip install --constraint "$folder/versions.txt" --reinstall-package gpuwhy --compile-bytecode \
  '.[sql,cluster]' jsonschema pytest pytest-xdist
