# shellcheck shell=bash
# Sourced by p2pcomm and package. Exports P2PCOMM_JAVA_HOME, or says what to install and exits; defines build_jars.

is_jdk_25() {
  [[ -x $1/bin/javac && -r $1/release && $(<"$1/release") =~ JAVA_VERSION=\"([0-9]+) ]] && ((BASH_REMATCH[1] >= 25))
}

find_jdk_25() {
  local home javac on_path=
  javac=$(command -v javac) && on_path=$(readlink -f "$javac")
  for home in "${JAVA_HOME:-}" "${on_path%/bin/javac}" \
    /usr/lib/jvm/* /usr/lib64/jvm/* /usr/java/* /opt/java/* /opt/*jdk* /usr/local/*jdk* "${CONDA_PREFIX:-}/lib/jvm" \
    ~/.sdkman/candidates/java/* ~/.jdks/* ~/.asdf/installs/java/* ~/.local/share/mise/installs/java/* \
    {,~}/Library/Java/JavaVirtualMachines/*/Contents/Home /opt/homebrew/opt/openjdk*/libexec/openjdk.jdk/Contents/Home; do
    if is_jdk_25 "$home"; then
      P2PCOMM_JAVA_HOME=$home
      return
    fi
  done
  return 1
}

if [[ -n ${P2PCOMM_JAVA_HOME:-} ]]; then
  if ! is_jdk_25 "$P2PCOMM_JAVA_HOME"; then
    echo "p2pcomm: P2PCOMM_JAVA_HOME is $P2PCOMM_JAVA_HOME, which is not a JDK 25 or later" >&2
    exit 1
  fi
elif ! find_jdk_25; then
  echo "p2pcomm: found no JDK 25. Install one (Temurin 25 from adoptium.net, or your system's openjdk-25-jdk), or set JAVA_HOME to one" >&2
  exit 1
fi
[[ $P2PCOMM_JAVA_HOME == /* ]] || P2PCOMM_JAVA_HOME=$PWD/$P2PCOMM_JAVA_HOME
export P2PCOMM_JAVA_HOME

# Builds the jars of the checkout at $1.
build_jars() {
  if ! command -v mvn >/dev/null; then
    echo "p2pcomm: found no mvn. Install Apache Maven 3.8 or later" >&2
    return 1
  fi
  # The quick compiler alone is the faster one for a JVM that lives for seconds.
  JAVA_HOME=$P2PCOMM_JAVA_HOME MAVEN_OPTS="-XX:TieredStopAtLevel=1 ${MAVEN_OPTS:-}" mvn -B -q -f "$1/pom.xml" -pl cli -am \
    -Dmaven.test.skip -Dmaven.javadoc.skip -Dmaven.source.skip package
}
