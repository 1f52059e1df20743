"""A throwaway Kubernetes control plane on 127.0.0.1: etcd, kube-apiserver and, if asked, a scheduler.

    with Cluster(bin_dir) as cluster:
        cluster.api.create(node)
        cluster.start_scheduler({})

No kubelet or controller runs, so nodes and pods are only records. Written against Kubernetes 1.34.
"""

from __future__ import annotations

import base64
import http.client
import json
import re
import secrets
import shutil
import socket
import ssl
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Self

Json = dict[str, Any]

HOST = "127.0.0.1"
TIMEOUT_SECONDS = 120
COLLECTIONS = {
    "Node": "/api/v1/nodes",
    "Pod": "/api/v1/namespaces/default/pods",
}


class ApiError(Exception):
    """A refusal, made from the API server's Status object."""

    def __init__(self, status: Json) -> None:
        super().__init__(f"{status.get('reason')}: {status.get('message')}")


class Api:
    """A JSON client that keeps one connection per thread. Pods live in the namespace `default`."""

    def __init__(self, port: int, token: str, certificate: Path) -> None:
        self._port = port
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._tls = ssl.create_default_context(cafile=certificate)
        self._local = threading.local()

    def _connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(HOST, self._port, context=self._tls, timeout=TIMEOUT_SECONDS)

    def request(self, method: str, path: str, body: Json | None = None) -> bytes:
        if not hasattr(self._local, "connection"):
            self._local.connection = self._connect()
        connection: http.client.HTTPSConnection = self._local.connection
        try:
            connection.request(method, path, None if body is None else json.dumps(body).encode(), self._headers)
            response = connection.getresponse()
            answer = response.read()
        except OSError:
            connection.close()
            raise
        if response.status >= 400:
            is_status = answer.startswith(b"{")
            raise ApiError(json.loads(answer) if is_status else {"reason": response.reason, "message": answer.decode()})
        return answer

    def create(self, manifest: Json) -> None:
        self.request("POST", COLLECTIONS[manifest["kind"]] + "?fieldValidation=Strict", manifest)

    def watch(self, kind: str, query: str) -> Iterator[Json]:
        """Yields events until the server ends the stream."""
        with closing(self._connect()) as connection:
            connection.request("GET", f"{COLLECTIONS[kind]}?watch=true&{query}", headers=self._headers)
            response = connection.getresponse()
            if response.status >= 400:
                raise ApiError(json.load(response))
            for line in response:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"])
                yield event


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def signing_key() -> str:
    """A fresh P-256 key in SEC 1 form: kube-apiserver will not start without one for service accounts."""
    der = bytes.fromhex("30310201010420" + "7f" + secrets.token_hex(31) + "a00a06082a8648ce3d030107")
    label = "EC PRIVATE KEY"
    return f"-----BEGIN {label}-----\n{base64.encodebytes(der).decode()}-----END {label}-----\n"


class Cluster:
    """Owns the processes and their temporary folder; leaving the `with` block ends and removes them."""

    api: Api
    folder: Path

    def __init__(self, bin_dir: Path | None = None) -> None:
        self._bin_dir = bin_dir
        self._token = secrets.token_hex(16)
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kube-")))
            stack.callback(self._stop)
            client_port, peer_port, self._port = free_ports(3)
            self._start_etcd(f"http://{HOST}:{client_port}", f"http://{HOST}:{peer_port}")
            self._start_apiserver(f"http://{HOST}:{client_port}")
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def start_scheduler(self, settings: Json) -> None:
        """Starts kube-scheduler, unthrottled, with `settings` laid over its KubeSchedulerConfiguration."""
        connection = {"kubeconfig": self._kubeconfig(), "qps": 50_000, "burst": 50_000}
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": connection,
            "leaderElection": {"leaderElect": False},
            **settings,
        }
        path = self._write("scheduler.json", json.dumps(config))
        self._spawn("kube-scheduler", f"--config={path}", f"--bind-address={HOST}", "--secure-port=0")

    def start_bridge(self, berth: Path, server: str) -> None:
        """Starts Berth's bridge in the place of kube-scheduler."""
        flags = ["--pods", "--scheduler-name=default-scheduler", f"--kubeconfig={self._kubeconfig()}"]
        self._spawn("bridge", "bridge", f"--server={server}", *flags, path=berth)

    def log(self, program: str) -> Path:
        return self.folder / f"{program}.log"

    def check_running(self) -> None:
        for program, process in self._processes.items():
            if process.poll() is not None:
                tail = self.log(program).read_text(errors="replace")[-2000:]
                raise RuntimeError(f"{program} exited with status {process.returncode}:\n{tail}")

    def peak_rss_mib(self) -> dict[str, int]:
        """The most memory that each program has held so far. Linux only."""
        peaks = {}
        for program, process in self._processes.items():
            status = Path(f"/proc/{process.pid}/status").read_text()
            peaks[program] = round(int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) / 1024)
        return peaks

    @property
    def _certificate(self) -> Path:
        return self.folder / "certs" / "apiserver.crt"

    def _kubeconfig(self) -> str:
        server = {"server": f"https://{HOST}:{self._port}", "certificate-authority": str(self._certificate)}
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": server}],
            "users": [{"name": "local", "user": {"token": self._token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
            "current-context": "local",
        }
        return self._write("kubeconfig", json.dumps(kubeconfig))

    def _write(self, name: str, text: str) -> str:
        (self.folder / name).write_text(text)
        return str(self.folder / name)

    def _spawn(self, program: str, *flags: str, path: Path | str | None = None) -> None:
        path = path or shutil.which(program, path=self._bin_dir)
        if path is None:
            raise FileNotFoundError(f"{program} is not in {self._bin_dir or 'PATH'}")
        with self.log(program).open("wb") as log:
            self._processes[program] = subprocess.Popen(
                [path, *flags], stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def _start_etcd(self, client_url: str, peer_url: str) -> None:
        self._spawn(
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={client_url}",
            f"--advertise-client-urls={client_url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
        )

    def _start_apiserver(self, etcd_url: str) -> None:
        key = self._write("signing.key", signing_key())
        tokens = self._write("tokens.csv", f"{self._token},admin,admin,system:masters\n")
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers={etcd_url}",
            f"--bind-address={HOST}",
            f"--advertise-address={HOST}",
            f"--secure-port={self._port}",
            f"--cert-dir={self._certificate.parent}",
            f"--token-auth-file={tokens}",
            "--anonymous-auth=false",
            f"--service-account-issuer=https://{HOST}:{self._port}",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--endpoint-reconciler-type=none",
            # Both wait on controllers: one for a service account, the other to lift a new node's not-ready taint.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
        )
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            self.check_running()
            try:
                self.api = Api(self._port, self._token, self._certificate)
                self.api.request("GET", "/readyz")
                self.api.request("GET", "/api/v1/namespaces/default")
                return
            except (OSError, ApiError) as problem:
                if time.monotonic() > deadline:
                    raise TimeoutError("kube-apiserver did not become ready") from problem
                time.sleep(0.2)

    def _stop(self) -> None:
        # Their data is about to be deleted, so there is nothing to shut down gracefully for.
        for process in reversed(self._processes.values()):
            process.kill()
            process.wait()
