# Sourced by the scripts beside it, from the project's root.
#
# `need PROGRAM PACKAGE` puts a missing program on the PATH. The package is unpacked under target/
# because installing it would also start a system service that listens on every interface.
tools=$PWD/target/debian
PATH=$PATH:/usr/sbin:$tools/usr/bin:$tools/usr/sbin

need() {
  command -v "$1" >/dev/null && return
  if ! command -v apt-get >/dev/null; then
    echo "$1 is missing, and without apt-get it cannot be fetched: put it on the PATH" >&2
    return 1
  fi
  echo "$1 is missing: unpacking the package $2 into $tools" >&2
  mkdir -p "$tools/lists/partial"
  local apt=(apt-get -qq -o Dir::State::Lists="$tools/lists" -o Dir::Cache="$tools/cache" -o APT::Sandbox::User="$(id -un)")
  (cd "$tools" && "${apt[@]}" update && "${apt[@]}" download "$2" && dpkg-deb -x "$2"_*.deb . && rm "$2"_*.deb)
}
