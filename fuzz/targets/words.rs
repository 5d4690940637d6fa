//! Any text as something that users type: a path pattern, a host list or a config.
#![no_main]

use std::path::Path;

use rankwatch::cli::Config;
use rankwatch::record::Layout;
use rankwatch::tail::Pattern;
use rankwatch::windows::Roster;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (first, second) = text.split_once('\n').unwrap_or((text, ""));
    let _ = Pattern::parse(Path::new(first));
    let _ = Roster { nodes: Some(first.into()), participants: Some(second.into()) }.seats();
    let _ = Config::parse(text);
    Layout::parse(text);
});
