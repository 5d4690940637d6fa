//! `rankwatch window`: marks a window by hand, or around a command.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode};

use anyhow::Result;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use super::TROUBLE;
use super::args::{Window, WindowAction};
use crate::windows::{self, Roster};

const PASSED_ON: [i32; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

type Signals = SignalsInfo<WithRawSiginfo>;

pub fn run(action: WindowAction) -> Result<ExitCode> {
    let roster = |window: &Window| Roster { nodes: window.nodes.clone(), participants: window.participants.clone() };
    match action {
        WindowAction::Start(window) => windows::start(&window.windows, &window.name, &roster(&window))?,
        WindowAction::Stop(window) => windows::stop(&window.windows, &window.name, &roster(&window))?,
        WindowAction::Run { window, command } => {
            // Caught from before the start until after the stop, so that no signal leaves the window open.
            let mut signals =
                Signals::new(PASSED_ON.into_iter().filter(|&signal| !is_ignored(signal)).chain([SIGCHLD]))?;
            windows::start(&window.windows, &window.name, &roster(&window))?;
            let status = run_command(&command, &mut signals);
            let stopped = windows::stop(&window.windows, &window.name, &Roster::default());
            if let Err(error) = &stopped {
                eprintln!("error: {error:#}");
            }
            return Ok(ExitCode::from(if status == 0 && stopped.is_err() { TROUBLE } else { status }));
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Under `nohup` the command must inherit the ignoring, which a handler here would undo.
fn is_ignored(signal: i32) -> bool {
    let status = procfs::process::Process::myself().and_then(|process| process.status());
    status.is_ok_and(|status| status.sigign & 1 << (signal - 1) != 0)
}

/// The command's status, as a shell would give it.
fn run_command(command: &[OsString], signals: &mut Signals) -> u8 {
    let ran = Command::new(&command[0]).args(&command[1..]).spawn().and_then(|mut child| {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            for info in signals.wait() {
                // A key pressed at the terminal has reached the command already.
                let is_from_terminal = info.si_code == libc::SI_KERNEL && matches!(info.si_signo, SIGINT | SIGQUIT);
                if let Some(signal) =
                    Signal::from_named_raw(info.si_signo).filter(|&it| it != Signal::CHILD && !is_from_terminal)
                {
                    let _ = kill_process(Pid::from_child(&child), signal);
                }
            }
        }
    });
    match ran {
        Ok(status) => status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or_default() as u8,
        Err(error) => {
            eprintln!("error: cannot run {}: {error}", command[0].display());
            if error.kind() == ErrorKind::NotFound { 127 } else { 126 }
        }
    }
}
