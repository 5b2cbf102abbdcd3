"""One Prometheus that scrapes local ports several times a second."""

import json
import urllib.error
import urllib.parse
import urllib.request

from tests.servers.processes import Server, free_port, require, use_containers

_HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def http_get(url):
    """Return the status and the body; the status is None if nothing answers."""
    try:
        with _HTTP.open(url, timeout=10) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return None, ""


class PrometheusServer(Server):
    """`jobs` gives the ports of each job, as in {"worker": [9101, 9102]}."""

    image = "prom/prometheus:v3.15.0"

    def __init__(self, directory, jobs, *, rule_files=(), interval="500ms"):
        super().__init__(directory)
        if not use_containers():
            require("prometheus")
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        for path in rule_files:
            (self.directory / path.name).write_bytes(path.read_bytes())
        config = {
            "global": {"scrape_interval": interval, "evaluation_interval": interval},
            "rule_files": [path.name for path in rule_files],
            "scrape_configs": [
                {
                    "job_name": job,
                    "static_configs": [{"targets": [f"127.0.0.1:{p}" for p in ports]}],
                }
                for job, ports in jobs.items()
            ],
        }
        (self.directory / "prometheus.yml").write_text(json.dumps(config))

    def command(self):
        return [
            "prometheus",
            f"--config.file={self.directory / 'prometheus.yml'}",
            f"--storage.tsdb.path={self.directory / 'data'}",
            f"--web.listen-address={self.address}",
        ]

    def answers(self):
        return http_get(f"{self.url}/-/ready")[0] == 200

    def query(self, expression):
        """Return an instant query's series as (labels, value) pairs."""
        parameters = urllib.parse.urlencode({"query": expression})
        status, body = http_get(f"{self.url}/api/v1/query?{parameters}")
        assert status == 200, body
        return [
            (row["metric"], float(row["value"][1])) for row in json.loads(body)["data"]["result"]
        ]

    def value(self, expression):
        """Return the value of a query that gives one series, or None if it gives none."""
        series = self.query(expression)
        assert len(series) <= 1, series
        return series[0][1] if series else None
