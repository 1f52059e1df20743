"""A real server and a real browser, for the console's tests, its screenshot and its benchmark."""

import hashlib
import json
import os
import shutil
import subprocess
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Page, Playwright, Route

Json = dict[str, Any]

OCM = "cluster.open-cluster-management.io"
# A proxy in the environment must not get the calls to loopback.
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def run_berth(arguments: list[str], announcement: str) -> tuple["subprocess.Popen[str]", str]:
    """Starts berth, and gives the rest of the first line that it prints with the announcement."""
    environment = {name: value for name, value in os.environ.items() if name in ("PATH", "HOME", "TMPDIR")}
    command = [os.environ["BERTH_BINARY"], *arguments]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment | {"RUST_LOG": "warn"})
    for line in process.stdout or []:
        if announcement in line:
            return process, line.split(announcement)[1].strip()
    raise RuntimeError(f"berth exited with {process.wait()} before it served")


class Server:
    """With callers, each one's token is token_of(name), and calls are made as the first."""

    def __init__(self, folder: Path, callers: list[Json] | None = None) -> None:
        self.arguments = ["serve", "--listen", "127.0.0.1:0", "--data-dir", str(folder / "data")]
        self.address = "127.0.0.1:0"
        self.caller = callers[0]["name"] if callers else None
        if callers:
            hashes = [hashlib.sha256(token_of(caller["name"]).encode()).hexdigest() for caller in callers]
            entries = [caller | {"tokenHash": f"sha256:{digest}"} for caller, digest in zip(callers, hashes)]
            (folder / "access.json").write_text(json.dumps({"callers": entries}))
            self.arguments += ["--access-file", str(folder / "access.json")]
        self.start()

    def start(self) -> None:
        """A second start has the address and the data of the first."""
        self.process, self.address = run_berth([*self.arguments, "--http-listen", self.address], "serving HTTP on")

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()

    def url(self, path: str = "") -> str:
        return f"http://{self.address}/#/{path}"

    def call(self, method: str, request: Json | None = None, caller: str | None = None) -> Json:
        headers = {"content-type": "application/json"}
        if caller := caller or self.caller:
            headers["authorization"] = f"Bearer {token_of(caller)}"
        body = json.dumps(request or {}).encode()
        post = urllib.request.Request(f"http://{self.address}/berth.v1.{method}", body, headers)
        try:
            with DIRECT.open(post) as response:
                return dict(json.load(response))
        except urllib.error.HTTPError as error:
            raise RuntimeError(f"{method}: {error.read().decode()}") from None

    def apply(self, objects: list[Json], reason: str = "") -> None:
        manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        self.call("FleetService/Apply", {"manifest": manifest, "reason": reason})

    def taint(self, selector: str, key: str, reason: str = "", caller: str | None = None, **fields: str) -> None:
        taint = {"key": key, "effect": "NoSelect", **fields}
        request = {"kind": "ManagedCluster", "selector": selector, "taint": taint, "reason": reason}
        self.call("FleetService/AddTaint", request, caller)

    def targets_of(self, namespace: str, name: str) -> list[str]:
        decision = self.call("SchedulerService/GetDecision", {"namespace": namespace, "name": name})["decision"]
        return [target["name"] for target in decision.get("targets", [])]


def token_of(caller: str) -> str:
    return f"secret-{caller.encode().hex()}"


def cluster(name: str, **labels: str) -> Json:
    metadata = {"name": name, "labels": {"name": name, **labels}}
    status = {"allocatable": {"cpu": "64"}}
    return {"apiVersion": f"{OCM}/v1", "kind": "ManagedCluster", "metadata": metadata, "status": status}


def binding(namespace: str) -> Json:
    metadata, spec = {"namespace": namespace, "name": "global"}, {"clusterSet": "global"}
    return {"apiVersion": f"{OCM}/v1beta2", "kind": "ManagedClusterSetBinding", "metadata": metadata, "spec": spec}


def placement(namespace: str, name: str, region: str, **spec: Any) -> Json:
    predicate = {"requiredClusterSelector": {"labelSelector": {"matchLabels": {"region": region}}}}
    spec = {"numberOfClusters": 1, "predicates": [predicate], **spec}
    metadata = {"namespace": namespace, "name": name}
    return {"apiVersion": f"{OCM}/v1beta1", "kind": "Placement", "metadata": metadata, "spec": spec}


def launch(playwright: Playwright) -> Browser:
    return playwright.chromium.launch(executable_path=shutil.which("chromium"))


def new_page(browser: Browser, **options: Any) -> Page:
    page = browser.new_page(**options)
    if folder := os.environ.get("BERTH_CONSOLE_DIR"):
        page.route(lambda url: "berth.v1" not in url, lambda route: serve_from(Path(folder), route))
    return page


def serve_from(folder: Path, route: Route) -> None:
    name = route.request.url.split("#")[0].rsplit("/", 1)[1]
    if name:
        route.fulfill(path=folder / name)
    else:
        # The page keeps the server's headers, so that its Content-Security-Policy holds.
        route.fulfill(response=route.fetch(), path=folder / "index.html")
