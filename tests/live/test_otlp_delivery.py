"""What becomes of a push that the receiver does not simply take."""

import email.utils
import socket
import time

import grpc
from grpc import StatusCode

from receiver import RECEIVERS, Answer, GrpcReceiver, HttpReceiver
from support import Case

FAST = {"OTEL_METRIC_EXPORT_INTERVAL": 100}
FAILURES = "rankwatch_otlp_failed_requests_total"
LAST_SUCCESS = "rankwatch_otlp_last_success_timestamp_seconds"


def points(scrape):
    return {it: scrape.one("rankwatch_otlp_points_total", outcome=it) for it in ("sent", "rejected", "dropped")}


class Pushing(Case):
    def push_to(self, receiver, env=None):
        """At the default interval there is only one push, so any second request is a retry."""
        return self.serve(self.folder, env=receiver.env | (env or {}))

    def settled(self, server):
        return server.scrape_when("the end of the push", lambda scrape: any(points(scrape).values()))


class Retries(Pushing):
    def check(self, kind, answers, is_retried):
        receivers = [kind(self, answer) for answer in answers]
        for answer, receiver, server in zip(answers, receivers, [*map(self.push_to, receivers)], strict=True):
            with self.subTest(answer.status):
                scrape = self.settled(server)
                first = receiver.requests[0]
                self.assertEqual([request.body for request in receiver.requests], [first.body] * (1 + is_retried))
                outcome = {"sent" if is_retried else "rejected": len(first.points)}
                self.assertEqual(points(scrape), {"sent": 0, "rejected": 0, "dropped": 0} | outcome)
                self.assertEqual(scrape.one(FAILURES), 1)
                if not is_retried:
                    server.log_when(f"refused a request.*{answer.message}")

    def test_http_retries_four_statuses_and_a_dropped_connection(self):
        self.check(HttpReceiver, [*map(Answer, (429, 502, 503, 504)), Answer(hangs_up=True)], True)

    def test_http_retries_nothing_else(self):
        statuses = (307, 400, 401, 403, 404, 408, 413, 500, 501)
        login_page = Answer(headers={"Content-Type": "text/html"}, body=b"<html>")
        self.check(HttpReceiver, [*(Answer(it, "no thanks", retry_after="0") for it in statuses), login_page], False)

    def test_grpc_retries_by_status(self):
        names = ("CANCELLED", "DEADLINE_EXCEEDED", "ABORTED", "OUT_OF_RANGE", "UNAVAILABLE", "DATA_LOSS")
        retried = [Answer(StatusCode[name]) for name in names]
        self.check(GrpcReceiver, [*retried, Answer(StatusCode.RESOURCE_EXHAUSTED, retry_after=0)], True)
        others = [Answer(code, "no thanks") for code in StatusCode if code.name not in (*names, "OK")]
        self.check(GrpcReceiver, others, False)

    def test_a_success_with_an_oversized_reply_is_not_retried(self):
        receiver = HttpReceiver(self, Answer(body=bytes(5 << 20)))
        self.settled(self.push_to(receiver))
        self.assertEqual(len(receiver.requests), 1)

    def test_a_grpc_status_with_garbled_details_counts_by_its_code(self):
        # No gRPC library sends this, so the HTTP/2 frames are written out: empty SETTINGS, and one HEADERS.
        fields = {":status": "200", "content-type": "application/grpc", "grpc-status": "3"}
        fields["grpc-status-details-bin"] = "not base64!"
        block = b"".join(b"\0%c%s%c%s" % (len(it), it.encode(), len(v), v.encode()) for it, v in fields.items())
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        listener.settimeout(20)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = self.serve(self.folder, "--otlp-endpoint", url, env={"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"})
        connection = self.enterContext(listener.accept()[0])
        connection.sendall(b"\0\0\0\4\0\0\0\0\0")
        with connection.makefile("rb") as stream:
            stream.read(len("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"))
            # Up to the request's own HEADERS.
            while (head := stream.read(9))[3] != 1:
                stream.read(int.from_bytes(head[:3]))
        connection.sendall(len(block).to_bytes(3) + b"\1\5\0\0\0\1" + block)
        self.assertIn("InvalidArgument", server.log_when(".*(OTLP:|panic).*")[0])

    def test_the_receiver_sets_the_wait(self):
        date = int(time.time()) + 3
        by_seconds = HttpReceiver(self, Answer(429, retry_after="1"))
        by_date = HttpReceiver(self, Answer(503, retry_after=email.utils.formatdate(date, usegmt=True)))
        by_info = GrpcReceiver(self, Answer(StatusCode.RESOURCE_EXHAUSTED, retry_after=1.2))
        for receiver in (by_seconds, by_date, by_info):
            self.push_to(receiver)
        for receiver, seconds in ((by_seconds, 1), (by_date, None), (by_info, 1.2)):
            first, second = receiver.first(2)
            due = first.arrival + seconds if seconds else date
            self.assertTrue(due <= second.arrival < due + 2, f"{second.arrival - due} s late")
            self.assertEqual(first.body, second.body)

    def test_a_wait_that_outlasts_the_push_holds_back_the_next_ones(self):
        receivers = [kind(self, Answer(kind.busy, retry_after="1")) for kind in RECEIVERS]
        for receiver, server in [(it, self.push_to(it, FAST)) for it in receivers]:
            first, second = receiver.first(2)
            self.assertGreaterEqual(second.arrival - first.arrival, 1)
            self.assertGreater(second.time, first.time)
            self.assertEqual(points(server.scrape())["dropped"], len(first.points))

    def test_a_useless_wait_gives_the_usual_backoff(self):
        texts = ("soon", "-1", "9" * 30, "Thu, 01 Jan 1970 00:00:00 GMT")
        self.check(HttpReceiver, [Answer(503, retry_after=text) for text in texts], True)

    def test_the_backoff_grows(self):
        receiver = HttpReceiver(self, usual=Answer(503))
        self.push_to(receiver)
        times = [request.arrival for request in receiver.first(4)]
        for attempt, least in enumerate((0.125, 0.25, 0.5)):
            self.assertGreaterEqual(times[attempt + 1] - times[attempt], least)


class PartialSuccess(Pushing):
    def test_it_is_counted_and_never_retried(self):
        answer = Answer(rejected=3, message="too old" + " and older" * 100)
        compressing = GrpcReceiver(self, answer, compression=grpc.Compression.Gzip)
        for receiver in (HttpReceiver(self, answer), GrpcReceiver(self, answer), compressing):
            server = self.push_to(receiver)
            self.assertLess(len(server.log_when("rejected 3 points: too old.*")[0]), 400)
            (request,), scrape = receiver.requests, server.scrape()
            self.assertEqual(points(scrape), {"sent": len(request.points) - 3, "rejected": 3, "dropped": 0})
            self.assertEqual(scrape.one(FAILURES), 0)
            self.assertNotIn(LAST_SUCCESS, scrape.names())

    def test_a_message_without_rejections_is_logged_once_and_loses_nothing(self):
        receiver = HttpReceiver(self, usual=Answer(message="this endpoint moves soon"))
        server = self.push_to(receiver, FAST)
        receiver.first(4)
        self.assertEqual(points(server.scrape())["rejected"], 0)
        self.assertIn(LAST_SUCCESS, server.scrape().names())
        self.assertEqual(server.log().count("this endpoint moves soon"), 1)


class Outages(Pushing):
    def recovers(self, server):
        server.log_when("takes everything again")
        self.assertAlmostEqual(server.scrape().one(LAST_SUCCESS), time.time(), delta=5)

    def test_a_receiver_that_is_down_is_counted_and_logged_once(self):
        receiver = HttpReceiver(self, is_up=False)
        server = self.push_to(receiver, FAST)
        scrape = server.scrape_when("failures", lambda it: it.one(FAILURES) >= 4)
        self.assertEqual([outcome for outcome, count in points(scrape).items() if count], ["dropped"])
        receiver.start(self)
        self.recovers(server)
        self.assertEqual(server.log().count("cannot deliver"), 1)

    def test_a_restarted_grpc_receiver_is_found_again(self):
        receiver = GrpcReceiver(self)
        server = self.push_to(receiver, FAST)
        receiver.first(1)
        receiver.stop()
        server.log_when("cannot deliver")
        GrpcReceiver(self, address=f"127.0.0.1:{receiver.port}").first(1)
        self.recovers(server)

    def test_a_new_kind_of_failure_is_logged_too(self):
        receiver = HttpReceiver(self, is_up=False, usual=Answer(401, "the token has expired"))
        server = self.push_to(receiver, FAST)
        server.log_when("cannot deliver")
        receiver.start(self)
        receiver.first(4)
        self.assertEqual(server.log().count("the token has expired"), 1)

    def test_a_stalled_receiver_times_out(self):
        for kind in RECEIVERS:
            receiver = kind(self, usual=Answer(stalls=True))
            server = self.push_to(receiver, FAST | {"OTEL_EXPORTER_OTLP_TIMEOUT": 200})
            server.log_when("no answer within 200ms")
            self.assertGreater(points(server.scrape())["dropped"], 0)
            receiver.release.set()
            self.recovers(server)

    def test_a_stalled_receiver_holds_four_requests_and_delays_nothing(self):
        header = "optimization_config,rank_id,peak_memory_mb\n"
        self.write("results/e/peak.csv", header + "".join(f"dp1,{rank},1\n" for rank in range(30_000)))
        self.write("node/nvml/gpu0", "")
        receiver = GrpcReceiver(self, usual=Answer(stalls=True))
        env = receiver.env | FAST | {"OTEL_EXPORTER_OTLP_TIMEOUT": 600_000}
        server = self.serve(self.folder / "results", node=self.folder / "node", env=env)
        receiver.first(4)
        # No request ends while this goes on, so nothing here can have waited for one.
        self.write("results/e/peak.csv", header + "dp1,0,2\n")
        self.write("node/nvml/gpu0", "mw=123000")
        server.scrape_when("the new row", lambda it: it.one("rankwatch_config_memory_peak_bytes") == 2 << 20)
        server.scrape_when("the new power", lambda it: it.one("rankwatch_gpu_power_watts") == 123)
        self.assertEqual(len(receiver.requests), 4)
        start = time.monotonic()
        self.assertEqual(server.stop(), 0)
        self.assertLess(time.monotonic() - start, 6)


class Secrets(Pushing):
    TOKEN = "s3cr3t/T0ken+x=="

    def test_a_header_that_the_receiver_echoes_is_not_logged(self):
        echo = f"bad credentials 'Bearer {self.TOKEN}', or {self.TOKEN}\nfrom " + "x" * 225 + self.TOKEN
        plain = Answer(401, headers={"Content-Type": "text/plain"}, body=echo.encode())
        cases = [(HttpReceiver, plain)]
        for kind in RECEIVERS:
            answers = (Answer(kind.bad, echo), Answer(kind.busy, echo), Answer(rejected=1, message=echo))
            cases += [(kind, answer) for answer in answers]
        for kind, answer in cases:
            receiver = kind(self, usual=answer)
            env = receiver.env | FAST | {"OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{self.TOKEN}"}
            server = self.serve(self.folder, "--verbose", env=env)
            server.log_when("bad credentials.* from ")
            self.assertEqual(receiver.requests[0].headers["authorization"], f"Bearer {self.TOKEN}")
            self.assertNotIn("s3cr", server.get("/metrics").text + server.get("/api/status").text)
            server.stop()
            self.assertNotIn("s3cr", server.log())

    def test_a_short_header_value_leaves_the_status_readable(self):
        receiver = HttpReceiver(self, Answer(401))
        server = self.push_to(receiver, {"OTEL_EXPORTER_OTLP_HEADERS": "X-Scope-OrgID=1"})
        self.assertIn("HTTP 401", server.log_when("refused a request.*")[0])

    def test_malformed_headers_are_refused_without_their_values(self):
        receiver, token = HttpReceiver(self), self.TOKEN
        texts = ("s3cr3t", f"Authorization: Bearer {token}", f"={token}", f"a={token}%0Ab", f"a={token}%FF", "a=b,s3cr")
        for text in texts:
            with self.subTest(text):
                complaint = self.refusal(env=receiver.env | {"OTEL_EXPORTER_OTLP_HEADERS": text})
                self.assertIn("of OTEL_EXPORTER_OTLP_HEADERS", complaint)
                self.assertNotIn("s3cr", complaint)

    def test_secrets_in_the_url_are_not_logged(self):
        receiver = HttpReceiver(self, is_up=False)
        self.assertNotIn("s3cr", self.refusal("--otlp-endpoint", receiver.url.replace("//", "//me:s3cr3t@")))
        server = self.serve(self.folder, "--otlp-endpoint", f"{receiver.url}/s3cr3t?key=s3cr3t", env=FAST)
        server.log_when("cannot deliver")
        self.assertNotIn("s3cr", server.log())
