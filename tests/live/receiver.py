"""OTLP receivers that share no code with rankwatch, and answer as a test tells them to."""

import gzip
import http.server
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property

import grpc
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import (
    ExportMetricsServiceRequest,
    ExportMetricsServiceResponse,
)
from opentelemetry.proto.metrics.v1.metrics_pb2 import DATA_POINT_FLAGS_NO_RECORDED_VALUE_MASK

from samples import Samples, Series
from servers import wait_for


@dataclass
class Answer:
    """`status` is an HTTP status or a `grpc.StatusCode`. Without one, the request is taken."""

    status: int | grpc.StatusCode | None = None
    message: str = ""
    rejected: int = 0
    # The text of Retry-After, or the seconds of RetryInfo.
    retry_after: str | float | None = None
    # Holds the answer back until the receiver's `release` is set.
    stalls: bool = False
    # HTTP only.
    hangs_up: bool = False
    headers: dict = field(default_factory=dict)
    body: bytes | None = None

    def response(self):
        partly = {"rejected_data_points": self.rejected, "error_message": self.message}
        return ExportMetricsServiceResponse(partial_success=partly if self.rejected or self.message else None)


def attributes(pairs):
    assert all(pair.value.WhichOneof("value") == "string_value" for pair in pairs), pairs
    found = {pair.key: pair.value.string_value for pair in pairs}
    assert len(found) == len(pairs), f"a key is repeated: {pairs}"
    return found


@dataclass
class Request:
    # Uncompressed.
    body: bytes
    headers: dict
    path: str = ""
    arrival: float = field(default_factory=time.time)

    @cached_property
    def content(self):
        (content,) = ExportMetricsServiceRequest.FromString(self.body).resource_metrics
        return content

    @property
    def resource(self):
        return attributes(self.content.resource.attributes)

    @property
    def metrics(self):
        return [metric for scope in self.content.scope_metrics for metric in scope.metrics]

    @cached_property
    def points(self):
        return [(it.name, point) for it in self.metrics for point in getattr(it, it.WhichOneof("data")).data_points]

    @cached_property
    def time(self):
        """In nanoseconds. The requests of one push share it."""
        (only,) = {point.time_unix_nano for _, point in self.points}
        return only

    @cached_property
    def samples(self):
        """A series that ends has the value None."""
        samples = Samples()
        for name, point in self.points:
            has_ended = point.flags & DATA_POINT_FLAGS_NO_RECORDED_VALUE_MASK
            assert has_ended or point.WhichOneof("value") == "as_double", point
            samples[Series.of(name, attributes(point.attributes))] = None if has_ended else point.as_double
        assert len(samples) == len(self.points), "a series is repeated"
        return samples


class Receiver:
    """Gives the answers of `script` first, and `usual` from then on.

    `tls` is the server's identity, and `clients` the authority whose certificates it demands.
    """

    def __init__(self, case, *script, usual=None, tls=None, clients=None):
        self.requests, self.script, self.usual = [], list(script), usual or Answer()
        self.release, self.lock = threading.Event(), threading.Lock()
        self.port = self.open(case, tls, clients)
        case.addCleanup(self.release.set)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.env = {"OTEL_EXPORTER_OTLP_ENDPOINT": self.url, "OTEL_EXPORTER_OTLP_PROTOCOL": self.protocol}

    def take(self, request):
        with self.lock:
            answer = self.script.pop(0) if self.script else self.usual
            self.requests.append(request)
        if answer.stalls:
            self.release.wait()
        return answer

    def first(self, count):
        return wait_for(f"{count} request(s)", lambda: len(self.requests) >= count and self.requests[:count])


class HttpReceiver(Receiver):
    protocol, busy, bad = "http/protobuf", 503, 400

    def __init__(self, case, *script, is_up=True, **options):
        """Unless `is_up`, its port refuses connections until `start`."""
        super().__init__(case, *script, **options)
        if is_up:
            self.start(case)

    def open(self, case, tls, clients):
        self.server = case.enterContext(HttpServer(("127.0.0.1", 0), HttpHandler, bind_and_activate=False))
        self.server.receiver = self
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls.cert, tls.key)
            if clients:
                context.verify_mode = ssl.CERT_REQUIRED
                context.load_verify_locations(clients.cert)
            self.server.socket = context.wrap_socket(self.server.socket, True, do_handshake_on_connect=False)
        self.server.socket.bind(self.server.server_address)
        return self.server.socket.getsockname()[1]

    def start(self, case):
        self.server.server_activate()
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()
        case.addCleanup(self.server.shutdown)


class HttpServer(http.server.ThreadingHTTPServer):
    request_queue_size = socket.SOMAXCONN


class HttpHandler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        try:
            super().handle()
        except OSError:
            # The client gave up, or was refused in the handshake.
            self.close_connection = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        length = int(self.headers["content-length"])
        if len(body := self.rfile.read(length)) < length:
            raise ConnectionError
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = gzip.decompress(body) if headers.get("content-encoding") == "gzip" else body
        answer = self.server.receiver.take(Request(body, headers, self.path))
        if answer.hangs_up:
            raise ConnectionError
        message = Status(message=answer.message) if answer.status else answer.response()
        body = message.SerializeToString() if answer.body is None else answer.body
        self.send_response(answer.status or 200)
        own = {"Content-Type": "application/x-protobuf", "Content-Length": len(body), "Retry-After": answer.retry_after}
        for name, value in (own | answer.headers).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)


class GrpcReceiver(Receiver):
    """It keeps gRPC's own limit of 4 MiB on a message."""

    protocol, busy, bad = "grpc", grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.INVALID_ARGUMENT

    def __init__(self, case, *script, address="127.0.0.1:0", options=(), compression=None, **others):
        self.server = grpc.server(
            ThreadPoolExecutor(32), options=[("grpc.so_reuseport", 0), *options], compression=compression
        )
        self.address = address
        super().__init__(case, *script, **others)

    def open(self, case, tls, clients):
        methods = {"Export": grpc.unary_unary_rpc_method_handler(self.export)}
        service = grpc.method_handlers_generic_handler(
            "opentelemetry.proto.collector.metrics.v1.MetricsService", methods
        )
        self.server.add_generic_rpc_handlers([service])
        if tls:
            pairs, roots = [(tls.key.read_bytes(), tls.cert.read_bytes())], clients and clients.cert.read_bytes()
            port = self.server.add_secure_port(self.address, grpc.ssl_server_credentials(pairs, roots, bool(clients)))
        else:
            port = self.server.add_insecure_port(self.address)
        self.server.start()
        case.addCleanup(self.stop)
        return port

    def stop(self):
        self.server.stop(None).wait()

    def export(self, body, context):
        answer = self.take(Request(body, dict(context.invocation_metadata())))
        if answer.status is None:
            return answer.response().SerializeToString()
        if answer.retry_after is not None:
            info, status = RetryInfo(), Status(code=answer.status.value[0], message=answer.message)
            info.retry_delay.FromMilliseconds(int(float(answer.retry_after) * 1000))
            status.details.add().Pack(info)
            context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
        return context.abort(answer.status, answer.message)


RECEIVERS = (HttpReceiver, GrpcReceiver)
