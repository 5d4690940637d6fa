//! Tables as people and spreadsheets save them.

use crate::support::*;

const CLEAN: &str = "optimization_config,rank_id,peak_memory_mb\ndp2-RC,0,1234.567\ndp2-RC,3,20.5\n";

#[test]
fn every_way_of_saving_gives_the_same_result() {
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{CLEAN}").encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let mut variants: Vec<Vec<u8>> = vec![utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)];
    variants.extend(
        [
            format!("\u{feff}{CLEAN}"),
            CLEAN.replace('\n', "\r\n"),
            CLEAN.replace('\n', "\r"),
            CLEAN.trim_end().into(),
            CLEAN.replace(',', "\t"),
            CLEAN.replace(',', ";"),
            CLEAN.replace(',', ";").replace('.', ","),
            CLEAN.replace(',', "\t").replace('.', ","),
            CLEAN.replace(',', ";").replace('.', ",").replace("1234", "1.234"),
            CLEAN.replace("1234.567", "\"1,234.567\""),
            CLEAN.replace(',', " , "),
            CLEAN.replace('\n', ",\n"),
            CLEAN.replace('\n', "\n\n,,\n  \n|\n"),
            CLEAN.replace(",3,", ",3.0,"),
            CLEAN.replace("20.5", "2.05E+01"),
            format!("Peaks, by rank\nsep=,\n\"open\n\n{CLEAN}"),
            format!("```csv\n{CLEAN}```\n"),
            "\"optimization_config\",\"rank_id\",\"peak_memory_mb\"\n\"dp2-RC\",\"0\",\"1234.567\"\n\"dp2-RC\", \"3\", \"20.5\"".into(),
            "Peak Memory (MB),notes,RANK ID,Optimization-Config\n1234.567,\"a, \"\"b\"\"\n\nc\",0,dp2-RC\n20.5,\"x\ny\",3,dp2-RC".into(),
            "notes,config,rank,peak_memory_mb\n\"a\nb\",dp2-RC,0,1234.567\n5\" disk,dp2-RC,3,20.5".into(),
            ",optimization_config,rank_id,rank,peak_memory_mb\n0,dp2-RC,0,9,1234.567\n1,dp2-RC,3,8,20.5".into(),
            format!("{MEMORY}dp2-RC,0,1234.567\n\u{feff}peak_memory_mb;rank_id;optimization_config\n20,5;3;dp2-RC"),
            "| config | rank_id | peak_memory_mb |\n|---|--:|--:|\n| dp2-RC | 0 | 1234.567 |\n| dp2-RC | 3 | 20.5 |".into(),
        ]
        .map(String::into_bytes),
    );
    let clean = dump_file(CLEAN).scrape().measurements();
    assert_eq!(clean.peaks(), [1234.567, 20.5]);
    for variant in variants {
        let (run, text) = (dump_file(&variant), String::from_utf8_lossy(&variant));
        assert_eq!(run.scrape().measurements(), clean, "{text}");
        assert_eq!(run.log, "", "{text}");
    }
}

#[test]
fn missing_values_are_absent_and_no_fault() {
    let run = dump_file(memory("a,0,\na,1,nan\na,2,N/A\na,3,NaN\na,4,#N/A\na,5,0\n"));
    assert_eq!(run.scrape().labels("rank_memory_peak_bytes", "rank"), ["5"]);
    assert_eq!(run.log, "");
}

#[test]
fn a_later_row_settles_what_a_mark_means() {
    let peaks = |rows: &str| dump_file(format!("config;rank_id;peak_memory_mb\n{rows}")).scrape().peaks();
    assert_eq!(peaks("a;0;1.234\na;1;2,5\n"), [1234.0, 2.5]);
    assert_eq!(peaks("a;0;1.234\na;1;2.5\n"), [1.234, 2.5]);
    assert_eq!(peaks("a;0;1,234\n"), [1.234]);
    assert_eq!(peaks("a;0;1.234\na;0;7\n"), [7.0]);

    let run = dump_file("config\trank_id\tpeak_memory_mb\na\t0\t1,234\na\t1\t7\n");
    assert_eq!(run.scrape().peaks(), [7.0]);
    run.assert_logged_once("a.csv:2: row left out: peak_memory_mb \"1,234\" could have a decimal or a thousands comma");
}

#[test]
fn accents_give_one_label_however_they_are_stored() {
    assert_eq!(
        dump_file(memory("caf\u{e9},0,1\ncafe\u{301},1,2\n")).scrape().labels("config_info", "config"),
        ["caf\u{e9}"]
    );
}

#[test]
fn a_near_miss_names_the_missing_column_and_nothing_of_the_file() {
    for (header, message) in [
        (TRACE.replace(",free", ",secret"), "step_trace_summary table, but the column free is missing"),
        (
            MEMORY.replace("rank_id", "secret"),
            "the column rank_id (a {rank} capture in the path can supply it) is missing",
        ),
        (MEMORY.replace("_mb", "_gb"), "peak_memory table, but the column peak_memory_mb is missing"),
        (IMB.replace("t_avg_usec", "secret"), "imb_csv table, but the column t_avg_usec is missing"),
        (MEMORY.replace('\n', ",peak_memory_mb\n"), "the column peak_memory_mb appears twice"),
    ] {
        let run = dump_file(format!("title\n{header}secret,1,2\n"));
        run.assert_logged_once("a.csv: not read: line 2 looks like");
        run.assert_logged_once(message);
        assert_eq!(run.scrape().one("file_problem reason=bad_header"), 1.0);
        assert!(!run.log.contains("secret") && !run.text.contains("secret"));
    }
}

#[test]
fn a_minor_column_may_be_missing_with_a_remark() {
    let run = dump_file(format!("{}a,0,5,3,3,2,10,0\n", TRACE.replace(",overlapped,", ",")));
    assert_eq!(run.scrape().one("rank_step_seconds"), 10e-6);
    assert!(run.scrape().values("rank_overlap_seconds").is_empty());
    run.assert_logged_once("the column overlapped is missing");
}

#[test]
fn rows_under_another_header_are_not_read_by_the_previous_one() {
    let run = dump_file(memory(&format!("a,0,1\noptimization_config,rank_id,latency_ms\na,0,99\n{MEMORY}a,1,2\n")));
    assert_eq!(run.scrape().peaks(), [1.0, 2.0]);
    assert_eq!(run.scrape().one("file_rejected_rows reason=unknown_header"), 1.0);
}

#[test]
fn a_long_row_under_the_limit_is_kept_whole() {
    let note = "x".repeat(900_000);
    let scrape =
        dump_file(format!("optimization_config,notes,rank_id,peak_memory_mb\na,{note},0,1\na,,1,2\n")).scrape();
    assert_eq!((scrape.peaks(), scrape.values("file_rejected_rows")), (vec![1.0, 2.0], vec![]));
}
