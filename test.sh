#!/usr/bin/env bash
# Runs the linters and all tests. Needs Rust and Python 3.11; installs Debian's nats-server, and the rest under target/.
set -euo pipefail
cd "$(dirname "$0")"

cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt
cargo clippy --version >/dev/null 2>&1 || rustup component add clippy
python_tools=$PWD/target/python-tools
[ -x "$python_tools/bin/pip" ] || python3 -m venv "$python_tools"
PATH="$python_tools/bin:$PATH"
pip install --quiet --disable-pip-version-check --requirement python/requirements-test.txt

if ! PATH="$PATH:/usr/sbin" command -v nats-server >/dev/null; then
  as_root=$([ "$(id -u)" = 0 ] || echo sudo)
  $as_root apt-get update --quiet
  $as_root apt-get install --quiet --yes nats-server
fi

cargo fmt --all --check
cargo clippy --workspace --all-targets --locked -- --deny warnings
ruff check bench python examples
ruff format --check bench python examples
mypy --strict bench
mypy --strict python/colloquy examples/llm_team/agents.py examples/llm_team/run.py
cargo test --workspace --locked

rm -rf target/wheels
maturin build --quiet --locked --profile dev --compression-method stored --out target/wheels
pip install --quiet --disable-pip-version-check --force-reinstall target/wheels/*.whl
pytest --quiet
