import json
import re
import shutil
from pathlib import Path

import yaml
from support import DEPLOY, PROJECT, Case, run

DOCKER = DEPLOY / "docker"


def services(file="compose.yaml"):
    """With every variable at its default."""
    return yaml.safe_load(re.sub(r"\$\{\w+:-([^}]*)\}", r"\1", (DOCKER / file).read_text()))["services"]


def mounts(service):
    """The project's path for each path in the container."""
    pairs = [it.split(":")[:2] if isinstance(it, str) else (it["source"], it["target"]) for it in service.get("volumes", [])]
    return {target: (DOCKER / source).resolve() for source, target in pairs if source.startswith(".")}


class Docker(Case):
    def test_ports_are_on_loopback(self):
        everything = [service for file in DOCKER.glob("compose*.yaml") for service in services(file).values()]
        ports = [port for service in everything for port in service.get("ports", [])]
        self.assertEqual(len(ports), 3)
        for port in ports:
            self.assertRegex(port, r"^127\.0\.0\.1:\d+:\d+$")
        self.assertFalse(any("network_mode" in service for service in everything))

    def test_mounts_exist_and_grafana_is_wired(self):
        for service in services().values():
            for source in mounts(service).values():
                self.assertTrue(source.exists(), source)
        grafana = mounts(services()["grafana"])

        def provisioned(kind, key):
            return [it for file in grafana[f"/etc/grafana/provisioning/{kind}"].iterdir() for it in yaml.safe_load(file.read_text())[key]]

        self.assertEqual([it["url"] for it in provisioned("datasources", "datasources")], ["http://prometheus:9090"])
        (provider,) = provisioned("dashboards", "providers")
        self.assertTrue(list(grafana[provider["options"]["path"]].glob("*.json")))

    def test_the_image_is_not_root(self):
        self.assertRegex((DOCKER / "Dockerfile").read_text().rsplit("\nFROM ", 1)[1], r"\nUSER [1-9]\d*:[1-9]\d*\n")

    def test_the_context_holds_what_cargo_needs(self):
        for name in re.findall(r"^!(.*)$", (DOCKER / "Dockerfile.dockerignore").read_text(), re.M):
            (shutil.copytree if (PROJECT / name).is_dir() else shutil.copy)(PROJECT / name, self.folder / name)
        (package,) = json.loads(run("cargo", "metadata", "--no-deps", "--offline", "--format-version=1", cwd=PROJECT))["packages"]
        needed = [self.folder / Path(target["src_path"]).relative_to(PROJECT) for target in package["targets"]]
        for file in self.folder.glob("src/**/*.rs"):
            needed += [file.parent / name for name in re.findall(r'include_(?:str|bytes)!\("([^"]+)"', file.read_text())]
        self.assertEqual([path for path in needed if not path.exists()], [])

    def test_prometheus_scrapes_both_roles_and_loads_the_rules(self):
        stack = services()
        for target, source in mounts(stack["prometheus"]).items():
            shutil.copy(source, self.folder / target.removeprefix("/etc/prometheus/"))
        path = self.folder / "prometheus.yml"
        run("promtool", "check", "config", path)
        config = path.read_text().replace("15s", "1s")
        for name in ["reader", "sensors"]:
            words = stack[name]["command"]
            server = self.serve(*[mounts(stack[name]).get(word, word) for word in words])
            target = name + words[words.index("--listen") + 1]
            self.assertIn(target, config)
            config = config.replace(target, server.address)
        path.write_text(config)
        prometheus = self.launch.prometheus(path, self.folder / "data")
        for query in ['rankwatch_rank_step_seconds{job="rankwatch"}', 'rankwatch_sensor_up{job="rankwatch",node="local"}']:
            prometheus.query_when(query)
        self.assertTrue(prometheus.api("rules")["groups"])
