# shellcheck shell=bash
# What it takes to drive the console in a browser. Source this file from the project's root.

install_debian() {
  echo "Installing Debian's $*." >&2
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq &&
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends "$@" >/dev/null
}

# Puts chromium in PATH, and a python that has Playwright. Fails if it cannot.
need_browser() {
  local venv
  venv=$(realpath -m "${CARGO_TARGET_DIR:-target}")/console-venv
  command -v chromium >/dev/null || install_debian chromium fonts-inter || return
  if ! cmp -s tests/console/requirements.txt "$venv/requirements.txt"; then
    python3 -m venv "$venv" || return
    "$venv/bin/pip" install --quiet --disable-pip-version-check -r tests/console/requirements.txt || return
    cp tests/console/requirements.txt "$venv"
  fi
  export PATH=$venv/bin:$PATH PYTHONPATH=$PWD/tests/console PYTHONDONTWRITEBYTECODE=1
}

# use_binary [BINARY]: exports it as BERTH_BINARY. With none, it builds the debug binary.
use_binary() {
  # The examples bring in the tests' features, so that what `cargo test` has built is not built again.
  [[ ${1:-} ]] || cargo build --locked --quiet --bins --examples
  BERTH_BINARY=$(realpath -e "${1:-${CARGO_TARGET_DIR:-target}/debug/berth}")
  export BERTH_BINARY
}
