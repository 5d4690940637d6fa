# Sourced by the scripts beside it, from the project's root.
#
# `use_venv NAME REQUIREMENTS` puts target/NAME-venv first on the PATH, made anew if the requirements changed.
use_venv() {
  venv=$PWD/target/$1-venv
  if ! cmp -s "$2" "$venv/installed"; then
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$2"
    cp "$2" "$venv/installed"
  fi
  export PATH=$venv/bin:$PATH PYTHONDONTWRITEBYTECODE=1 RUFF_NO_CACHE=true MYPY_CACHE_DIR=$venv/mypy-cache
}
