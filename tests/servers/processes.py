"""Run a server's command: in a container where a Docker engine runs, else as a local process."""

import contextlib
import functools
import itertools
import os
import random
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
_ports = itertools.cycle(random.Random().sample(range(20_000, 32_000), 12_000))


class Unavailable(Exception):
    """This machine lacks a server or a tool. Tests skip, and under CI=true they fail."""


def free_port():
    """Return a port that nothing holds. It lies below those that outgoing connections take."""
    for port in _ports:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def wait_until(condition, what="the condition", *, timeout=120, interval=0.05):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(interval)
    return value


def require(program):
    if not (path := shutil.which(program)):
        raise Unavailable(f"{program} is not installed")
    return path


def fetch_with_maven(name, *arguments):
    """Run Maven's dependency plugin, once, and return the folder in .cache/ that it filled."""
    require("java")
    folder = ROOT / ".cache" / name
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as partial:
            command = [require("mvn"), "-B", "-q", *arguments, f"-DoutputDirectory={partial}/out"]
            result = subprocess.run(command, capture_output=True, text=True, cwd=partial)
            if result.returncode:
                raise Unavailable(f"Maven could not fetch {name}: {result.stdout[:300]}")
            Path(partial, "out").rename(folder)
    return folder


@functools.cache
def use_containers():
    """Containers share the host's network, which only a Linux engine offers by default."""
    if sys.platform != "linux" or os.environ.get("TEST_SERVERS") == "local":
        return False
    if "DOCKER_HOST" not in os.environ and not Path("/var/run/docker.sock").exists():
        return False
    import docker

    try:
        return docker.from_env().ping()
    except docker.errors.DockerException:
        return False


def make_certificate(directory):
    """Write a self-signed certificate for the loopback address. Return it and its key."""
    certificate, key = directory / "certificate.pem", directory / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost -addext"
    names = "subjectAltName=IP:127.0.0.1,DNS:localhost"
    command = [require("openssl"), *request.split(), names, "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


class _Container:
    """The part of `subprocess.Popen` that the servers use."""

    def __init__(self, script, image, directory):
        from testcontainers.core.container import DockerContainer

        self._handle = DockerContainer(
            image,
            command=["-c", script],
            volumes=[(str(directory), str(directory), "rw")],
            entrypoint="/bin/sh",
            network_mode="host",
            user=f"{os.getuid()}:{os.getgid()}",
        ).start()
        self._container = self._handle.get_wrapped_container()
        self._code = None

    def send_signal(self, number):
        self._container.kill(int(number))

    def poll(self):
        if self._code is None:
            self._container.reload()
            if self._container.status == "exited":
                self.wait()
        return self._code

    def wait(self, timeout=None):
        if self._code is None:
            self._code = self._container.wait(timeout=timeout)["StatusCode"]
            self._handle.stop()
        return self._code


def launch(command, image, directory, *, output, errors=None, stdin=os.devnull):
    """Start a command whose files are all under `directory`. Without an image it is local."""
    quote = shlex.quote
    script = f"exec {shlex.join(map(str, command))} <{quote(str(stdin))} >>{quote(str(output))} "
    script += f"2>>{quote(str(errors or output))}"
    if image and use_containers():
        return _Container(script, image, directory)
    return subprocess.Popen(["/bin/sh", "-c", script])


class Controls:
    """What a test can do to a `process` that writes to `log_file`."""

    process = None

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def wait_until(self, condition, what="the condition", **limits):
        """Wait, but fail at once, with the log, if the process ends."""

        def holds():
            ended = not self.running
            value = condition()
            if ended and not value:
                raise RuntimeError(f"ended before {what}:\n{self.log[-4000:]}")
            return value

        try:
            return wait_until(holds, what, **limits)
        except TimeoutError as error:
            raise TimeoutError(f"{error}:\n{self.log[-4000:]}") from None

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def stop(self, number=signal.SIGTERM, timeout=90):
        """Send a signal, and return the exit code."""
        if self.running:
            self.thaw()
            self.process.send_signal(number)
        return self.process.wait(timeout) if self.process else None

    def kill(self):
        return self.stop(signal.SIGKILL)


class Server(Controls):
    """A server that keeps its ports and its data from one start to the next."""

    image: str

    def __init__(self, directory):
        self.directory = Path(directory).resolve()
        self.directory.mkdir(parents=True, exist_ok=True)
        self.log_file = self.directory / "server.log"
        self.log_file.touch()

    def start(self):
        """Start, unless running, and wait until it answers."""
        if self.running:
            self.thaw()
            return self
        self.process = launch(self.command(), self.image, self.directory, output=self.log_file)
        try:
            self.wait_until(self.answers, f"{type(self).__name__} to answer")
        except BaseException:
            self.kill()
            raise
        return self

    def restart(self):
        self.stop()
        self.start()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
