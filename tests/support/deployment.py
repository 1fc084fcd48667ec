"""The deployment files, read through the tools that would deploy them."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import yaml

from tests.support.promtool import find_promtool
from worker.local.downloads import find_program, install_program

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy/helm/recsys-stream"
MONITORING = ROOT / "deploy/monitoring"
SCRIPTS = Path(sys.executable).parent
MINIMAL_VALUES = {
    "image": {"repository": "registry.example/recsys-stream"},
    "settings": {"kafka": "kafka:19092", "redis": "redis://redis:6379"},
}


def run(*command, stdin=None, env=None) -> str:
    result = subprocess.run(command, input=stdin, env=env, capture_output=True, text=True, cwd=ROOT)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def promtool(*arguments) -> str:
    return run(find_promtool(), *arguments)


def helm(*arguments, values: dict) -> str:
    """Run helm on the chart, with `values` on top of the required ones."""
    merged = MINIMAL_VALUES | values | {"settings": MINIMAL_VALUES["settings"] | values.get("settings", {})}
    return run(find_program("helm", "kubernetes-helm"), *arguments, CHART, "--values=-", stdin=json.dumps(merged))


def render_chart(**values) -> dict[str, dict]:
    """The manifests of a release named `shop`, by `Kind/name`."""
    manifests = filter(None, yaml.safe_load_all(helm("template", "shop", values=values)))
    return {f"{manifest['kind']}/{manifest['metadata']['name']}": manifest for manifest in manifests}


def container_of(deployment: dict) -> dict:
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    return container


def compose_services(**variables: str) -> dict[str, dict]:
    # Not from PATH, where `docker-compose` may still be the retired version 1.
    compose = install_program("docker-compose", "docker-compose >=2")
    config = run(compose, "--profile=tracker", "config", "--format=json", env=os.environ | variables)
    return json.loads(config)["services"]


def image_instructions(*stages: str) -> list[tuple[str, str]]:
    """The Dockerfile's instructions in the named stages; the last stage is named `final`."""
    instructions, stage = [], None
    for line in (ROOT / "Dockerfile").read_text().replace("\\\n", " ").splitlines():
        keyword, _, rest = line.partition(" ")
        if keyword == "FROM":
            stage = rest.partition(" AS ")[2] or "final"
        elif keyword.isupper() and stage in stages:
            instructions.append((keyword, rest))
    return instructions


def image_variables(*stages: str) -> dict[str, str]:
    """What ENV sets in the named stages, with each ARG at its default."""
    declared = {"ARG": {}, "ENV": {}}
    for keyword, rest in image_instructions(*stages):
        if keyword in declared:
            declared[keyword] |= dict(pair.split("=", 1) for pair in shlex.split(rest))
    return {name: declared["ARG"].get(value.removeprefix("$"), value) for name, value in declared["ENV"].items()}


def alert_queries() -> list[str]:
    groups = yaml.safe_load((MONITORING / "alerts.yml").read_text())["groups"]
    return [rule["expr"] for group in groups for rule in group["rules"]]


def dashboard_queries() -> list[str]:
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    return [target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]]
