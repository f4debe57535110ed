#!/usr/bin/env bash
# Runs the linters and all tests. Needs Rust, Python 3.11 and Node 20. It installs Debian's nats-server, chromium and a font
# if they are missing, and the rest under target/ and node_modules/.
set -euo pipefail
cd "$(dirname "$0")"

cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt
cargo clippy --version >/dev/null 2>&1 || rustup component add clippy
python_tools=$PWD/target/python-tools
[ -x "$python_tools/bin/pip" ] || python3 -m venv "$python_tools"
PATH="$python_tools/bin:$PATH"
pip install --quiet --disable-pip-version-check --requirement python/requirements-test.txt

missing=()
for program in nats-server chromium git; do
  PATH="$PATH:/usr/sbin" command -v $program >/dev/null || missing+=("$program")
done
[ -d /usr/share/fonts/truetype/dejavu ] || missing+=(fonts-dejavu-core)
if [ ${#missing[@]} != 0 ]; then
  as_root=$([ "$(id -u)" = 0 ] || echo sudo)
  $as_root apt-get update --quiet
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends "${missing[@]}"
fi
npm ci --silent --no-audit --no-fund

cargo fmt --all --check
cargo clippy --workspace --all-targets --locked -- --deny warnings
for helper in bench/*.rs; do
  rustfmt --check --edition 2024 "$helper"
  clippy-driver --edition 2024 --deny warnings --emit metadata --out-dir target "$helper"
done
ruff check bench python examples
ruff format --check bench python examples
mypy --strict bench
mypy --strict python/colloquy examples/llm_team/agents.py examples/llm_team/run.py
npm run --silent lint
cargo test --workspace --locked
npm test --silent

rm -rf target/wheels
maturin build --quiet --locked --profile dev --compression-method stored --out target/wheels
pip install --quiet --disable-pip-version-check --force-reinstall target/wheels/*.whl
pytest --quiet
.ci/installs target/wheels/*.whl
