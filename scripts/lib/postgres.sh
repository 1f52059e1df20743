# shellcheck shell=bash
# A throwaway Postgres for scripts. Source this file.

# Puts the server's programs in PATH, installing Debian's package if there are none.
need_postgres() {
  find_postgres && return
  echo "Postgres is not installed; installing Debian's package." >&2
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends postgresql
  find_postgres
}

# Puts PgBouncer in PATH. Debian's package is unpacked in target/tools, because installing it would start a service.
need_pgbouncer() {
  local unpacked=$PWD/target/tools/pgbouncer sudo=()
  PATH=$PATH:$unpacked/usr/sbin
  command -v pgbouncer >/dev/null && return
  echo "PgBouncer is not installed; unpacking Debian's package." >&2
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  mkdir -p "$unpacked"
  (
    cd "$unpacked" || exit
    apt-get download -qq pgbouncer
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get satisfy -qqy --no-install-recommends \
      "$(dpkg-deb --field ./*.deb Depends)"
    dpkg -x ./*.deb .
  )
}

find_postgres() {
  local initdb
  for initdb in /usr/lib/postgresql/*/bin/initdb; do
    if [[ -x $initdb ]]; then PATH=${initdb%/*}:$PATH; fi
  done
  command -v initdb >/dev/null
}

# with_postgres COMMAND...: runs the command with DATABASE_URL naming a new server, and then removes the server.
# POSTGRES_OPTIONS may hold more settings for it, such as "-c fsync=off".
with_postgres() {
  # In a subshell, which has traps of its own.
  (run_with_postgres "$@")
}

run_with_postgres() {
  need_postgres
  folder=$(mktemp -d)
  trap remove_postgres EXIT
  trap 'exit 130' INT TERM HUP
  ((EUID != 0)) || chown nobody "$folder"

  # Anyone on this machine can reach the port, so the server gets a password.
  password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
  as_owner tee password <<<"$password" >/dev/null
  as_owner initdb -D data -U postgres -A password --pwfile password -E UTF8 --no-locale --no-sync >/dev/null

  for port in $((20000 + RANDOM % 10000)) $((20000 + RANDOM % 10000)) $((20000 + RANDOM % 10000)); do
    options="-h 127.0.0.1 -p $port -k '' -c max_connections=300 ${POSTGRES_OPTIONS:-}"
    if as_owner pg_ctl start -s -D data -l log -o "$options"; then
      DATABASE_URL=postgres://postgres:$password@127.0.0.1:$port/postgres "$@"
      exit
    fi
  done
  cat "$folder/log" >&2
  exit 1
}

remove_postgres() {
  if [[ -f $folder/data/postmaster.pid ]]; then as_owner pg_ctl stop -s -D data -m immediate; fi
  rm -rf "$folder"
}

# Runs a command in the server's folder. Postgres refuses to run as root.
as_owner() (
  cd "$folder" || exit
  if ((EUID == 0)); then set -- setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@"; fi
  exec "$@"
)
