# shellcheck shell=bash
# What the end-to-end scripts share. Source this file: it makes the folder $scratch, and on exit removes it and ends
# the script's background jobs.

scratch=$(mktemp -d)
trap clean_up EXIT
trap 'exit 130' INT TERM HUP

clean_up() {
  local job
  for job in $(jobs -pr); do kill -KILL "$job" 2>/dev/null || true; done
  wait 2>/dev/null
  rm -rf "$scratch"
}

step() {
  echo "==> $*"
}

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

need() {
  local program
  for program; do type -P "$program" >/dev/null || fail "$program is not in PATH"; done
}

# eventually WHAT COMMAND...: repeats the command until it succeeds, for up to two minutes.
eventually() {
  local what=$1 deadline=$((SECONDS + 120))
  shift
  until "$@" >"$scratch/attempt" 2>&1; do
    ((SECONDS < deadline)) || fail "gave up waiting until $what"$'\n'"$(cat "$scratch/attempt")"
    sleep 0.2
  done
}
