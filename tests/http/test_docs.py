import re
import shutil
import subprocess
from pathlib import Path

import pytest

from recsys_stream import Recommender
from recsys_stream.http.routes import DataRoutes
from recsys_stream.standalone.source import LocalSource
from tests.support.serving import served

PAGE = (Path(__file__).parents[2] / "docs" / "http.md").read_text()


@pytest.mark.skipif(not shutil.which("curl"), reason="the example uses curl")
def test_the_example_prints_what_the_page_says():
    script, printed = re.search(r"```sh\n(.*?)```\s+```json\n(.*?)```", PAGE, re.DOTALL).groups()
    with served(LocalSource(Recommender().engine)) as client:
        script = script.replace("http://127.0.0.1:8080", str(client.base_url)).replace("curl", "curl --noproxy '*'")
        result = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, check=True)
    assert result.stdout == printed.replace("\n", "")


def test_every_route_is_listed(source):
    assert [
        route.path for route in DataRoutes(source, False).table() if f"{route.method} {route.path}`" not in PAGE
    ] == []
