"""Apicurio Registry, in memory, through its API that is compatible with Confluent's."""

from tests.servers.processes import Server, fetch_with_maven, free_port
from tests.servers.prometheus import http_get

VERSION = "2.3.1.Final"


class ApicurioServer(Server):
    image = None

    def __init__(self, directory):
        super().__init__(directory)
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:unpack"
        artifact = f"-Dartifact=io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all"
        folder = fetch_with_maven(f"apicurio-{VERSION}", goal, artifact)
        self._jar, self.port = folder / f"apicurio-registry-app-{VERSION}-runner.jar", free_port()
        self.url = f"http://127.0.0.1:{self.port}/apis/ccompat/v6"

    def command(self):
        address = "-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={self.port}"
        return ["java", "-Xmx256m", "-XX:TieredStopAtLevel=1", *address, "-jar", self._jar]

    def answers(self):
        return http_get(f"{self.url}/subjects")[0] == 200
