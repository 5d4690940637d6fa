//! `--max-age` and `--max-series`.

use std::time::Duration;

use rankwatch::results::Policy;

use crate::support::*;

fn ranks(count: u32) -> String {
    memory(&(0..count).map(|rank| format!("a,{rank},1\n")).collect::<String>())
}

#[test]
fn max_age_goes_by_the_stated_time_else_by_the_last_write() {
    let tree = Tree::with(&[("recent.csv", &ranks(1)), ("copied.csv", &format!("{IMB}Bcast,4,8,1,1,1,2020-01-01\n"))]);
    tree.write_aged("old/a.csv", ranks(1), 3 * 86_400);
    let scrape = dump(&[&tree.text(""), "--max-age", "2d"]).scrape();
    assert_eq!(scrape.labels("result_timestamp_seconds", "file"), ["recent.csv"]);
    assert_eq!(scrape.one("files state=too_old"), 2.0);
}

#[test]
fn a_result_expires_by_itself_and_wakes_whole() {
    let policy = Policy { max_age: Some(Duration::from_secs(3660)), ..UNLIMITED };
    let mut sim = Simulation::with(Tree::with(&[("a.csv", &ranks(1))]), "", policy);
    assert_eq!(sim.pass(55.0).peaks(), [1.0]);
    assert_eq!(sim.pass(10.0).measurements(), Scrape::default());
    sim.append("a.csv", "a,1,2\n");
    assert_eq!(sim.pass(1.25).peaks(), [1.0, 2.0]);
}

#[test]
fn past_max_series_the_oldest_files_are_left_out_whole() {
    let tree = Tree::with(&[("old/m", &ranks(1)), ("mid/m", &ranks(7)), ("new/m", &ranks(7)), ("huge/m", &ranks(500))]);
    for (limit, served) in [(24, "mid new old"), (23, "mid new"), (19, "new")] {
        let run = dump(&[&tree.text(""), "--max-series", &limit.to_string()]);
        let scrape = run.scrape();
        assert_eq!(scrape.labels("rank_memory_peak_bytes", "experiment").join(" "), served);
        assert!(scrape.keeping(|_, labels| labels.contains_key("experiment")).0.len() <= limit);
        assert_eq!(scrape.one("files state=over_series_limit") + scrape.one("files state=served"), 4.0);
        run.assert_logged_once("over --max-series");
    }
}

#[test]
fn a_file_with_too_many_records_is_refused() {
    let mut sim = Simulation::new(Tree::with(&[("a.csv", &ranks(100_001)), ("b.csv", &ranks(1))]));
    let scrape = sim.pass(0.0);
    assert_eq!((scrape.peaks(), scrape.one("file_problem reason=over_limit")), (vec![1.0], 1.0));
}

#[test]
fn a_duration_needs_a_unit() {
    let run = Run::of(rankwatch().args(["dump", ".", "--max-age", "30"]));
    assert_eq!(run.code, 2);
    run.assert_logged_once("write it with a unit");
}

#[test]
fn a_gzip_bomb_is_refused() {
    let bomb = [gzip(megatron(1, [5.0])), {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        std::io::Write::write_all(&mut encoder, &[vec![b'x'; 1 << 20], vec![b'\n']].concat().repeat(4)).unwrap();
        encoder.finish().unwrap().repeat(1000)
    }];
    dump_file(bomb.concat()).assert_logged_once("the limit of 500 times its size");
}
