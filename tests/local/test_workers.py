import re
import sys

import httpx
import pytest

from recsys_stream.errors import ServiceError
from recsys_stream.settings import ModelSettings
from tests.support.waiting import free_port, wait_until
from worker.local.workers import SupervisedWorker, worker_environment


@pytest.mark.parametrize(("code", "pauses"), [(1, ["0.5", "1"]), (2, [])])
def test_worker_that_cannot_start_is_given_up(capfd, code, pauses):
    worker = SupervisedWorker([sys.executable, "-c", f"exit({code})"], free_port(), {})
    with httpx.Client() as http, pytest.raises(ServiceError, match=f"exited with code {code} and has never been ready"):
        wait_until(lambda: worker.tend(http), what="the supervisor to give up")
    assert re.findall(r"again in (\S+) s", capfd.readouterr().err) == pauses


def test_workers_get_the_settings_but_not_the_credentials_of_other_servers(monkeypatch):
    monkeypatch.setenv("RECSYS_KAFKA_PASSWORD", "production")
    monkeypatch.setenv("RECSYS_REDIS_SENTINELS", "production:26379")
    environment = worker_environment([ModelSettings(k=7, platforms="tv,web")])
    assert (environment["RECSYS_K"], environment["RECSYS_PLATFORMS"]) == ("7", "tv,web")
    assert not {"RECSYS_KAFKA_PASSWORD", "RECSYS_REDIS_SENTINELS", "RECSYS_N"} & environment.keys()
