import tomllib

import pytest
import yaml

from tests.support.deployment import ROOT, SCRIPTS, container_of, helm, render_chart, run

EVERYTHING = {
    "settings": {"kafka_sasl": "SCRAM-SHA-512", "events_topic": "plays", "name": "music", "shards": 6},
    "secretSettings": {
        "http_token": {"name": "api", "key": "token"},
        "kafka_username": {"name": "kafka-user", "key": "user"},
        "kafka_password": {"name": "kafka-user", "key": "password"},
    },
    "secretFiles": {"kafka_ca_file": {"name": "kafka-ca", "key": "ca.crt"}},
    "readReplicas": {"count": 2},
    "autoscaling": {"enabled": True, "minWorkers": 0, "lagPerWorker": 2_000_000},
    "podMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
}
CUSTOM_KINDS = {"ScaledObject", "TriggerAuthentication", "PodMonitor"}


@pytest.fixture(scope="module")
def everything():
    return render_chart(**EVERYTHING)


def variables_of(deployment):
    return {entry["name"]: entry.get("value", entry.get("valueFrom")) for entry in container_of(deployment)["env"]}


def test_manifests_fit_the_kubernetes_schemas(everything, tmp_path):
    helm("lint", "--strict", values=EVERYTHING)
    built_in = [m for m in [*render_chart().values(), *everything.values()] if m["kind"] not in CUSTOM_KINDS]
    (tmp_path / "all.yaml").write_text(yaml.safe_dump_all(built_in))
    report = run(SCRIPTS / "kubernetes-validate", "--strict", tmp_path / "all.yaml")
    assert report.count("passed for resource") == len(built_in) == 11


def test_defaults_need_no_custom_resources():
    workers = {f"{kind}/shop-worker" for kind in ("Deployment", "Service", "PodDisruptionBudget")}
    assert set(render_chart()) == {*workers, "Job/shop-config"}


def test_each_revision_first_stores_its_settings_with_the_workers_credentials(everything):
    job, workers = everything["Job/shop-config"], everything["Deployment/shop-worker"]
    assert job["metadata"]["annotations"]["helm.sh/hook"] == "pre-install,pre-upgrade,pre-rollback"
    assert variables_of(job) == variables_of(workers)
    assert job["spec"]["template"]["spec"]["volumes"][:-1] == workers["spec"]["template"]["spec"]["volumes"]
    assert not everything["Service/shop-worker"]["spec"]["selector"].items() <= job["metadata"]["labels"].items()


def test_tables_reach_the_job_that_stores_the_settings():
    tables = '[scenarios.default]\nwhere = ["in_stock=true"]\n'
    job = render_chart(configure={"tables": tables})["Job/shop-config"]
    pod, container = job["spec"]["template"], container_of(job)
    ((file,),) = pod["spec"]["volumes"][-1]["downwardAPI"].values()
    assert container["args"][-2:] == ["--config", f"{container['volumeMounts'][-1]['mountPath']}/{file['path']}"]
    assert pod["metadata"]["annotations"][file["fieldRef"]["fieldPath"].split("'")[1]] == tables


def test_keda_gets_a_client_certificate_and_oauth():
    secret = {"name": "kafka", "key": "any"}
    manifests = render_chart(
        settings={"kafka_sasl": "OAUTHBEARER"},
        secretSettings={f"kafka_{part}": secret for part in ("username", "password", "token_url", "token_scope")},
        secretFiles={"kafka_cert_file": secret},
        autoscaling={"enabled": True},
    )
    metadata = manifests["ScaledObject/shop-worker"]["spec"]["triggers"][0]["metadata"]
    given = {entry["parameter"] for entry in manifests["TriggerAuthentication/shop-worker"]["spec"]["secretTargetRef"]}
    assert (metadata["sasl"], metadata["tls"]) == ("oauthbearer", "enable")
    assert given == {"cert", "key", "username", "password", "oauthTokenEndpointUri", "scopes"}


def test_chart_deploys_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert container_of(render_chart()["Deployment/shop-worker"])["image"].endswith(f":{version}")


def test_each_selector_finds_only_its_own_pods(everything):
    def selected(selector):
        pods = {part: everything[f"Deployment/shop-{part}"]["spec"]["template"] for part in ("worker", "replica")}
        return [part for part, pod in pods.items() if selector.items() <= pod["metadata"]["labels"].items()]

    for part in ("worker", "replica"):
        assert selected(everything[f"Service/shop-{part}"]["spec"]["selector"]) == [part]
        assert selected(everything[f"PodDisruptionBudget/shop-{part}"]["spec"]["selector"]["matchLabels"]) == [part]
    assert selected(everything["PodMonitor/shop-worker"]["spec"]["selector"]["matchLabels"]) == ["worker"]


def test_probe_and_rollout_wait_for_the_longest_restore():
    deployment = render_chart(restoreTimeoutSeconds=7201)["Deployment/shop-worker"]
    probe = container_of(deployment)["startupProbe"]
    assert 7201 <= probe["periodSeconds"] * probe["failureThreshold"] < deployment["spec"]["progressDeadlineSeconds"]


def test_settings_become_variables_as_the_command_line_takes_them():
    settings = {"retry_minutes": 1_000_000, "kafka_tls": False, "platforms": ["tv", "web"], "user_blend": 0}
    variables = variables_of(render_chart(settings=settings)["Deployment/shop-worker"])
    assert [variables[f"RECSYS_{name.upper()}"] for name in settings] == ["1000000", "false", "tv,web", "0"]


def test_secrets_are_references(everything):
    deployment = everything["Deployment/shop-worker"]
    variables = variables_of(deployment)
    assert variables["RECSYS_HTTP_TOKEN"] == {"secretKeyRef": {"name": "api", "key": "token"}}
    mount = container_of(deployment)["volumeMounts"][-1]
    volume = next(v for v in deployment["spec"]["template"]["spec"]["volumes"] if v["name"] == mount["name"])
    (file,) = volume["projected"]["sources"][0]["secret"]["items"]
    assert variables["RECSYS_KAFKA_CA_FILE"] == f"{mount['mountPath']}/{file['path']}"


def test_keda_watches_the_deployments_group_with_its_credentials(everything):
    scaler = everything["ScaledObject/shop-worker"]["spec"]
    assert "replicas" not in everything[f"Deployment/{scaler['scaleTargetRef']['name']}"]["spec"]
    assert (scaler["minReplicaCount"], scaler["maxReplicaCount"]) == (1, 6)
    (trigger,) = scaler["triggers"]
    assert trigger["type"] == "kafka"
    assert trigger["metadata"] == {
        "bootstrapServers": "kafka:19092",
        "consumerGroup": "music",
        "topic": "plays",
        "lagThreshold": "2000000",
        "offsetResetPolicy": "earliest",
        "allowIdleConsumers": "true",
        "version": "2.1.0",
        "sasl": "scram_sha512",
        "tls": "enable",
    }
    assert everything[f"TriggerAuthentication/{trigger['authenticationRef']['name']}"]["spec"]["secretTargetRef"] == [
        {"parameter": "ca", "name": "kafka-ca", "key": "ca.crt"},
        {"parameter": "password", "name": "kafka-user", "key": "password"},
        {"parameter": "username", "name": "kafka-user", "key": "user"},
    ]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"image": {}}, "image.repository is required"),
        ({"settings": {"kafka": ""}}, "settings.kafka is required"),
        ({"settings": {"kafka_password": "x"}}, "settings.kafka_password holds a secret"),
        ({"settings": {"redis": "redis://:x@redis"}}, "settings.redis holds a secret"),
        ({"settings": {"kafka_sasl": "PLAIN"}, "autoscaling": {"enabled": True}}, "secretSettings.kafka_username"),
    ],
)
def test_wrong_values_are_refused(values, message):
    with pytest.raises(AssertionError, match=message):
        render_chart(**values)
