# shellcheck shell=bash
# Sourced by the scripts in this folder, and by those that run them.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
export HPROFRS_TOOLS=${HPROFRS_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/hprofrs-tests}
export PATH=$HPROFRS_TOOLS/bin:$PATH
mkdir -p "$HPROFRS_TOOLS/bin"
cd "$root" || exit

have() { command -v "$1" >/dev/null; }

# Installs the Debian packages that are missing. Without root or apt it fails, and says what is needed.
debian_packages() {
    local missing=() package
    for package in "$@"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    if ! have apt-get || [ "$(id -u)" != 0 ]; then
        echo "cannot install the Debian packages ${missing[*]}: that takes apt-get and root" >&2
        return 1
    fi
    apt-get -qq -o DPkg::Lock::Timeout=300 update
    DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install -y --no-install-recommends \
        "${missing[@]}" >/dev/null
}

# Runs a command as an ordinary user would. Root gives `nobody` the current folder for that.
as_user() {
    [ "$(id -u)" = 0 ] || { "$@"; return; }
    chown -R nobody .
    HOME=$PWD setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@"
}

# Copies one artifact, GROUP:NAME:VERSION[:TYPE[:CLASSIFIER]], from Maven Central into a folder.
maven_artifact() {
    mvn -q -B dependency:copy -Dartifact="$1" -DoutputDirectory="$2" -Dmdep.stripVersion=true
}

# Puts the library of one release of async-profiler into a folder.
async_profiler() {
    [ ! -f "$2/libasyncProfiler.so" ] || return 0
    maven_artifact "tools.profiler:async-profiler:$1" "$2"
    (
        cd "$2" || exit
        "$HPROFRS_TOOLS/jdk-21/bin/jar" xf async-profiler.jar linux-x64/libasyncProfiler.so
        mv linux-x64/libasyncProfiler.so .
    )
}
