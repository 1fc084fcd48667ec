"""Settings of the local stack."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import create_model

from recsys_stream.settings import FieldSettings, ModelSettings, ResourceSettings, Settings, setting, variable_of
from worker.settings import KafkaSettings, WorkerSettings


class MirrorSettings(Settings):
    """Where missing programs are downloaded from."""

    maven_mirror: str = setting(
        "https://repo.maven.apache.org/maven2",
        "The Maven repository that has Kafka's jars.",
        pattern=r"^https?://",
        repr=False,
    )
    conda_mirror: str = setting(
        "https://conda.anaconda.org/conda-forge",
        "The conda-forge channel, for Java and Redis when they are not on PATH.",
        repr=False,
    )

    @classmethod
    def from_environment(cls) -> MirrorSettings:
        """For tests and benchmarks, which start servers without a command line."""
        return cls.checked(**{name: value for name in cls.model_fields if (value := os.environ.get(variable_of(name)))})


class DevSettings(Settings):
    """What `recsys-stream dev` starts, and where."""

    kafka_port: int = setting(9092, "Kafka's port on 127.0.0.1.", ge=1, le=65_535)
    redis_port: int = setting(6379, "Redis's port on 127.0.0.1.", ge=1, le=65_535)
    workers: int = setting(1, "Worker processes to run.", ge=0, le=64)
    http_port: int | None = setting(
        None, "The first worker's port; the others count up. Without it: 8080, or a free port.", ge=1, le=65_000
    )
    data_dir: Path | None = setting(None, "Where data and logs are kept. Without it: user data folder.")


_NAME_FIELDS: dict[str, Any] = {
    name: (field.annotation, field)
    for name, field in KafkaSettings.model_fields.items()
    if not name.startswith("kafka")
}
NameSettings = create_model(
    "NameSettings", __base__=Settings, __doc__="`KafkaSettings` without the connection.", **_NAME_FIELDS
)


class ForWorkers(NamedTuple):
    model: ModelSettings
    fields: FieldSettings
    names: NameSettings  # type: ignore[valid-type]
    resources: ResourceSettings
    behavior: WorkerSettings
