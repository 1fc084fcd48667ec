"""A deployment of real worker processes, driven and read as a user would, with clients that are not ours."""

import concurrent.futures
import json
import os
import secrets
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path
from tempfile import NamedTemporaryFile

import confluent_kafka
import redis
from click.testing import CliRunner
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, NewTopic
from prometheus_client.parser import text_string_to_metric_families

from recsys_cli import load_commands
from recsys_stream import Recommender
from tests.support.streams import results_of, without_scores
from tests.support.waiting import free_port, wait_until

ROOT = Path(__file__).parents[2]
QUIET = {"log_level": 0}


class Worker:
    def __init__(self, spawn, command, environment, log, serves, cwd):
        self.port, self.log_file = free_port(), log
        with log.open("w") as output:
            command = [*map(str, command), *(["--http-port", str(self.port)] if serves else [])]
            self.process = spawn(command, env=environment, cwd=cwd, stdout=output, stderr=output)

    @property
    def log(self):
        return self.log_file.read_text()

    def request(self, path, body=None, method=None):
        """(status, text); the status is 0 if nothing answers."""
        data = None if body is None else json.dumps(body).encode()
        url = f"http://127.0.0.1:{self.port}{path}"
        try:
            request = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=method)
            with urllib.request.urlopen(request, timeout=40) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return 0, ""

    def metrics(self):
        """Those without labels."""
        lines = (line.split() for line in self.request("/metrics")[1].splitlines() if line[0] != "#")
        return {parts[0]: float(parts[1]) for parts in lines if "{" not in parts[0]}

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.request("/metrics")[1])
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def ready(self, timeout_s=120):
        def is_ready():
            assert self.process.poll() is None, self.log
            return self.request("/readyz")[0] == 200

        wait_until(is_ready, timeout_s, "a worker to be ready")
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(40)

    def kill(self):
        self.stop(signal.SIGKILL)


class Deployment:
    """`settings` reach every command as RECSYS_* variables."""

    spawn = subprocess.Popen  # tests/conftest.py has a quicker way than the benchmarks may take

    def __init__(self, kafka, redis_url, folder, **settings):
        self.kafka, self.folder, self.workers = kafka, folder, []
        self.redis = redis.Redis.from_url(redis_url)
        self.settings = {"kafka": kafka, "redis": redis_url, "name": f"t{secrets.token_hex(4)}", "shards": 4}
        self.settings |= {"session_timeout_s": 3} | settings
        self.name = self.settings["name"]
        self.admin = self._new_admin()

    def _new_admin(self):
        """One that has seen a group's coordinator move can wait for the old one, and then abort the process."""
        return AdminClient({"bootstrap.servers": self.kafka} | QUIET)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
            print(f"--- {worker.log_file.name}\n{worker.log[-3000:]}", file=sys.stderr)

    def topic(self, purpose):
        return f"{self.name}-{purpose}"

    def environment(self, **settings):
        given = self.settings | settings
        return os.environ | {f"RECSYS_{key.upper()}": str(value) for key, value in given.items() if value is not None}

    def start(
        self, *arguments, fault=None, serves=True, module="recsys_cli", cwd=ROOT, python=sys.executable, **settings
    ):
        """A worker, or the given command. `fault` names one of tests/support/faulty_worker.py."""
        program = ["-m", "tests.support.faulty_worker", fault] if fault else ["-m", module]
        log = self.folder / f"{self.name}-{len(self.workers)}.log"
        command = [python, *program, *(arguments or ["worker"])]
        self.workers.append(Worker(self.spawn, command, self.environment(**settings), log, serves, cwd))
        return self.workers[-1]

    def run(self, *arguments, expect=0, **settings):
        command = [sys.executable, "-m", "recsys_cli", *map(str, arguments)]
        with NamedTemporaryFile("w+") as stdout, NamedTemporaryFile("w+") as stderr:
            process = self.spawn(command, env=self.environment(**settings), cwd=ROOT, stdout=stdout, stderr=stderr)
            try:
                code = process.wait()
            finally:
                process.kill()
            done = subprocess.CompletedProcess(command, code, *(Path(f.name).read_text() for f in (stdout, stderr)))
        assert done.returncode == expect, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def _run_here(self, *arguments, expect=0):
        """In this process, which spares the second or two that each start takes."""
        done = CliRunner().invoke(load_commands(), list(map(str, arguments)), env=self.environment())
        assert done.exit_code == expect and isinstance(done.exception, SystemExit | None), (done.output, done.exception)
        return done.stdout

    def status(self):
        return json.loads(self._run_here("status", "--json"))

    def settle(self):
        self._run_here("status", "--wait", 90)

    def verify(self, expect=0):
        return self._run_here("verify", "--timeout", 90, expect=expect)

    def create_topic(self, purpose, partitions, **config):
        config = {key.replace("_", "."): str(value) for key, value in config.items()}
        self.admin.create_topics([NewTopic(self.topic(purpose), partitions, config=config)])[
            self.topic(purpose)
        ].result()

    def delete_topic(self, purpose):
        topic = self.topic(purpose)
        self.admin.delete_topics([topic])[topic].result()
        wait_until(lambda: topic not in self.admin.list_topics(timeout=10).topics, what="the topic to go")

    def delete_topics(self):
        """Each one that is left costs a shared broker a little, for as long as it runs."""
        if own := [name for name in self.admin.list_topics(timeout=10).topics if name.startswith(self.topic(""))]:
            concurrent.futures.wait(self.admin.delete_topics(own).values())

    def alter_topics(self, *purposes, **config):
        change = AlterConfigOpType.SET
        entries = [
            ConfigEntry(key.replace("_", "."), str(value), incremental_operation=change)
            for key, value in config.items()
        ]
        resources = [ConfigResource("topic", self.topic(purpose), incremental_configs=entries) for purpose in purposes]
        [altered.result() for altered in self.admin.incremental_alter_configs(resources).values()]

    def topic_config(self, purpose):
        resource = ConfigResource("topic", self.topic(purpose))
        return {name: entry.value for name, entry in self.admin.describe_configs([resource])[resource].result().items()}

    def partitions(self, purpose, offset=confluent_kafka.OFFSET_END):
        topic = self.topic(purpose)
        numbers = self.admin.list_topics(topic, 10).topics[topic].partitions
        return [confluent_kafka.TopicPartition(topic, number, offset) for number in numbers]

    def trim(self, purpose="usage-events"):
        """As retention would."""
        [deleted.result() for deleted in self.admin.delete_records(self.partitions(purpose)).values()]

    def delete_group(self):
        admin = self._new_admin()
        admin.delete_consumer_groups([self.name])[self.name].result()

    def set_group_offsets(self, offset, purposes=("usage-events", "forwards")):
        partitions = [partition for purpose in purposes for partition in self.partitions(purpose, offset)]
        offsets = confluent_kafka.ConsumerGroupTopicPartitions(self.name, partitions)
        admin = self._new_admin()
        altered = admin.alter_consumer_group_offsets([offsets])[self.name].result()
        assert not any(partition.error for partition in altered.topic_partitions)

    def producer(self, **config):
        config = {key.replace("_", "."): value for key, value in config.items()}
        defaults = {
            "bootstrap.servers": self.kafka,
            "enable.idempotence": True,
            "topic.metadata.refresh.interval.ms": 1000,
        }
        return confluent_kafka.Producer(defaults | QUIET | config)

    def produce(self, events, purpose="usage-events", key="user", producer=None, **record):
        """Dicts are sent as JSON, keyed by the field `key`; bytes and None as they are. `record` is for each one."""
        producer, failures = self.producer() if producer is None else producer, []
        for event in events:
            record_key = str(event[key]) if isinstance(event, dict) and key in event else None
            value = json.dumps(event) if isinstance(event, dict) else event
            producer.produce(
                self.topic(purpose), value, record_key, on_delivery=lambda error, _: failures.append(error), **record
            )
            if len(producer) > 50_000:
                producer.flush()
        assert producer.flush(60) == 0 and not any(failures)

    def records(self, purpose):
        """Every committed (key, value) of a topic."""
        config = {"bootstrap.servers": self.kafka, "group.id": "reader", "enable.partition.eof": True}
        consumer = confluent_kafka.Consumer(config | QUIET | {"enable.auto.commit": False, "fetch.wait.max.ms": 10})
        topic = self.topic(purpose)
        unread = set(consumer.list_topics(topic, 10).topics[topic].partitions)
        consumer.assign([confluent_kafka.TopicPartition(topic, p, confluent_kafka.OFFSET_BEGINNING) for p in unread])
        records = []
        while unread:
            for message in consumer.consume(5000, 0.02):
                if not message.error():
                    records.append((message.key(), message.value()))
                elif message.error().code() == confluent_kafka.KafkaError._PARTITION_EOF:  # noqa: SLF001 (its public name)
                    unread.discard(message.partition())
        consumer.close()
        return records

    def latest(self, purpose):
        return {key: value for key, value in dict(self.records(purpose)).items() if value is not None}

    def published(self, kind):
        return {tuple(key.decode().split(":", 1)): json.loads(value) for key, value in self.latest(kind).items()}

    def stored(self, kind):
        prefix = f"{self.name}:{kind}:"
        keys = list(self.redis.scan_iter(prefix + "*", count=5000))
        values = self.redis.mget(keys) if keys else []
        return {
            tuple(key.decode().removeprefix(prefix).split(":", 1)): json.loads(value)
            for key, value in zip(keys, values, strict=True)
            if value is not None
        }

    def assert_holds(self, neighbors, following, recommendations):
        """Both the topics and Redis."""
        assert neighbors and recommendations
        for read in (self.published, self.stored):
            assert read("neighbors") == neighbors
            assert read("next") == following
            assert without_scores(read("recommendations")) == without_scores(recommendations)

    @staticmethod
    def batch_results(events, catalog=(), **model):
        batch = Recommender(**model)
        batch.update_catalog(catalog)
        batch.update(events)
        return results_of(batch.engine)

    def assert_equals_batch(self, events, catalog=(), **model):
        verdict = self.verify()
        self.assert_holds(*self.batch_results(events, catalog, **model))
        return verdict
