"""The OTEL_* variables, and TLS towards the receiver."""

import time

import grpc

from certificates import Identity
from receiver import RECEIVERS, Answer, GrpcReceiver, HttpReceiver
from support import Case

FAST = {"OTEL_METRIC_EXPORT_INTERVAL": 100}


def otlp(**values):
    return {f"OTEL_EXPORTER_OTLP_{name}": value for name, value in values.items()}


class Pushing(Case):
    def request(self, receiver, env, *args):
        """The first request that rankwatch makes with these settings."""
        receiver.requests.clear()
        self.server = self.serve(self.folder, *args, env=env)
        (request,) = receiver.first(1)
        self.server.stop()
        return request


class Endpoint(Pushing):
    def test_paths_and_precedence(self):
        receiver = HttpReceiver(self)
        url = receiver.url
        both = otlp(ENDPOINT=f"{url}/all", METRICS_ENDPOINT=f"{url}/own?a=b")
        for env, args, path in [
            (otlp(ENDPOINT=url), [], "/v1/metrics"),
            (otlp(ENDPOINT=f"{url}/api/v1/otlp/"), [], "/api/v1/otlp/v1/metrics"),
            (otlp(ENDPOINT=f"{url}/v1/metrics"), [], "/v1/metrics"),
            (otlp(ENDPOINT=f"{url}/all", METRICS_ENDPOINT=""), [], "/all/v1/metrics"),
            (otlp(METRICS_ENDPOINT=url), [], "/"),
            (both, [], "/own?a=b"),
            (both, ["--otlp-endpoint", f"{url}/flag?a=b"], "/flag/v1/metrics?a=b"),
        ]:
            with self.subTest(env=env, args=args):
                self.assertEqual(self.request(receiver, env, *args).path, path)

    def test_pushing_can_be_turned_off_unless_the_flag_asks_for_it(self):
        receiver = HttpReceiver(self)
        for env in ({"OTEL_SDK_DISABLED": "TRUE"}, {"OTEL_METRICS_EXPORTER": "none"}, otlp(ENDPOINT="")):
            with self.subTest(env):
                receiver.requests.clear()
                server = self.serve(self.folder, env=receiver.env | env)
                self.assertNotIn("rankwatch_otlp", server.scrape().text)
                server.stop()
                self.assertEqual(receiver.requests, [])
                self.request(receiver, env, "--otlp-endpoint", receiver.url)
        self.request(receiver, receiver.env | {"OTEL_SDK_DISABLED": "false", "OTEL_METRICS_EXPORTER": "console,otlp"})

    def test_the_protocol_for_metrics_wins(self):
        for kind, other in (RECEIVERS, RECEIVERS[::-1]):
            receiver = kind(self)
            self.request(receiver, receiver.env | otlp(PROTOCOL=other.protocol, METRICS_PROTOCOL=kind.protocol))

    def test_port_4317_means_grpc(self):
        try:
            receiver = GrpcReceiver(self, address="127.0.0.1:4317")
        except RuntimeError:
            self.skipTest("another program has port 4317")
        self.request(receiver, {}, "--otlp-endpoint", receiver.url)
        server = self.serve(self.folder, env=receiver.env | otlp(PROTOCOL="http/protobuf"))
        self.assertIn("over HTTP", server.log())

    def test_proxy_variables_are_ignored(self):
        receiver, proxy = HttpReceiver(self), HttpReceiver(self)
        env = dict.fromkeys(("http_proxy", "HTTP_PROXY", "ALL_PROXY"), proxy.url) | {"no_proxy": "", "NO_PROXY": ""}
        self.request(receiver, receiver.env | env)
        self.assertEqual(proxy.requests, [])

    def test_mistakes_stop_the_start_and_name_the_variable(self):
        receiver, text = HttpReceiver(self), self.write("text", "no certificate")
        for env in [
            otlp(ENDPOINT=f"127.0.0.1:{receiver.port}"),
            otlp(ENDPOINT=f"ftp://127.0.0.1:{receiver.port}"),
            otlp(METRICS_ENDPOINT="http://"),
            otlp(PROTOCOL="http/json"),
            otlp(COMPRESSION="zstd"),
            otlp(TIMEOUT="10s"),
            otlp(CERTIFICATE=self.folder / "absent"),
            otlp(CERTIFICATE=text),
            otlp(CLIENT_CERTIFICATE=text),
            {"OTEL_METRIC_EXPORT_INTERVAL": "0"},
            {"OTEL_METRIC_EXPORT_TIMEOUT": "-1"},
            {"OTEL_RESOURCE_ATTRIBUTES": "cluster"},
        ]:
            with self.subTest(env):
                self.assertIn(next(iter(env)), self.refusal(env=receiver.env | env))

    def test_a_mistyped_port_is_not_taken_for_the_default_one(self):
        for port in ("431800", "43l8"):
            # The second mistake is found later. It keeps a rankwatch that misses the first from pushing to port 80.
            env = otlp(ENDPOINT=f"http://127.0.0.1:{port}", COMPRESSION="zstd")
            self.assertIn("OTEL_EXPORTER_OTLP_ENDPOINT", self.refusal(env=env))


class Requests(Pushing):
    def test_http_compression(self):
        receiver = HttpReceiver(self)
        for env, encoding in [
            ({}, "gzip"),
            (otlp(COMPRESSION="none"), None),
            (otlp(COMPRESSION="none", METRICS_COMPRESSION="gzip"), "gzip"),
        ]:
            request = self.request(receiver, receiver.env | env)
            self.assertEqual(request.headers.get("content-encoding"), encoding)
            self.assertEqual(request.headers["content-type"], "application/x-protobuf")
            self.assertIn("rankwatch_build_info", request.samples.names())

    def test_grpc_compression(self):
        # grpcio hides the encoding from its handlers, so a receiver that lacks gzip has to tell.
        only_plain = [("grpc.compression_enabled_algorithms_bitset", 1 << grpc.Compression.NoCompression)]
        plain, usual = GrpcReceiver(self, options=only_plain), GrpcReceiver(self)
        self.serve(self.folder, env=plain.env).log_when("refused a request.*gzip")
        self.request(plain, plain.env | otlp(COMPRESSION="none"))
        self.assertIn("rankwatch_build_info", self.request(usual, usual.env).samples.names())

    def test_headers(self):
        for kind in RECEIVERS:
            receiver = kind(self)
            env = receiver.env | otlp(HEADERS="X-One = a%2Cb%20c , x-two=d=e+f,")
            headers = self.request(receiver, env).headers
            self.assertEqual([headers["x-one"], headers["x-two"]], ["a,b c", "d=e+f"])
            self.assertRegex(headers["user-agent"], r"^rankwatch/\d")
            headers = self.request(receiver, env | otlp(METRICS_HEADERS="x-two=own")).headers
            self.assertEqual([headers.get("x-one"), headers["x-two"]], [None, "own"])

    def test_the_resource(self):
        receiver = HttpReceiver(self)
        server = self.serve("--node=gpu07", node=self.folder, env=receiver.env)
        instance = f"gpu07:{server.port}"
        wanted = {
            "service.name": "rankwatch",
            "job": "rankwatch",
            "service.instance.id": instance,
            "instance": instance,
        }
        self.assertEqual(receiver.first(1)[0].resource, wanted)
        server.stop()

        def resource(attributes, name=""):
            env = receiver.env | {"OTEL_RESOURCE_ATTRIBUTES": attributes, "OTEL_SERVICE_NAME": name}
            return self.request(receiver, env).resource

        wanted = {"service.name": "a", "job": "a", "service.instance.id": "b", "instance": "b", "site": "x,y"}
        self.assertEqual(resource("service.name=a,service.instance.id=b, site = x%2Cy"), wanted)
        self.assertEqual(resource("service.name=a,service.namespace=n", "c")["job"], "n/c")
        self.assertEqual(resource("job=own")["job"], "own")

    def test_the_interval(self):
        receiver = HttpReceiver(self)
        self.request(receiver, receiver.env)
        self.assertIn("every 15s", self.server.log())
        receiver = HttpReceiver(self)
        self.serve(self.folder, env=receiver.env | {"OTEL_METRIC_EXPORT_INTERVAL": 300})
        first, *_, last = receiver.first(4)
        self.assertTrue(0.8 < (last.time - first.time) / 1e9 < 3)

    def test_the_timeout_of_a_request(self):
        receiver = HttpReceiver(self, usual=Answer(stalls=True))
        env = receiver.env | FAST | otlp(TIMEOUT=60_000, METRICS_TIMEOUT=50)
        self.serve(self.folder, env=env).log_when("no answer within 50ms")

    def test_the_export_timeout_bounds_the_retries(self):
        receiver, start = HttpReceiver(self, usual=Answer(503)), time.monotonic()
        self.serve(self.folder, env=receiver.env | {"OTEL_METRIC_EXPORT_TIMEOUT": 100}).log_when("cannot deliver")
        self.assertLess(time.monotonic() - start, 5)
        self.assertEqual(len(receiver.requests), 1)
        receiver = HttpReceiver(self, Answer(503))
        self.serve(self.folder, env=receiver.env | FAST | {"OTEL_METRIC_EXPORT_TIMEOUT": 5000})
        first, second = receiver.first(2)
        self.assertEqual(first.body, second.body)


class Tls(Pushing):
    def setUp(self):
        super().setUp()
        self.authority, self.stranger = (Identity(self.folder / ".tls", name) for name in ("authority", "stranger"))
        self.trust = otlp(CERTIFICATE=self.authority.cert)

    def fails(self, receiver, env, cause=""):
        receiver.requests.clear()
        server = self.serve(self.folder, env=receiver.env | FAST | env)
        server.log_when(f"cannot deliver.*{cause}")
        server.stop()
        self.assertEqual(receiver.requests, [])

    def test_the_receiver_is_verified(self):
        for kind in RECEIVERS:
            with self.subTest(kind.protocol):
                receiver = kind(self, tls=self.authority.issue("server"))
                self.request(receiver, receiver.env | self.trust)
                self.fails(receiver, {}, "UnknownIssuer")
                self.fails(receiver, otlp(INSECURE="true"), "UnknownIssuer")
                self.fails(receiver, self.trust | otlp(METRICS_CERTIFICATE=self.stranger.cert), "UnknownIssuer")
                self.fails(kind(self, tls=self.authority.issue("other", host="127.0.0.2")), self.trust, "not valid for")
                self.fails(kind(self, tls=self.authority.issue("old", days=-1)), self.trust, "expired")

    def test_the_system_store_is_used_only_without_a_file(self):
        receiver, store = HttpReceiver(self, tls=self.authority.issue("server")), {"SSL_CERT_FILE": self.authority.cert}
        self.request(receiver, receiver.env | store)
        self.fails(receiver, store | otlp(CERTIFICATE=self.stranger.cert), "UnknownIssuer")

    def test_client_certificates(self):
        good, bad = self.authority.issue("good"), self.stranger.issue("bad")
        for kind in RECEIVERS:
            with self.subTest(kind.protocol):
                receiver = kind(self, tls=self.authority.issue("server"), clients=self.authority)
                env = receiver.env | self.trust
                self.request(receiver, env | otlp(CLIENT_CERTIFICATE=good.cert, CLIENT_KEY=good.key))
                self.fails(receiver, env)
                env |= otlp(CLIENT_CERTIFICATE=bad.cert, CLIENT_KEY=bad.key)
                self.fails(receiver, env)
                self.request(receiver, env | otlp(METRICS_CLIENT_CERTIFICATE=good.cert, METRICS_CLIENT_KEY=good.key))

    def test_a_key_that_does_not_fit_stops_the_start(self):
        receiver, good, other = HttpReceiver(self), self.authority.issue("good"), self.authority.issue("other")
        for certificate, key in ((good.cert, other.key), (good.key, good.cert), (good.cert, good.key.read_text())):
            complaint = self.refusal(env=receiver.env | otlp(CLIENT_CERTIFICATE=certificate, CLIENT_KEY=key))
            self.assertIn("OTEL_EXPORTER_OTLP_CLIENT_", complaint)
            self.assertNotIn(good.key.read_text().split("\n")[1], complaint)

    def test_a_grpc_address_without_a_scheme_uses_tls_unless_insecure(self):
        secure, plain = GrpcReceiver(self, tls=self.authority.issue("server")), GrpcReceiver(self)
        self.request(secure, secure.env | self.trust | otlp(ENDPOINT=f"127.0.0.1:{secure.port}"))
        env = plain.env | otlp(ENDPOINT=f"127.0.0.1:{plain.port}", INSECURE="true")
        self.request(plain, env)
        self.fails(plain, env | otlp(METRICS_INSECURE="false"))
