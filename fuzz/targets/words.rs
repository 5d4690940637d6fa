//! Any text as something that users type: a path pattern, a host list, a config, a layout or a window's mark.
#![no_main]

use std::path::Path;

use rankwatch::cli::Config;
use rankwatch::record::Layout;
use rankwatch::tail::Pattern;
use rankwatch::windows::{Mark, Roster};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (first, second) = text.split_once('\n').unwrap_or((text, ""));
    if let Ok(pattern) = Pattern::parse(Path::new(first)) {
        pattern.may_lead_to_match(second);
        assert!(pattern.captures(second).into_iter().flatten().all(|capture| second.get(capture.range).is_some()));
    }
    if let Some(mark) = Mark::parse(first) {
        assert_eq!(Mark::parse(&mark.file_name()).map(|again| (again.id, again.end)), Some((mark.id, mark.end)));
    }
    let _ = Roster { nodes: Some(first.into()), participants: Some(second.into()) }.seats();
    let _ = Config::parse(text);
    Layout::parse(text);
});
