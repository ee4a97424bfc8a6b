# shellcheck shell=bash disable=SC2034,SC2154
# Sourced by soak and fuzz, with $root set. Gives them $java, a folder $work that lasts for the run, and two functions.

# shellcheck source=scripts/build.sh
source "$root/scripts/build.sh"
java=$P2PCOMM_JAVA_HOME/bin/java
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

maven() {
  JAVA_HOME=$P2PCOMM_JAVA_HOME MAVEN_OPTS="-XX:TieredStopAtLevel=1 ${MAVEN_OPTS:-}" \
    mvn -B -q -f "$root/pom.xml" "$@" >"$work/maven.log" 2>&1 || { cat "$work/maven.log" >&2 && exit 1; }
}

# Builds a module with its tests, and prints their class path. They are copied to a jar, which a later build cannot change.
test_class_path() {
  if [[ ! -e $work/$1.jar ]]; then
    maven -pl "$1" -am test-compile dependency:build-classpath -Dmdep.outputFile="$work/$1.path"
    "$P2PCOMM_JAVA_HOME/bin/jar" -c -f "$work/$1.jar" -C "$root/$1/target/classes" io -C "$root/$1/target/test-classes" . || exit
  fi
  echo "$work/$1.jar:$(<"$work/$1.path")"
}
