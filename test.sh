#!/usr/bin/env bash
# Runs the linters and all tests. Needs Rust and Python 3; installs Debian's nats-server, and the rest under target/.
set -euo pipefail
cd "$(dirname "$0")"

cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt
cargo clippy --version >/dev/null 2>&1 || rustup component add clippy
python_tools=target/python-tools
if [ ! -x "$python_tools/bin/mypy" ]; then
  python3 -m venv "$python_tools"
  "$python_tools/bin/pip" install --quiet "ruff==0.17.8" "mypy==2.5.0"
fi

if ! PATH="$PATH:/usr/sbin" command -v nats-server >/dev/null; then
  as_root=$([ "$(id -u)" = 0 ] || echo sudo)
  $as_root apt-get update --quiet
  $as_root apt-get install --quiet --yes nats-server
fi

cargo fmt --all --check
cargo clippy --workspace --all-targets --locked -- --deny warnings
"$python_tools/bin/ruff" check bench
"$python_tools/bin/ruff" format --check bench
"$python_tools/bin/mypy" --strict bench
cargo test --workspace --locked
