//! Shell completions and the man page, generated from the arguments' own definitions.

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;

use super::args::Cli;
use super::once;

pub fn completions(shell: Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), env!("CARGO_PKG_NAME"), &mut script);
    once::print([script].into_iter()).map(|()| ExitCode::SUCCESS)
}

/// One page for all commands, so that `rankwatch man | man -l -` shows everything.
pub fn man_page() -> Result<ExitCode> {
    let (mut root, mut page) = (Cli::command().disable_help_subcommand(true), Vec::new());
    root.build();
    let man = Man::new(root.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    root.get_subcommands().try_for_each(|command| describe(command, &mut page))?;
    once::print([page].into_iter()).map(|()| ExitCode::SUCCESS)
}

fn describe(command: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    if command.has_subcommands() {
        return command.get_subcommands().try_for_each(|command| describe(command, page));
    }
    let (man, mut sections) = (Man::new(command.clone()), Vec::new());
    man.render_synopsis_section(&mut sections)?;
    man.render_description_section(&mut sections)?;
    man.render_options_section(&mut sections)?;
    let title = command.get_bin_name().unwrap_or(command.get_name()).to_uppercase();
    page.extend(format!(".SH \"{title}\"\n{}", String::from_utf8_lossy(&sections).replace(".SH ", ".SS ")).bytes());
    Ok(())
}
