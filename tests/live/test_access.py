"""--web.config.file."""

import base64
import http.client
import json
import re
import ssl

import bcrypt
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import PrivateFormat

from certificates import Identity
from servers import wait_for
from support import PROJECT, Case, job

PASSWORD = "pass:wörd 1"
HASH = bcrypt.hashpw(PASSWORD.encode(), bcrypt.gensalt(4)).decode()
USERS = f"basic_auth_users:\n  alice: {HASH}\n"
TLS = "tls_server_config:\n  cert_file: tls/server.crt\n  key_file: tls/server.key\n"
CLIENTS = "  client_ca_file: tls/authority.crt\n  client_auth_type: RequireAndVerifyClientCert\n"
KEPT = "the earlier settings stay in force"


def login(user="alice", password=PASSWORD):
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


def status(server, headers=None, tls=None):
    """None if the connection is refused or cut."""
    try:
        return server.get("/metrics", headers, tls).status
    except (OSError, http.client.HTTPException):
        return None


class Guarded(Case):
    def setUp(self):
        super().setUp()
        self.authority, self.stranger = (Identity(self.folder / "tls", name) for name in ("authority", "stranger"))
        self.own, self.client = self.authority.issue("server"), self.authority.issue("client")
        self.anonymous, self.certified = self.authority.trusted_by(), self.authority.trusted_by(self.client)

    def guard(self, config, name="web.yml"):
        return self.serve(PROJECT / "examples/results", "--verbose", "--web.config.file", self.write(name, config))

    def refuse(self, config):
        return self.refusal("--web.config.file", self.write("web.yml", config))

    def up_to(self, version):
        context = self.authority.trusted_by(self.client)
        context.maximum_version = version
        return context


class WithPrometheus(Guarded):
    def test_only_the_right_credentials_scrape(self):
        secure, strict = self.guard(TLS, "secure.yml"), self.guard(TLS + CLIENTS + USERS, "strict.yml")
        plain, outsider = self.guard(USERS, "plain.yml"), self.stranger.issue("outsider")

        def https(client=None, authority=self.authority):
            identity = {"cert_file": client.cert, "key_file": client.key} if client else {}
            return {"scheme": "https", "tls_config": {"ca_file": authority.cert, **identity}}

        alice = {"basic_auth": {"username": "alice", "password": PASSWORD}}
        wrong = {"basic_auth": {"username": "alice", "password": "guess"}}
        admitted = [
            job("tls", secure, **https()),
            job("password", plain, **alice),
            job("everything", strict, **https(self.client), **alice),
        ]
        refused = [
            job("no tls", secure),
            job("other authority", secure, **https(authority=self.stranger)),
            job("no password", strict, **https(self.client)),
            job("wrong password", strict, **https(self.client), **wrong),
            job("no certificate", strict, **https(), **alice),
            job("foreign certificate", strict, **https(outsider), **alice),
            job("expired certificate", strict, **https(self.authority.issue("old", days=-1)), **alice),
        ]
        prometheus = self.prometheus({"scrape_configs": admitted + refused})
        prometheus.query_when(f"count(up) == {len(admitted + refused)} and sum(up) >= {len(admitted)}")
        for query in ("up == 1", "rankwatch_rank_step_seconds"):
            jobs = {dict(series.labels)["job"] for series in prometheus.query(query)}
            self.assertEqual(jobs, {it["job_name"] for it in admitted})


class Passwords(Guarded):
    def test_every_path_needs_one_but_the_probes(self):
        server = self.guard(USERS)
        assets = re.findall(r'"\.?/?(assets/[^"]+)"', server.get("/", login()).text)
        self.assertTrue(assets)
        data = ["", "metrics", "api/status", "api/experiments", "api/experiment?name=toy-llm", "api/files", *assets]
        for path in data:
            self.assertEqual(server.get(f"/{path}", login()).status, 200, path)
        for path in [*data, "absent", "-/healthy/../../metrics", "-/ready/", "metrics?/-/ready", "/-/ready"]:
            for method in ("GET", "HEAD", "POST"):
                reply = server.get(f"/{path}", method=method)
                self.assertEqual(reply.status, 401, path)
                self.assertRegex(reply.headers["WWW-Authenticate"], "^Basic realm=")
                self.assertLess(len(reply.text), 50)
        self.assertEqual([server.get(f"/-/{probe}").text for probe in ("healthy", "ready")], ["healthy\n", "ready\n"])

    def test_only_a_users_own_password_counts(self):
        others = "".join(f"  {kind}: ${kind}{HASH[3:]}\n" for kind in ("2a", "2y"))
        server = self.guard(f"{USERS}{others}  bob: {bcrypt.hashpw(b'own', bcrypt.gensalt(4)).decode()}\n")
        right = [login(), login(), login("2a"), login("2y"), login("bob", "own")]
        self.assertEqual([status(server, it) for it in right], [200] * len(right))
        wrong = [login(password=it) for it in ("", "own", HASH, PASSWORD + "x", PASSWORD[:-1], "x" * 1000)]
        wrong += [login(user) for user in ("bob", "nobody", "Alice", "")]
        token = login()["Authorization"].split()[1]
        wrong += [{"Authorization": it} for it in ("", "Basic", "Basic !", "Basic YWxpY2U=", f"Bearer {token}")]
        self.assertEqual([status(server, it) for it in wrong], [401] * len(wrong))
        self.assertNotRegex(server.log(), f"wörd|{re.escape(token)}")

    def test_a_changed_password_also_holds_for_open_connections(self):
        server = self.guard(USERS)
        connection = server.connect()
        self.addCleanup(connection.close)

        def ask(headers):
            connection.request("GET", "/metrics", headers=headers)
            reply = connection.getresponse()
            reply.read()
            return reply.status

        self.assertEqual([ask(login()), ask({})], [200, 401])
        self.write("web.yml", USERS.replace(HASH, bcrypt.hashpw(b"new", bcrypt.gensalt(4)).decode()))
        server.log_when("reloaded")
        self.assertEqual([ask(login()), ask(login(password="new"))], [401, 200])


class Certificates(Guarded):
    def test_inline_rsa_keys_and_a_chain(self):
        middle = self.authority.issue("middle", may_issue=True)
        leaf = middle.issue(
            "leaf", secret=rsa.generate_private_key(65537, 2048), style=PrivateFormat.TraditionalOpenSSL
        )
        tls = {"cert": leaf.cert.read_text() + middle.cert.read_text(), "key": leaf.key.read_text()}
        tls |= {"client_ca": self.authority.cert.read_text(), "client_auth_type": "VerifyClientCertIfGiven"}
        server = self.guard(json.dumps({"tls_server_config": tls}))
        outsider = self.authority.trusted_by(self.stranger.issue("outsider"))
        self.assertEqual(
            [status(server, tls=it) for it in (self.anonymous, self.certified, outsider)], [200, 200, None]
        )
        self.assertIsNone(status(server))

    def test_versions(self):
        old = self.up_to(ssl.TLSVersion.TLSv1_2)
        self.assertEqual(status(self.guard(TLS, "usual.yml"), tls=old), 200)
        server = self.guard(TLS + "  min_version: TLS13\n", "new.yml")
        self.assertEqual([status(server, tls=old), status(server, tls=self.anonymous)], [None, 200])
        self.anonymous.minimum_version = ssl.TLSVersion.TLSv1_3
        server = self.guard(TLS + "  max_version: TLS12\n", "old.yml")
        self.assertEqual([status(server, tls=old), status(server, tls=self.anonymous)], [200, None])

    def test_probes_need_a_required_certificate_too(self):
        server = self.guard(TLS + CLIENTS + USERS)
        self.assertEqual(server.get("/-/ready", tls=self.certified).status, 200)
        self.assertRaises(OSError, server.get, "/-/ready", tls=self.anonymous)

    def test_a_renewed_certificate_is_served_once_its_key_is_there(self):
        server, renewed = self.guard(TLS), self.stranger.issue("renewed")
        self.write("tls/server.crt", renewed.cert.read_text())
        server.log_when(KEPT)
        self.assertEqual(status(server, tls=self.anonymous), 200)
        self.write("tls/server.key", renewed.key.read_text())
        wait_for("the new certificate", lambda: status(server, tls=self.stranger.trusted_by()) == 200)
        self.assertIsNone(status(server, tls=self.anonymous))

    def test_a_replaced_client_authority_shuts_out_the_old_clients(self):
        server = self.guard(TLS + CLIENTS)
        newcomer = self.authority.trusted_by(self.stranger.issue("newcomer"))
        self.assertEqual([status(server, tls=it) for it in (self.certified, newcomer)], [200, None])
        connection = server.connect(self.certified)
        self.addCleanup(connection.close)
        connection.request("GET", "/metrics")
        connection.getresponse().read()
        self.write("tls/authority.crt", self.stranger.cert.read_text())
        server.log_when("reloaded")
        self.assertEqual([status(server, tls=it) for it in (self.certified, newcomer)], [None, 200])
        # Prometheus keeps its connection for as long as the server does.
        with self.assertRaises(OSError):
            for _ in range(2):
                connection.request("GET", "/metrics")
                connection.getresponse().read()


class Config(Guarded):
    def test_a_damaged_file_never_lowers_protection(self):
        whole = USERS + TLS + CLIENTS + "  min_version: TLS13\n"
        line_ends = [found.end() for found in re.finditer("\n", whole)][:-1]
        damaged = [whole[:end] for end in (0, 9, 40, *line_ends, len(whole) - 2)]
        damaged += [TLS + CLIENTS, whole.replace("RequireAndVerifyClientCert", "VerifyClientCertIfGiven"), "\0\0", None]
        servers = [self.guard(whole, f"{number}.yml") for number in range(len(damaged))]
        for number, text in enumerate(damaged):
            path = self.write(f"{number}.yml", text or "")
            if text is None:
                path.unlink()
        old = self.up_to(ssl.TLSVersion.TLSv1_2)
        for text, server in zip(damaged, servers, strict=True):
            with self.subTest(text):
                server.log_when(f"{KEPT}|reloaded")
                tries = [(login(), self.certified), ({}, self.certified), (login(), self.anonymous), (login(), old)]
                self.assertEqual([status(server, *it) for it in tries], [200, 401, None, None])
                self.assertIsNone(status(server, login()))

    def test_protection_can_be_added_while_it_runs(self):
        server = self.guard("")
        self.assertEqual(status(server), 200)
        self.write("web.yml", TLS + USERS)
        server.log_when("reloaded")
        tries = [(login(), None), ({}, self.anonymous), (login(), self.anonymous)]
        self.assertEqual([status(server, *it) for it in tries], [None, 401, 200])

    def test_headers_are_set_on_every_reply(self):
        server = self.guard(USERS + "http_server_config:\n  http2: true\n  headers:\n    X-Frame-Options: deny\n")
        for headers in ({}, login()):
            self.assertEqual(server.get("/", headers).headers["X-Frame-Options"], "deny")

    def test_what_is_not_implemented_or_makes_no_sense_is_refused(self):
        for config, word in [
            (TLS + CLIENTS + "  client_allowed_sans: [prometheus]\n", "client_allowed_sans"),
            (TLS + "  cipher_suites: [TLS_AES_128_GCM_SHA256]\n", "cipher_suites"),
            (TLS + "  curve_preferences: [X25519]\n", "curve_preferences"),
            (TLS + "  client_auth_type: RequireAnyClientCert\n", "RequireAnyClientCert"),
            (TLS + "  client_auth_type: RequestClientCert\n", "RequestClientCert"),
            (TLS + "  client_auth_type: RequireAndVerifyClientCert\n", "client_ca_file"),
            (TLS + "  client_ca_file: tls/authority.crt\n", "client_auth_type"),
            (TLS + "  max_version: TLS11\n", "max_version"),
            (TLS + "  min_version: TLS1.3\n", "TLS1.3"),
            (TLS + "  client_auth_typ: x\n", "line 4"),
            (TLS + "  key: x\n", "not both"),
            (TLS.replace("server.key", "client.key"), "key"),
            (TLS.replace("server.key", "absent.key"), "key_file"),
            ("tls_server_config: {}\n", "cert_file"),
            ("rate_limit: {interval: 1s, burst: 5}\n", "rate_limit"),
            ("http_server_config: {headers: {Server: x}}\n", "Server"),
            (USERS.replace("users", "user"), "line 1"),
            (USERS + USERS, "line 3"),
            (USERS.replace(HASH, "plain"), "bcrypt"),
            (USERS.replace("$04$", "$99$"), "bcrypt"),
        ]:
            with self.subTest(config):
                self.assertIn(word, self.refuse(config))
        self.assertIn("absent.yml", self.refusal("--web.config.file", self.folder / "absent.yml"))

    def test_errors_show_no_key_hash_or_password(self):
        key = self.own.key.read_text()
        indented = key.replace("\n", "\n    ")
        for config in [
            f"basic_auth_users:\n  alice:{HASH}\n",
            f"basic_auth_users:\n  alice:{HASH}\n  bob: {HASH}\n",
            f"basic_auth_users: {{alice:{HASH}}}\n",
            f"basic_auth_users:\n  {HASH}: alice\n",
            f"basic_auth_users:\n  - alice: {HASH}\n",
            f"basic_auth_users:\nalice: {HASH}\n",
            f"basic_auth_users:\n  alice: '{HASH}\n",
            f"basic_auth_users:\n  alice: {HASH[:-1]}\n",
            "basic_auth_users:\n  alice: hunter2\n",
            "basic_auth_users:\n  alice: *hunter2\n",
            f"alice:{HASH}\n",
            USERS + f"  alice: {HASH}\n",
            key,
            f"tls_server_config:\n  key: |\n{key}",
            f"tls_server_config:\n  cert_file: tls/server.crt\n  key_file: |\n    {indented}",
            f"tls_server_config:\n  cert_file: tls/server.crt\n  key: {indented}",
            f"tls_server_config:\n  key_file: tls/server.key\n  cert: |\n    {indented}",
            TLS.replace("server.crt", "server.key"),
        ]:
            with self.subTest(config):
                complaint = self.refuse(config)
                for secret in (HASH[7:27], "hunter2", *key.split("\n")[1:-2]):
                    self.assertNotIn(secret, complaint)
