"""What is pushed."""

import json
import re
import subprocess
import time
from collections import defaultdict

from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_CUMULATIVE

import catalog
from receiver import RECEIVERS, Answer, GrpcReceiver, HttpReceiver
from samples import Samples
from servers import wait_for
from support import RANKWATCH, Case

FAST = {"OTEL_METRIC_EXPORT_INTERVAL": 100}
PEAK = "rankwatch_rank_memory_peak_bytes"
HEARTBEAT = "rankwatch_heartbeat_timestamp_seconds"


def peaks(*ranks, config="dp1"):
    return "optimization_config,rank_id,peak_memory_mb\n" + "".join(f"{config},{rank},1\n" for rank in ranks)


def whole_push(receiver, since):
    """The requests of the first push to begin after a time. It is whole once the next one has begun."""

    def complete():
        pushes = defaultdict(list)
        for request in list(receiver.requests):
            if request.arrival > since and request.time > since * 1e9:
                pushes[request.time].append(request)
        return len(pushes) > 1 and pushes[min(pushes)]

    return wait_for("a whole push", complete)


def merged(requests):
    samples = Samples(pair for request in requests for pair in request.samples.items())
    assert len(samples) == sum(len(request.points) for request in requests), "a series is repeated"
    return samples


def ended(receiver):
    return [series for request in list(receiver.requests) for series, it in request.samples.items() if it is None]


class Catalog(Case):
    def compare(self, receiver, compression):
        env = receiver.env | {"OTEL_METRIC_EXPORT_INTERVAL": 400, "OTEL_EXPORTER_OTLP_COMPRESSION": compression}
        server = catalog.serve_everything(self, env)
        # A busy machine can cost the clock sensor a reply, which changes its series for a second.
        for _ in range(3):
            before = server.scrape()
            push = whole_push(receiver, time.time())
            after = server.scrape()
            if not (differences := catalog.differences(before, merged(push), after)):
                break
        self.assertEqual(differences, [])
        self.assertGreater(len(catalog.TYPES), 100)
        self.assertEqual(merged(push).names(), set(catalog.TYPES))
        for request in push:
            for metric in request.metrics:
                self.check_metric(metric, after)
        # Prometheus rewrites other label names, drops empty values, and sets `job` and `instance` itself.
        for name, value in {label for series in after for label in series.labels}:
            self.assertRegex(name, r"^(?!job$|instance$)[a-z][a-z0-9]*(_[a-z0-9]+)*$")
            self.assertTrue(value, name)

    def check_metric(self, metric, scrape):
        kind = {"gauge": "gauge", "sum": "counter"}[metric.WhichOneof("data")]
        self.assertEqual([kind, kind], [scrape.types[metric.name], catalog.TYPES[metric.name]])
        self.assertEqual(metric.description, scrape.helps[metric.name])
        # Prometheus splits a name into words, adds the unit, and moves a counter's `total` to the end.
        self.assertEqual(metric.unit, "")
        words = re.findall("[A-Za-z0-9:]+", metric.name)
        if kind == "counter":
            words = [word for word in words if word != "total"] + ["total"]
            self.assertTrue(metric.sum.is_monotonic)
            self.assertEqual(metric.sum.aggregation_temporality, AGGREGATION_TEMPORALITY_CUMULATIVE)
            self.assertTrue(all(0 < it.start_time_unix_nano <= it.time_unix_nano for it in metric.sum.data_points))
        self.assertEqual("_".join(words), metric.name)

    def test_http_with_gzip_equals_the_scrape(self):
        self.compare(HttpReceiver(self), "gzip")

    def test_grpc_without_compression_equals_the_scrape(self):
        self.compare(GrpcReceiver(self), "none")

    def test_users_cannot_choose_names_that_prometheus_would_rewrite(self):
        data = self.write("e/t.csv", "filesystem,opened\nscratch,7\n")
        for value, label in [("a__b", "m"), ("a_", "m"), ("_a", "m"), ("a", "_m"), ("a", "job"), ("a", "instance")]:
            table = {"name": "t", "labels": {label: "filesystem"}, "values": {value: {"column": "opened"}}}
            config = self.write("config.yml", json.dumps({"tables": [table]}))
            with self.subTest(value=value, label=label):
                self.assertEqual(self.dump("--config", config, data), 2)
        for capture in ("_m", "job", "instance"):
            with self.subTest(capture=capture):
                self.assertEqual(self.dump(f"{self.write('e/p.csv', peaks(0)).parent}/{{{capture}}}.csv"), 2)

    def dump(self, *args):
        return subprocess.run([RANKWATCH, "dump", *args], capture_output=True).returncode


class Batches(Case):
    def push_once(self, receiver, config, ranks):
        server = self.serve(self.write("e/peak.csv", peaks(*range(ranks), config=config)), env=receiver.env)
        scrape = server.scrape_when("the push", lambda it: it.select("rankwatch_otlp_last_success_timestamp_seconds"))
        pushed = merged(receiver.requests)
        self.assertEqual(len(pushed.select(PEAK)), ranks)
        self.assertEqual(pushed.select(PEAK), scrape.select(PEAK))
        self.assertEqual(scrape.one("rankwatch_otlp_points_total", outcome="sent"), len(pushed))
        return receiver.requests

    def test_a_request_has_at_most_5000_points(self):
        sizes = sorted(len(request.points) for request in self.push_once(HttpReceiver(self), "dp1", 10_000))
        self.assertEqual(sizes[1:], [5000, 5000])

    def test_long_labels_keep_requests_under_4_mib(self):
        receiver, captures = GrpcReceiver(self), [f"part{number}" for number in range(12)]
        self.write("/".join("é" * 100 for _ in captures) + "/peak.csv", peaks(*range(3000)))
        server = self.serve(f"{self.folder}/" + "/".join(f"{{{name}}}" for name in captures), env=receiver.env)
        wait_for("the push", lambda: sum(len(request.points) for request in receiver.requests) > 3000)
        sizes = [len(request.body) for request in receiver.requests]
        self.assertGreater(sum(sizes), 6 << 20)
        self.assertLess(max(sizes), 4 << 20)
        self.assertNotIn("WARN", server.log())


class Endings(Case):
    def test_series_end_once_when_their_rows_or_files_go(self):
        for kind in RECEIVERS:
            with self.subTest(kind.protocol):
                receiver = kind(self)
                self.write("e/kept.csv", peaks(0, 1))
                gone = self.write("e/gone.csv", peaks(2))
                server = self.serve(self.folder, env=receiver.env | FAST)
                before = server.scrape()
                receiver.first(1)
                gone.unlink()
                self.write("e/kept.csv", peaks(0))
                after = server.scrape_when("one rank", lambda it: len(it.select(PEAK)) == 1)
                whole_push(receiver, time.time())
                self.assertCountEqual(ended(receiver), before.keys() - after.keys())
                self.assertEqual(sum(series.name == PEAK for series in ended(receiver)), 2)
                server.stop()

    def test_every_series_ends_at_shutdown(self):
        for kind in RECEIVERS:
            with self.subTest(kind.protocol):
                receiver = kind(self)
                server = self.serve(self.write("e/peak.csv", peaks(0)), env=receiver.env)
                receiver.first(1)
                self.assertEqual(server.stop(), 0)
                first, last = receiver.requests
                self.assertEqual(last.samples, dict.fromkeys(first.samples))

    def test_a_series_that_went_during_an_outage_ends_after_it(self):
        receiver, gone = HttpReceiver(self), self.write("e/gone.csv", peaks(0))
        server = self.serve(self.folder, env=receiver.env | FAST)
        receiver.first(1)
        receiver.usual = Answer(503)
        gone.unlink()
        wait_for("a failed ending", lambda: any(series.name == PEAK for series in ended(receiver)))
        whole_push(receiver, time.time())
        with receiver.lock:
            receiver.usual, receiver.requests = Answer(), []
        server.log_when("takes everything again")
        self.assertEqual(sum(series.name == PEAK for series in ended(receiver)), 1)

    def test_the_heartbeat_is_the_time_of_the_push(self):
        receiver = HttpReceiver(self)
        self.serve(self.folder, env=receiver.env | FAST)
        for request in receiver.first(3):
            self.assertAlmostEqual(request.samples.one(HEARTBEAT), request.time / 1e9, delta=2)
            self.assertAlmostEqual(request.arrival, request.time / 1e9, delta=2)
