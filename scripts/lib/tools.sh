# shellcheck shell=bash
# The programs that the checks use, prebuilt and at known versions. Source this file from the project's root.

tools=$PWD/target/tools
PATH=$tools/bin:$PATH

# install_tools [PROGRAM:]PACKAGE=VERSION...: gets those that are not in PATH from conda-forge, if micromamba is there
# to do it. The program has its package's name unless one is given.
install_tools() {
  local package name
  for package; do
    name=${package%%[:=]*}
    package=${package#*:}
    if command -v "$name" >/dev/null || ! command -v micromamba >/dev/null; then continue; fi
    echo "Installing $package in target/tools." >&2
    micromamba create --quiet --yes --prefix "$tools/$name" --channel conda-forge "$package" >/dev/null
    # A link, so that what the package depends on, such as a Python, stays out of PATH.
    mkdir -p "$tools/bin"
    ln -sf "../$name/bin/$name" "$tools/bin/"
  done
}

# Only Debian has promtool. Its package is unpacked and not installed, which would start a Prometheus.
install_promtool() {
  if command -v promtool >/dev/null; then return; fi
  if ((EUID == 0)); then apt-get update -qq; else sudo apt-get update -qq; fi
  mkdir -p "$tools/bin" "$tools/prometheus"
  # Newer releases give it a package of its own.
  local package=prometheus
  if [[ $(apt-cache pkgnames promtool) ]]; then package=promtool; fi
  (cd "$tools/prometheus" && apt-get download -qq "$package" && dpkg -x ./*.deb .)
  ln -sf ../prometheus/usr/bin/promtool "$tools/bin/"
}
