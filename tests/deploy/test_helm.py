import json
import re

import yaml
from support import DEPLOY, PROJECT, Case, attempt, run

CHART = DEPLOY / "helm/rankwatch"
CLAIM = {"persistentVolumeClaim": {"claimName": "shared"}}
IMAGE = {"image": {"repository": "registry.example/rankwatch"}}
READERS = {"readers": {"training": {"volume": CLAIM}}}
ON = {"enabled": True}


def pod(workload):
    return workload["spec"]["template"]["spec"]


def container(workload):
    return pod(workload)["containers"][0]


class Chart(Case):
    def helm(self, *command, values):
        file = self.folder / "values.json"
        file.write_text(json.dumps(values))
        return ["helm", *command, "--values", file]

    def render(self, values, release="rankwatch", chart=CHART):
        """The objects by kind and name, once they have passed the checks that hold for any values."""
        run(*self.helm("lint", "--strict", chart, values=IMAGE | values))
        found = list(filter(None, yaml.safe_load_all(run(*self.helm("template", release, chart, values=IMAGE | values)))))
        objects = {f"{it['kind']}/{it['metadata']['name']}": it for it in found}
        self.assertEqual(len(objects), len(found))
        workloads = [it for it in found if it["kind"] in ("DaemonSet", "Deployment")]
        for workload in workloads:
            self.assertTrue(pod(workload)["securityContext"]["runAsNonRoot"])
            volumes = [volume["name"] for volume in pod(workload).get("volumes", [])]
            self.assertEqual([mount["name"] for mount in container(workload)["volumeMounts"]], volumes)
        for service in (it for it in found if it["kind"] == "Service"):
            self.assertLessEqual(len(service["metadata"]["name"]), 63)
            wanted = service["spec"]["selector"].items()
            (workload,) = [it for it in workloads if wanted <= it["spec"]["template"]["metadata"]["labels"].items()]
            self.assertEqual(container(workload)["ports"][0]["containerPort"], service["spec"]["ports"][0]["port"])
        return objects

    def start_pod(self, workload, folders):
        """Runs a pod's command as the kubelet would, with `folders` in place of its mounts."""
        fields = {"spec.nodeName": "gpu-7", "status.podIP": "127.0.0.1"}
        env = {it["name"]: it.get("value") or fields[it["valueFrom"]["fieldRef"]["fieldPath"]] for it in container(workload)["env"]}
        args = [re.sub(r"\$\((\w+)\)", lambda found: env[found[1]], arg) for arg in container(workload)["args"]]
        for mount in container(workload)["volumeMounts"]:
            args = [arg.replace(mount["mountPath"], str(folders[mount["name"]])) for arg in args]
        server = self.serve(*args)
        for probe in ["livenessProbe", "readinessProbe"]:
            self.assertEqual(server.get(container(workload)[probe]["httpGet"]["path"]).status, 200)
        return server.address

    def test_it_has_the_version_of_the_crate(self):
        version = re.search(r'^version = "(.*)"', (PROJECT / "Cargo.toml").read_text(), re.M)[1]
        self.assertEqual(yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"], version)

    def test_by_default_there_are_only_sensors(self):
        objects = self.render({})
        self.assertEqual(set(objects), {"DaemonSet/rankwatch-sensors", "Service/rankwatch-sensors"})
        self.assertTrue(pod(objects["DaemonSet/rankwatch-sensors"])["hostNetwork"])
        self.assertEqual(self.render({"sensors": {"enabled": False}}), {})

    def test_sensor_options(self):
        passed = {"runtimeClassName": "nvidia", "priorityClassName": "high", "tolerations": [{"key": "gpu", "operator": "Exists"}]}
        sensors = passed | {"nvidia": False, "port": 2000, "args": ["-v"], "podSecurityContext": {"supplementalGroups": [5000000]}}
        env = {"name": "OTEL_EXPORTER_OTLP_ENDPOINT", "value": "https://collector.example"}
        workload = self.render({"sensors": sensors, "env": [env]})["DaemonSet/rankwatch-sensors"]
        self.assertEqual({key: pod(workload)[key] for key in passed}, passed)
        self.assertEqual(pod(workload)["securityContext"]["supplementalGroups"], [5000000])
        self.assertLessEqual({"--listen=$(POD_IP):2000", "-v"}, set(container(workload)["args"]))
        self.assertEqual([it["name"] for it in container(workload)["env"]], ["NODE_NAME", "POD_IP", env["name"]])

    def test_each_tree_has_one_reader_with_its_own_options(self):
        tuned = {"volume": CLAIM, "paths": ["a/{run}", "b c"], "args": ["--poll"], "config": {"exclude": ["*.tmp"]}, "port": 2000}
        objects = self.render({"readers": {"a": tuned, "b": {"volume": CLAIM}}})
        a, b = objects["Deployment/rankwatch-reader-a"], objects["Deployment/rankwatch-reader-b"]
        paths = ["/results/a/a/{run}", "/results/a/b c", "--config=/etc/rankwatch/config/rankwatch.yml", "--poll"]
        self.assertEqual(container(a)["args"], ["serve", "--no-sensors", "--listen=0.0.0.0:2000", *paths])
        self.assertEqual(container(b)["args"], ["serve", "--no-sensors", "--listen=0.0.0.0:19410", "/results/b"])
        self.assertEqual(yaml.safe_load(objects["ConfigMap/rankwatch-reader-a"]["data"]["rankwatch.yml"]), tuned["config"])
        self.assertIn("checksum/config", a["spec"]["template"]["metadata"]["annotations"])
        self.assertEqual((b["spec"]["replicas"], b["spec"]["strategy"]["type"]), (1, "Recreate"))
        self.assertTrue(container(b)["volumeMounts"][0]["readOnly"])

    def test_a_web_config_reaches_both_roles(self):
        objects = self.render(READERS | {"webConfigSecret": "web"})
        for workload in [objects["DaemonSet/rankwatch-sensors"], objects["Deployment/rankwatch-reader-training"]]:
            self.assertIn("--web.config.file=/etc/rankwatch/web/web.yml", container(workload)["args"])
            self.assertIn({"name": "web", "secret": {"secretName": "web"}}, pod(workload)["volumes"])
            self.assertIn("tcpSocket", container(workload)["livenessProbe"])

    def test_long_names_fit_and_stay_apart(self):
        values = {"readers": {"r" * 20: {"volume": CLAIM}}}
        self.assertFalse(self.render(values, "x" * 52 + "a").keys() & self.render(values, "x" * 52 + "b").keys())

    def test_mistakes_are_refused(self):
        for values, complaint in [
            ({}, "set image.repository"),
            (IMAGE | {"sensor": ON}, "sensor"),
            (IMAGE | {"readers": {"a": {}}}, "volume"),
            (IMAGE | {"readers": {"No_Name": {"volume": CLAIM}}}, "No_Name"),
            (IMAGE | {"readers": {"a": {"volume": CLAIM, "paths": ["/absolute"]}}}, "paths"),
        ]:
            done = attempt(*self.helm("template", CHART, values=values))
            self.assertNotEqual(done.returncode, 0, values)
            self.assertIn(complaint, done.stderr)

    def test_the_package_carries_the_rules_and_dashboards(self):
        run("helm", "package", CHART, "--destination", self.folder)
        values = {"prometheusRule": ON | {"labels": {"release": "kps"}}, "dashboards": ON}
        objects = self.render(values, chart=next(self.folder.glob("*.tgz")))
        rule = objects["PrometheusRule/rankwatch"]
        self.assertEqual(rule["spec"], yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text()))
        self.assertEqual(rule["metadata"]["labels"]["release"], "kps")
        maps = [it for it in objects.values() if it["metadata"]["labels"].get("grafana_dashboard") == "1"]
        shipped = [file.read_text() for file in PROJECT.glob("grafana/dashboards/*.json")]
        self.assertCountEqual([text for it in maps for text in it["data"].values()], shipped)

    def test_a_scrape_gives_the_job_and_keeps_the_node(self):
        extra = {"relabelings": [{"action": "replace", "targetLabel": "node", "replacement": "from-the-target"}]}
        objects = self.render(READERS | {"sensors": {"windowsVolume": CLAIM}, "serviceMonitor": ON | {"endpoint": extra}})
        monitor = objects["ServiceMonitor/rankwatch"]["spec"]
        (endpoint,) = monitor["endpoints"]
        folders = {"windows": self.folder / "windows", "results": PROJECT / "examples/results"}
        targets = []
        for kind, name in [("DaemonSet", "rankwatch-sensors"), ("Deployment", "rankwatch-reader-training")]:
            service = objects[f"Service/{name}"]
            self.assertLessEqual(monitor["selector"]["matchLabels"].items(), service["metadata"]["labels"].items())
            self.assertEqual(service["spec"]["ports"][0]["name"], endpoint["port"])
            # What discovery and the operator's own rules would give the target.
            labels = {"job": name, "pod": f"{name}-x7", "__meta_kubernetes_service_name": name, "__meta_kubernetes_pod_node_name": "gpu-7"}
            for key, value in service["metadata"]["labels"].items():
                labels["__meta_kubernetes_service_label_" + re.sub(r"\W", "_", key)] = value
            targets.append({"targets": [self.start_pod(objects[f"{kind}/{name}"], folders)], "labels": labels})
        rules = [{key.replace("Label", "_label"): value for key, value in rule.items()} for rule in endpoint["relabelings"]]
        scrape = {"job_name": "monitor", "scrape_interval": "1s", "honor_labels": endpoint["honorLabels"]}
        path = self.folder / "prometheus.yml"
        path.write_text(json.dumps({"scrape_configs": [scrape | {"static_configs": targets, "relabel_configs": rules}]}))
        prometheus = self.launch.prometheus(path, self.folder / "data")
        for query in [
            'rankwatch_sensor_up{job="rankwatch",instance="gpu-7",node="gpu-7",pod=""}',
            'rankwatch_window_coverage_ratio{job="rankwatch",instance="rankwatch-reader-training",node!~"from-the-target|"}',
        ]:
            prometheus.query_when(query)
