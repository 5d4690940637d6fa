"""Pushes into real stores. It takes 14 minutes and programs that Debian stable lacks, so it runs only when named:

    PATH=FOLDER:$PATH scripts/test-live BINARY FAKE_NVML_LIB stores

The folder needs Prometheus 3, victoria-metrics, vmagent and vmalert. Debian builds Prometheus without its OTLP
receiver, so vmagent passes the pushes on to it by remote write.
"""

import math
import re
import tempfile
import time

import catalog
from samples import Samples, Series
from servers import wait_for
from support import PROJECT, Case

RULES = PROJECT / "deploy/prometheus/alerts.yml"
RELABELLING = re.search(r"```yaml\n(# relabel\.yml.*?)```", (PROJECT / "docs/otlp.md").read_text(), re.DOTALL)[1]
HEARTBEAT = "rankwatch_heartbeat_timestamp_seconds"


class Stores(Case):
    def victoria(self, program, *flags):
        return self.launch.victoria(program, "-memory.allowedBytes=200MB", *flags)

    def setUp(self):
        super().setUp()
        relabelling, folder = self.write("relabel.yml", RELABELLING), lambda: tempfile.mkdtemp(dir=self.logs)
        flags = [f"-storageDataPath={folder()}", f"-relabelConfig={relabelling}", "-search.disableCache"]
        victoria = self.victoria("victoria-metrics", *flags, "-search.latencyOffset=1ms")
        url = f"http://{victoria.address}"
        flags = [f"-rule={RULES}", f"-datasource.url={url}", f"-remoteWrite.url={url}", "-notifier.blackhole"]
        self.victoria("vmalert", *flags)
        prometheus = self.prometheus({"rule_files": [RULES]}, "--web.enable-remote-write-receiver")
        flags = [f"-remoteWrite.url=http://{prometheus.address}/api/v1/write", "-remoteWrite.queues=1"]
        flags += [f"-remoteWrite.tmpDataPath={folder()}", f"-remoteWrite.relabelConfig={relabelling}"]
        agent = self.victoria("vmagent", *flags)
        self.stores = {victoria: victoria, prometheus: agent}

    def pushing_to(self, store):
        url = f"http://{self.stores[store].address}/opentelemetry"
        return {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_METRIC_EXPORT_INTERVAL": 2000}

    def stored(self, store, server, **parameters):
        """The exporter's series, less the two labels that a scrape would have given them too."""
        selector = f'{{job="rankwatch", instance=~".+:{server.port}", __name__=~"(rankwatch|process)_.*"}}'
        samples = Samples()
        for (name, labels), value in store.query(selector, **parameters).items():
            samples[Series(name, frozenset(it for it in labels if it[0] not in ("job", "instance")))] = value
        return samples

    def test_the_store_holds_what_a_scrape_shows_until_it_ends(self):
        for store in self.stores:
            with self.subTest(store.process.args[0]):
                self.folder = self.folder / "next"
                self.compare(store, catalog.serve_everything(self, self.pushing_to(store)))

    def compare(self, store, server):
        before, start = server.scrape(), time.time()
        # VictoriaMetrics shows new series late, and the requests of one push do not arrive at once.
        time.sleep(20)
        stored, after = self.stored(store, server, time=start + 5), server.scrape()
        # VictoriaMetrics rounds to some 12 digits.
        stored |= {it: after[it] for it in stored if math.isclose(stored[it], after.get(it, math.nan), rel_tol=1e-11)}
        self.assertEqual(catalog.differences(before, stored, after), [])
        self.assertEqual(stored.names(), set(catalog.TYPES))
        (self.folder / "results/own/storage.csv").unlink()
        wait_for("the file's series to end", lambda: not self.stored(store, server).names() & {*catalog.USER_GAUGES})
        self.assertIn(HEARTBEAT, self.stored(store, server).names())
        self.assertNotIn("OTLP:", server.log())
        server.stop()
        wait_for("all series to end", lambda: not self.stored(store, server))

    def test_exporters_that_fall_silent_raise_an_alert(self):
        fleets = {it: [self.serve(self.folder, env=self.pushing_to(it)) for _ in range(3)] for it in self.stores}
        for store in fleets:
            store.query_when("count(instance:rankwatch_heartbeat_timestamp_seconds:last) == 3", 200)
        for stopped, killed, _ in fleets.values():
            stopped.stop()
            killed.process.kill()
        firing = 'ALERTS{alertname="RankwatchSilent", alertstate="firing", job="rankwatch"}'
        time.sleep(400)
        for store, (stopped, killed, _) in fleets.items():
            store.query_when(f"count({firing}) >= 2", 300)
            ports = [int(dict(series.labels)["instance"].rpartition(":")[2]) for series in store.query(firing)]
            self.assertCountEqual(ports, [stopped.port, killed.port])
