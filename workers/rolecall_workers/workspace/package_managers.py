"""Tells package managers and build tools where their files are, and whether they have network."""

from pathlib import Path

# Maven before 3.9 and Gradle read no variable for offline work, but each runs a script from the home folder.
CONFIGURE = r"""
mkdir -p ~/.gradle/init.d
echo '[ -z "$ROLECALL_OFFLINE" ] || set -- --offline "$@"' >> ~/.mavenrc
echo 'if (System.getenv("ROLECALL_OFFLINE")) startParameter.offline = true' > ~/.gradle/init.d/offline.gradle
"""
"""This script runs once in each new home folder."""

_OFFLINE = {
    "ROLECALL_OFFLINE": "1",
    "MAVEN_ARGS": "--offline",
    "UV_OFFLINE": "1",
    "PIP_NO_INDEX": "1",
    "npm_config_offline": "true",
    "npm_config_audit": "false",
    "CARGO_NET_OFFLINE": "true",
    "GOPROXY": "off",
}


def variables_for(home: Path, tmp: Path, network: bool, is_setup: bool) -> dict[str, str]:
    java = {
        # Java takes its home from /etc/passwd and its temporary folder from nowhere.
        "JAVA_TOOL_OPTIONS": f'-Duser.home="{home}" -Djava.io.tmpdir="{tmp}" -XX:-UsePerfData',
        "GRADLE_USER_HOME": str(home / ".gradle"),
        "GRADLE_OPTS": "-Dorg.gradle.daemon=false",
    }
    if network:
        return java
    # `uv run` would install the project again, since a copy has new times and another path.
    return java | _OFFLINE | ({} if is_setup else {"UV_NO_SYNC": "1"})
