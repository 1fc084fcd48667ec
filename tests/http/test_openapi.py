"""Schemathesis sends generated requests, right and wrong, and holds each reply against the document."""

import subprocess
import sys

from tests.support.serving import served

# JSON Schema cannot say all that makes a request right: ids are limited in bytes, and each event is judged alone.
CONFIG = """
[checks.positive_data_acceptance]
expected-statuses = ["2xx", "400", "404", "422"]
"""


def test_the_server_keeps_to_its_document(source, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    with served(source, http_token="sesame") as client:
        command = [sys.executable, "-m", "schemathesis.cli", "run", str(client.base_url.join("/openapi.json"))]
        command += ["--checks=all", "--max-examples=10", "--seed=1", "--phases=examples,coverage,fuzzing"]
        command += ["--header=Authorization: Bearer sesame", "--no-color"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Tested: 25" in result.stdout
