import re
import shlex
import shutil

from servers import wait_for
from support import DEPLOY, PROJECT, RANKWATCH, Case, attempt, run

UNITS = DEPLOY / "systemd"


def settings(name):
    return re.findall(r"^(\w+)=(.*)$", (UNITS / name).read_text(), re.M)


def command(unit, **overrides):
    """The arguments that systemd would make of the unit and its shipped settings."""
    variables = dict(settings(f"{unit}.default")) | overrides
    line = dict(settings(f"{unit}.service"))["ExecStart"]
    return shlex.split(re.sub(r"\$\{?(\w+)\}?", lambda found: variables[found[1]], line))[1:]


def expand(name):
    if not name.startswith("@"):
        return {name}
    members = re.findall(r"^ +([@\w-]+)$", run("systemd-analyze", "syscall-filter", name), re.M)
    return set().union(*map(expand, members))


def allowed_calls(unit):
    allowed = set()
    for key, value in settings(f"{unit}.service"):
        if key == "SystemCallFilter":
            calls = set().union(*map(expand, value.lstrip("~").split()))
            allowed = allowed - calls if value.startswith("~") else allowed | calls
    return allowed


class Units(Case):
    def test_they_verify_and_are_hardened(self):
        (self.folder / "usr/bin").mkdir(parents=True)
        shutil.copy(RANKWATCH, self.folder / "usr/bin/rankwatch")
        shutil.copytree(UNITS, self.folder / "etc/systemd/system")
        for unit, tenths in [("rankwatch.service", 30), ("rankwatch-reader.service", 20)]:
            done = attempt("systemd-analyze", "verify", "--recursive-errors=no", "--man=no", f"--root={self.folder}", unit)
            self.assertEqual((done.returncode, done.stdout + done.stderr), (0, ""))
            run("systemd-analyze", "security", "--offline=true", f"--threshold={tenths}", UNITS / unit)

    def test_they_listen_on_loopback_and_apart(self):
        addresses = set()
        for unit in ["rankwatch", "rankwatch-reader"]:
            address = dict(settings(f"{unit}.default"))["LISTEN"]
            self.assertRegex(address, r"^127\.0\.0\.1:")
            self.assertIn(("Environment", f"LISTEN={address}"), settings(f"{unit}.service"))
            addresses.add(address)
        self.assertEqual(len(addresses), 2)

    def test_no_setting_hides_what_is_read(self):
        sensors, reader = dict(settings("rankwatch.service")), dict(settings("rankwatch-reader.service"))
        hiding = {"PrivateDevices", "DevicePolicy", "DeviceAllow", "ProtectClock", "ProcSubset", "PrivateNetwork", "ProtectHome"}
        self.assertEqual(hiding & sensors.keys(), set())
        self.assertNotEqual(sensors["ProtectSystem"], "strict")
        self.assertEqual((reader["ProtectHome"], reader.get("PrivateTmp")), ("read-only", None))

    def traced(self, unit, work, **overrides):
        """Runs the unit's command, and returns its system calls, which must all pass the unit's filter."""
        trace = self.folder / "trace"
        # With -D the child is rankwatch itself, which would outlive a killed strace.
        work(self.serve(*command(unit, **overrides), under=["strace", "-D", "-f", "-o", trace]))
        calls = set(re.findall(r"^\d+ +(\w+)\(", trace.read_text(), re.M))
        self.assertIn("accept4", calls)
        self.assertEqual(calls - allowed_calls(unit), set())
        return calls

    def test_the_filter_lets_the_sensors_work(self):
        windows = self.folder / "windows"

        def work(server):
            self.assertIn("rankwatch_clock_state", server.scrape().text)
            run(RANKWATCH, "window", "run", "probe", "--windows", windows, "--", "sleep", "0.3")
            wait_for("the window's row", (windows / "n1.csv").exists)

        calls = self.traced("rankwatch", work, ARGS=f"--node n1 --windows {windows}")
        self.assertTrue(calls & {"adjtimex", "clock_adjtime"})

    def test_the_filter_lets_the_reader_work(self):
        def work(server):
            metrics = server.scrape().text
            self.assertIn("rankwatch_rank_step_seconds{", metrics)
            self.assertNotIn("rankwatch_sensor_up", metrics)

        self.traced("rankwatch-reader", work, PATHS=shlex.quote(str(PROJECT / "examples/results")))
