import doctest
import json
import re
import tomllib

import pytest
from prometheus_client import REGISTRY

from recsys_cli import load_commands
from recsys_stream import Recommender
from tests.docs import settings_page
from tests.support.workers import ROOT
from worker.monitoring import metrics  # noqa: F401 (registers them)

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_settings_page_is_current():
    assert settings_page.PAGE.read_text() == settings_page.render()


def test_the_python_example():
    assert doctest.testfile(str(ROOT / "docs/python.md"), module_relative=False) == (0, 15)


def test_the_event_and_catalog_examples_are_accepted():
    def blocks(page, language):
        return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)

    (event, _), (entry, impression), (erasure,) = (
        blocks(f"{page}.md", "json") for page in ("events", "catalog", "trackers")
    )
    recommender = Recommender(**tomllib.loads(*blocks("catalog.md", "toml")))
    recommender.update(map(json.loads, (event, impression)))
    recommender.update_catalog([json.loads(entry)])
    assert [pick["item"] for pick in recommender.recommend("bo", category="food", scenario="home")] == ["tea"]
    assert [row["impressions"] for row in recommender.report()] == [0, 0, 1]
    Recommender(**tomllib.loads(*blocks("trackers.md", "toml"))).update(json.loads(erasure))


def test_every_metric_is_listed():
    exported = {family.name for family in REGISTRY.collect() if family.name.startswith("recsys_")}
    listed = re.findall(r"\| `(recsys_\w+?)(?:_total)?[`{]", (ROOT / "docs/operations.md").read_text())
    assert exported == set(listed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_flags_exist(page):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    flags = {flag for command in load_commands().commands.values() for option in command.params for flag in option.opts}
    of_other_programs = {"--build-arg", "--help", "--size", "--repeats", "--resume", "--validate"}
    assert set(re.findall(r"`(--[a-z-]+)", text)) - of_other_programs <= flags
