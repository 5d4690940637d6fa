//! What sampling costs beside node_exporter, and whether its rate holds under load.

use std::net::UdpSocket;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::data;
use crate::process::{Server, rankwatch};

const SPAN: Duration = Duration::from_secs(15);
const PEER_COLLECTORS: [&str; 6] = ["cpu", "meminfo", "diskstats", "netdev", "timex", "infiniband"];
const GPUS: usize = 8;

pub fn run(folder: &Path) {
    cost(folder);
    rate(folder);
}

/// chronyd's part is played by a port that nothing listens on.
fn serve(folder: &Path, flags: &[&str]) -> Server {
    let chrony = UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    Server::start("/-/ready", |port| {
        let mut command = rankwatch();
        command.args(["serve", &format!("--listen=127.0.0.1:{port}"), &format!("--chrony={chrony}")]).args(flags);
        command.env("FAKE_NVML", folder).current_dir(folder);
        command
    })
}

/// The samples that each device has taken so far.
fn samples(text: &str) -> Vec<f64> {
    let lines = text.lines().filter(|line| line.starts_with("rankwatch_sensor_samples_total"));
    lines.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect()
}

fn cost(folder: &Path) {
    let flags = PEER_COLLECTORS.map(|name| format!("--collector.{name}"));
    let peer = Server::node_exporter(
        &[&flags.each_ref().map(String::as_str)[..], &["--web.disable-exporter-metrics"]].concat(),
    );
    peer.text();
    let (before, sweeps) = (peer.cpu_seconds(), SPAN.as_secs() * 10);
    for _ in 0..sweeps {
        std::thread::sleep(Duration::from_millis(100));
        peer.text();
    }
    let (theirs, their_memory) = ((peer.cpu_seconds() - before) / sweeps as f64 * 1e3, peer.peak_megabytes());
    println!("| Host sensors | CPU per sweep | Ratio | Peak memory |\n|---|--:|--:|--:|");
    println!("| node_exporter, scraped at 10 Hz | {theirs:.2} ms | | {their_memory:.0} MB |");
    drop(peer);
    for (title, flags) in [("rankwatch", &[][..]), ("rankwatch with `--windows`", &["--windows=windows"])] {
        let server = serve(folder, flags);
        let (first, before) = (samples(&server.text())[0], server.cpu_seconds());
        std::thread::sleep(SPAN);
        let sweeps = samples(&server.text())[0] - first;
        let ours = (server.cpu_seconds() - before) / sweeps * 1e3;
        println!("| {title} | {ours:.2} ms | {:.1}x | {:.0} MB |", theirs / ours, server.peak_megabytes());
    }
}

fn rate(folder: &Path) {
    let library = Path::new(env!("CARGO_BIN_EXE_rankwatch")).with_file_name("examples/libfake_nvml.so");
    assert!(library.exists(), "build the example fake_nvml first, as scripts/bench does");
    (0..GPUS).for_each(|index| std::fs::write(folder.join(format!("gpu{index}")), "gpm=1").unwrap());
    let million_series = data::steps(170_000, 170, 1000);
    data::write_old(&folder.join("results/many/trace.csv"), &million_series);
    data::write_old(&folder.join("big.csv"), &data::steps(2_000_000, 2, 16));
    let server = serve(folder, &["results", "--nvml-lib", library.to_str().unwrap()]);

    println!("\n| With {GPUS} fake GPUs | Lowest rate of any device |\n|---|--:|");
    let measure = |title: &str, load: &(dyn Fn(usize) + Sync)| {
        // The counts are taken when a scrape begins.
        let (started, before) = (Instant::now(), samples(&server.text()));
        std::thread::scope(|scope| {
            scope.spawn(|| (0..).take_while(|_| started.elapsed() < 2 * SPAN).for_each(load));
        });
        let (seconds, after) = (started.elapsed().as_secs_f64(), samples(&server.text()));
        assert!(before.len() > GPUS);
        let lowest =
            before.iter().zip(after).map(|(before, after)| (after - before) / seconds).fold(f64::MAX, f64::min);
        println!("| {title} | {lowest:.2} Hz |");
    };
    measure("a million series scraped without pause", &|round| drop(server.scrape(["identity", "gzip"][round % 2])));
    measure("a 330 MB file read again each second, and scrapes", &|round| {
        let link = |round: usize| folder.join(format!("results/big-{round}.csv"));
        std::fs::hard_link(folder.join("big.csv"), link(round)).unwrap();
        let started = Instant::now();
        while started.elapsed() < Duration::from_secs(1) {
            server.scrape("identity");
        }
        std::fs::remove_file(link(round)).unwrap();
    });
}
