//! What an archive of 100,000 old files costs, at the start and from then on.

use std::path::Path;
use std::time::Duration;

use crate::data;
use crate::process::Server;

const FILES: usize = 100_000;

pub fn run(folder: &Path) {
    println!("| Files in each folder | Ready after | CPU when idle | Peak memory |\n|--:|--:|--:|--:|");
    // Each is watched for one whole round of polls.
    for (per_folder, watched) in [(1, 240), (100, 61), (FILES, 60)] {
        let watched = Duration::from_secs(watched);
        let root = folder.join(per_folder.to_string());
        for file in 0..FILES {
            let content =
                format!("optimization_config,rank_id,peak_memory_mb\n{},0,4096.5\n", data::layout(file % per_folder));
            data::write_old(&root.join(format!("{}/{file}.csv", file / per_folder)), &content);
        }
        (0..FILES / per_folder).for_each(|number| data::make_old(&root.join(number.to_string())));
        data::make_old(&root);
        let server = Server::rankwatch(&[&root]);
        assert!(server.text().contains(&format!("{{state=\"served\"}} {FILES}\n")));
        std::thread::sleep(Duration::from_secs(10));
        let before = server.cpu_seconds();
        std::thread::sleep(watched);
        let share = (server.cpu_seconds() - before) / watched.as_secs_f64();
        println!(
            "| {per_folder} | {:.1} s | {:.2}% | {:.0} MB |",
            server.seconds_to_ready,
            share * 100.0,
            server.peak_megabytes()
        );
    }
}
