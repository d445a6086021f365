#!/usr/bin/env bash
# Installs the wheel, the sdist and the committed tree by its git URL, each outside the checkout, and runs the demo.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
"$1" -m build --outdir dist "$root" >build.log 2>&1 || { cat build.log; exit 1; }
for source in dist/*.whl dist/*.tar.gz "git+file://$root"; do
  "$1" -m venv --clear environment
  environment/bin/pip install --quiet "$source"
  environment/bin/gpuwhy demo >report.txt
  grep -q 'What to fix' report.txt
  environment/bin/gpuwhy html demo.gpuwhy -o page.html
  for file in py.typed results.schema.json libgpuwhy_recorder.so; do
    ls environment/lib/*/site-packages/gpuwhy/$file >/dev/null
  done
  rm demo.gpuwhy page.html
  echo "$source installs and runs"
done
