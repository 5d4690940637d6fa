"""The short fault run, and proof that each of its checks can fail."""

import gzip
import subprocess
import sys
from pathlib import Path
from random import Random

from faults import checks, formats
from faults.checks import InvalidScrape, Outages, Usage
from faults.ledger import NODE, Ledger, Window
from faults.writers import Model, Writer
from samples import Scrape, Series
from support import RANKWATCH, Case


class FaultRun(Case):
    def test_every_fault_bites_and_every_check_holds(self):
        command = [sys.executable, "-m", "faults", "--seed=1", "--seconds=45"]
        done = subprocess.run(
            command, cwd=Path(__file__).parent, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=900
        )
        if done.returncode == 2 and "CANNOT RUN" in done.stdout:
            print(f"SKIPPED the fault run: {done.stdout}", file=sys.stderr)
            self.skipTest("this machine does not allow it")
        self.assertEqual(done.returncode, 0, done.stdout)


class Checks(Case):
    def test_invalid_scrapes(self):
        good = b'# HELP a A.\n# TYPE a gauge\na{b="c"} 1\n'
        self.assertEqual(checks.parse(gzip.compress(good + b"# EOF\n"), True, True).one("a"), 1)
        for body, is_gzipped, is_open_metrics in [
            (b"", False, False),
            (good[:-1], False, False),
            (good, False, True),
            (good + b'a{b="c"} 2\n', False, False),
            (good + b'a{b="d} 2\n', False, False),
            (good + b'a{b="\xff"} 2\n', False, False),
            (good + b"a NaN\n", False, False),
            (good + b"untyped 1\n", False, False),
            (good + b"# TYPE a gauge\n", False, False),
            (gzip.compress(good)[:-1], True, False),
            (gzip.compress(good)[:-8] + bytes(8), True, False),
        ]:
            with self.subTest(body=body):
                self.assertRaises(InvalidScrape, checks.parse, body, is_gzipped, is_open_metrics)

    def test_a_failed_scrape_needs_an_outage_or_a_timeout(self):
        outages = Outages()
        outages.spans.append([20, 25])
        scrapes = [(10, 1, 0.1), (11, 0, 1.0), (22, 0, 0.1), (30, 0, 0.1)]
        (complaint,) = checks.refused_by_prometheus(scrapes, 1, outages)
        self.assertIn("at 30.0", complaint)

    def test_values_that_were_never_in_a_file(self):
        model = Model()
        for seed in range(10):
            for name, content in formats.FILES.items():
                writer = Writer(model, Random(seed), self.folder / str(seed) / name, str(seed), content)
                writer.append(20)
                writer.close()
        dump = subprocess.run([RANKWATCH, "dump", self.folder], capture_output=True, text=True, check=True)
        samples = checks.stated(Scrape(dump.stdout).items())
        self.assertEqual({series.name for series, _ in samples}, {f"rankwatch_{name}" for name in formats.STATED})
        self.assertEqual(list(checks.never_written(model, samples)), [])

        altered = [(series, value * (1 + 1e-8)) for series, value in samples if value]
        misplaced = [(Series.of(it.name, dict(it.labels) | {"experiment": "other"}), value) for it, value in samples]
        for wrong in (altered, misplaced):
            self.assertEqual(len(list(checks.never_written(model, wrong))), len(wrong))

    def test_a_cut_number_counts_only_where_the_file_ended(self):
        model, labels = Model(), {"experiment": "e", "file": "f"}
        model.enter("e", "f", formats.Number("1234", ("training_loss",)), 2)
        found = [model.was_written("rankwatch_training_loss", labels, value) for value in (1, 12, 123)]
        self.assertEqual(found, [False, True, False])

    def test_lost_windows(self):
        header = "window,sm_active,tensor_active,power_w,start\n"
        first, second = (f"{name},0.4000,,300.00,1970-01-01T00:00:01.000Z\n" for name in "ab")
        for later, complaint in [
            (header + second, "lost or tore"),
            (header + first + second[:-5], "lost or tore"),
            (None, "lost or tore"),
            (header + first + first, "twice"),
            (header + first + second.replace("300.00", "150.00"), "no GPU said"),
        ]:
            with self.subTest(later=later):
                ledger, path = Ledger(self.folder), self.write(f"{NODE}.csv", header + first)
                self.assertEqual(ledger.read(), [])
                path.write_text(later) if later else path.unlink()
                self.assertIn(complaint, "".join(ledger.read()))

        ledger = Ledger(self.folder)
        ledger.expect(Window("c", 1000))
        self.write(f"{NODE}.csv", header + first)
        self.write("c.absent.csv", header + "c,,,,1970-01-01T00:00:01.000Z\n")
        self.assertEqual((ledger.read(), len(list(ledger.missing()))), ([], 1))
        ledger.expect(Window("d", 1000))
        ledger.upset()
        (complaint,) = ledger.missing()
        self.assertIn("name='d'", complaint)

    def test_growth(self):
        usual = Usage(memory_mib=20, handles=20, threads=20, watches=6)
        self.assertEqual(list(checks.growth([usual] * 8 + [usual._replace(handles=300)])), [])
        for name in Usage._fields:
            leak = [usual._replace(**{name: 20 + number / 8}) for number in range(120)]
            (complaint,) = checks.growth(leak)
            self.assertIn(name, complaint)

    def test_differences_from_dump(self):
        dumped = Scrape("rankwatch_files 1\n")
        self.assertEqual(list(checks.differences(Scrape("rankwatch_files 1\nprocess_threads 9\n"), dumped)), [])
        for served in ("", "rankwatch_files 2\n", "rankwatch_files 1\nrankwatch_finding 1\n"):
            self.assertEqual(len(list(checks.differences(Scrape(served), dumped))), 1)

    def test_faults_that_stay(self):
        self.assertEqual(list(checks.still_faulty(Scrape("rankwatch_sensor_up 1\nrankwatch_files 0\n"))), [])
        for line in ("sensor_up 0", "windows_folder_up 0", "windows_unstored 2"):
            self.assertEqual(len(list(checks.still_faulty(Scrape(f"rankwatch_{line}\n")))), 1)
