import contextlib
import csv
import json
import os
import shutil
import signal
import subprocess
import time

from servers import wait_for
from support import DEPLOY, RANKWATCH, Case


class PrologEpilog(Case):
    def setUp(self):
        super().setUp()
        self.script = shutil.copy(DEPLOY / "slurm/prolog-epilog", self.folder)
        self.windows, self.log, self.settings = (self.folder / name for name in ["windows", "log", "settings"])
        self.log.touch()
        # The script looks beside itself first.
        (self.folder / "rankwatch").symlink_to(RANKWATCH)
        self.program("logger", f'echo "$*" >>{self.log}')
        self.configure()

    def program(self, name, body):
        path = self.folder / name
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path

    def configure(self, *lines):
        shipped = (DEPLOY / "slurm/rankwatch-slurm.default").read_text()
        self.settings.write_text("\n".join([shipped, f"WINDOWS={self.windows}", "TIMEOUT=3", *lines, ""]))

    def slurm(self, context, **variables):
        """Runs the script as Slurm does: without PATH, waiting for its output, then killing its group."""
        job = {"SLURM_JOB_ID": "42", "SLURM_JOB_NODELIST": "n[01-02]", "SLURM_JOB_PARTITION": "gpu"}
        began = time.monotonic()
        with subprocess.Popen(
            [self.script, self.settings],
            env=job | {"SLURM_SCRIPT_CONTEXT": context} | variables,
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process:
            output, _ = process.communicate(timeout=20)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        self.assertEqual((process.returncode, output), (0, b""))
        self.assertLess(time.monotonic() - began, 2.5)

    def marks(self, pattern="*"):
        return list(self.windows.glob(f".marks/[0-9]{pattern}"))

    def logged(self, text):
        wait_for(f"{text!r} in the log", lambda: text in self.log.read_text())
        self.log.write_text("")

    def rows(self, name):
        wait_for(name, (self.windows / name).exists)
        with open(self.windows / name) as file:
            return [(row["window"], row["node"], row["rank"], float(row["gpu_samples"]) > 0) for row in csv.DictReader(file)]

    def test_a_job_becomes_a_window_and_a_silent_node_shows(self):
        self.configure("TIMEOUT=20")
        self.serve("serve", "--listen=", "--node", "n01", "--windows", self.windows)
        self.slurm("prolog_slurmctld", SLURM_JOB_NAME="../$(touch injected)")
        wait_for("the mark", self.marks)
        time.sleep(0.5)
        self.slurm("epilog_slurmctld")
        self.assertEqual(self.rows("n01.csv"), [("slurm-42", "n01", "0", True)])
        # This is written 3 s after the stop, when Slurm has long moved on.
        self.assertIn(("slurm-42", "n02", "1", False), self.rows("slurm-42.absent.csv"))
        self.logged("stored no row")
        self.assertFalse((self.folder / "injected").exists())

    def test_on_the_nodes_only_the_first_acts(self):
        self.configure(f"RANKWATCH={self.program('spy', f'echo $SLURMD_NODENAME $2 >>{self.log}')}")
        for nodes, first, other in [
            ("n[08-10,12],m3", "n08", "n10"),
            ("n1,n[10-11]", "n1", "n10"),
            ("r[1,2]n[03-04]", "r1n03", "r2n03"),
        ]:
            for context, action in [("prolog_slurmd", "start"), ("epilog_slurmd", "stop")]:
                for node in [other, first]:
                    self.slurm(context, SLURM_JOB_NODELIST=nodes, SLURMD_NODENAME=node)
                self.assertEqual(wait_for("the call", self.log.read_text), f"{first} {action}\n")
                self.log.write_text("")

    def test_older_nodes_know_the_list_by_another_name(self):
        self.slurm("prolog_slurmd", SLURM_JOB_NODELIST="", SLURM_NODELIST="n[1-2]", SLURMD_NODENAME="n1")
        self.assertEqual(json.loads(wait_for("the mark", self.marks)[0].read_text())["nodes"], "n[1-2]")

    def test_other_partitions_are_left_out(self):
        self.configure('PARTITIONS="gpu-big debug"')
        self.slurm("prolog_slurmctld")
        self.slurm("prolog_slurmctld", SLURM_JOB_ID="43", SLURM_JOB_PARTITION="debug")
        self.assertEqual([mark.suffix for mark in wait_for("the mark", self.marks)], [".slurm-43"])
        self.assertEqual(self.log.read_text(), "")

    def test_bad_settings_are_only_logged(self):
        for line, complaint in [
            ("WINDOWS=", "is not set"),
            ("if then (", "yntax error"),
            (f"RANKWATCH={self.folder}/missing", "missing"),
            (f"WINDOWS={self.folder}/unmounted/windows", "cannot open"),
            (f"WINDOWS={self.settings}", "cannot open"),
            ("TIMEOUT=soon", "soon"),
        ]:
            self.configure("TIMEOUT=0.5", line)
            for context in ["prolog_slurmctld", "epilog_slurmctld"]:
                self.slurm(context)
                self.logged(complaint)
        self.settings.unlink()
        self.slurm("prolog_slurmctld")
        self.logged(str(self.settings))

    def test_bad_jobs_are_only_logged(self):
        for variables, complaint in [
            ({"SLURM_JOB_ID": ""}, "no number"),
            ({"SLURM_JOB_ID": "../1"}, "no number"),
            ({"SLURM_JOB_NODELIST": ""}, "no node list"),
            ({"SLURM_JOB_NODELIST": "n[1-"}, "no host list"),
            ({"SLURM_SCRIPT_CONTEXT": "prolog_task"}, "not run as"),
        ]:
            self.slurm("prolog_slurmctld", **variables)
            self.logged(complaint)
        self.assertEqual(self.marks(), [])

    def test_a_repeated_start_or_a_lone_stop_is_only_logged(self):
        self.configure("TIMEOUT=1")
        self.slurm("epilog_slurmctld")
        self.logged("no window called slurm-42")
        self.slurm("prolog_slurmctld")
        wait_for("the mark", self.marks)
        self.slurm("prolog_slurmctld")
        self.logged("already open")

    def test_a_hung_folder_holds_up_no_job_and_leaves_no_process(self):
        # As on a dead mount, only SIGKILL ends it.
        hung = self.program("hung", f"trap '' TERM; echo $$ >{self.folder}/pid; exec sleep 60")
        self.configure(f"RANKWATCH={hung}")
        self.slurm("prolog_slurmctld")
        self.logged("KILL")
        pid = (self.folder / "pid").read_text().strip()
        wait_for("the process to end", lambda: not os.path.exists(f"/proc/{pid}/exe"))

    def test_a_start_that_lands_after_the_job_is_still_stopped(self):
        slow = self.program("slow", f'[ "$2" = stop ] || sleep 2; exec {RANKWATCH} "$@"')
        self.configure(f"RANKWATCH={slow}", "TIMEOUT=4")
        self.serve("serve", "--listen=", "--node", "n01", "--windows", self.windows)
        self.slurm("prolog_slurmctld", SLURM_JOB_NODELIST="n01")
        self.slurm("epilog_slurmctld")
        wait_for("a closed mark", lambda: self.marks("*-[0-9]*.slurm-42"))
        self.logged("no window called")
