import yaml

from tests.support.deployment import MONITORING, dashboard_queries, promtool


def test_alerts_fire_when_they_should_and_only_then():
    promtool("test", "rules", MONITORING / "alerts.test.yml")


def test_every_alert_has_a_unit_test():
    groups = yaml.safe_load((MONITORING / "alerts.yml").read_text())["groups"]
    tests = yaml.safe_load((MONITORING / "alerts.test.yml").read_text())["tests"]
    tested = {case["alertname"] for test in tests for case in test["alert_rule_test"] if case["exp_alerts"]}
    assert tested == {rule["alert"] for group in groups for rule in group["rules"]}


def test_dashboard_queries_are_valid_promql(tmp_path):
    rules = [{"record": f"query_{number}", "expr": query} for number, query in enumerate(dashboard_queries())]
    (tmp_path / "rules.yml").write_text(yaml.safe_dump({"groups": [{"name": "dashboard", "rules": rules}]}))
    assert f"{len(rules)} rules found" in promtool("check", "rules", tmp_path / "rules.yml")
