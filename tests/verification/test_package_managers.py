"""Maven, Gradle and uv start in the sandbox, and work without network after setup."""

import shutil

import pytest

from support.scripts import project, script, write

pytestmark = pytest.mark.slow

ADD = "public class Calc { static int add(int a, int b) { return a %s b; } }\n"
JAVA = {
    "src/main/java/Calc.java": ADD % "-",
    "src/test/java/CalcTest.java": """public class CalcTest {
        @org.junit.Test public void sum() throws Exception {
            java.io.File.createTempFile("calc", null);
            org.junit.Assert.assertEquals(5, Calc.add(2, 3));
        }
    }""",
}
# Debian's packages hold a Maven repository. The sandbox reaches it as it would a remote one.
DEBIAN = "file:///usr/share/maven-repo"
PLUGIN = "<plugin><artifactId>maven-%s-plugin</artifactId><version>%s</version></plugin>"
POM = f"""<project><modelVersion>4.0.0</modelVersion>
<groupId>example</groupId><artifactId>calc</artifactId><version>1</version>
<properties>
<maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target>
</properties>
<repositories><repository><id>central</id><url>{DEBIAN}</url></repository></repositories>
<pluginRepositories>
<pluginRepository><id>central</id><url>{DEBIAN}</url></pluginRepository>
</pluginRepositories>
<dependencies>
<dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
</dependencies>
<build><plugins>
{PLUGIN % ("resources", "3.3.0")}{PLUGIN % ("compiler", "3.10.1")}{PLUGIN % ("surefire", "2.22.3")}
</plugins></build></project>"""
GRADLE = f"""plugins {{ id 'java' }}
repositories {{ maven {{ url = '{DEBIAN}' }} }}
dependencies {{ testImplementation 'junit:junit:4.x' }}
println "offline: ${{gradle.startParameter.offline}}"
"""


@pytest.mark.skipif(not shutil.which("mvn"), reason="Maven is not installed")
def test_maven_works_offline_after_setup(run, model, tmp_path):
    model.respond = script(main=[write("src/main/java/Calc.java", ADD % "+")])
    repo = project(tmp_path, JAVA | {"pom.xml": POM})
    setup = "mvn -B test -Dmaven.test.failure.ignore=true"
    job, result = run(repo=repo, mode="react", setup=setup, test="mvn -B test", rounds=0)
    assert result.verified, job.report()
    assert result.changed_files == ["src/main/java/Calc.java"]


@pytest.mark.skipif(not shutil.which("gradle"), reason="Gradle is not installed")
def test_gradle_works_offline_after_setup(run, tmp_path):
    repo = project(tmp_path, JAVA | {"build.gradle": GRADLE, "src/main/java/Calc.java": ADD % "+"})
    job, result = run(repo=repo, role="researcher", setup="gradle test", test="gradle test", rounds=0)
    assert result.tests_before, job.report()
    assert result.tests_before.status == 0, result.tests_before.output
    assert "offline: true" in result.tests_before.output
