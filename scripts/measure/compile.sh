# shellcheck shell=bash
# Sourced by the measurements. Sets $root, and compiles this folder's programs to $classes, so that no rank has to.
root=$(readlink -f "${BASH_SOURCE[0]}")
root=${root%/*/*/*}
# shellcheck source=scripts/build.sh
source "$root/scripts/build.sh"
"$root/scripts/p2pcomm" --version >&2
classes=$(mktemp -d)
trap 'rm -rf "$classes"' EXIT
"$P2PCOMM_JAVA_HOME/bin/javac" -d "$classes" -cp "$root/comm-core/target/classes:$root/cli/target/classes" "$root"/scripts/measure/*.java
