//! Fabric, disks, host and clock: on fixture trees, and on this machine under a known load.

use std::io::Write;
use std::net::UdpSocket;
use std::process::Command;

use rustix::fs::{CWD, Mode, mkfifoat};

use crate::support::*;

fn interfaces(counts: &[(&str, u64, u64)]) -> String {
    let line = |(name, received, sent): &(&str, u64, u64)| {
        format!("{name:>6}: {received} 9 1 2 0 0 0 0 {sent} 9 3 4 0 0 0 0\n")
    };
    "Inter-|   Receive |  Transmit\n face |bytes packets\n".to_owned() + &counts.iter().map(line).collect::<String>()
}

fn disks(sectors_written: &[(&str, u64)]) -> String {
    sectors_written.iter().map(|(name, sectors)| format!("   8  0 {name} 1 0 4 0 1 0 {sectors} 0 0 1500 0\n")).collect()
}

fn by_device(scrape: &Scrape, selector: &str) -> String {
    let describe = |(labels, value): (&LabelSet, f64)| {
        format!("{}{}={value}", labels["device"], labels.get("link").map(|link| format!("/{link}")).unwrap_or_default())
    };
    scrape.select(selector).into_iter().map(describe).collect::<Vec<_>>().join(" ")
}

#[test]
fn every_fabric_has_the_same_names_and_no_byte_counts_twice() {
    let node = FakeNode::new();
    let words = [("counters/port_xmit_data", 100), ("counters/port_rcv_data", 200)];
    node.port("ib", "InfiniBand", &[words[0], words[1], ("counters/link_downed", 2), ("counters/port_xmit_wait", 5)]);
    node.port(
        "old",
        "InfiniBand",
        &[words[0], words[1], ("counters_ext/port_xmit_data_64", 7), ("counters_ext/port_rcv_data_64", 8)],
    );
    node.port("mlx", "Ethernet", &[words[0], words[1], ("hw_counters/tx_bytes", 400), ("hw_counters/rx_bytes", 800)]);
    node.port("efa", "Unknown", &[("hw_counters/tx_bytes", 30), ("hw_counters/rx_bytes", 60)]);
    node.port("ionic", "Ethernet", &[("hw_counters/tx_rdma_ucast_bytes", 1), ("hw_counters/tx_rdma_mcast_bytes", 2)]);
    node.port("ionic", "Ethernet", &[("hw_counters/rx_rdma_ucast_bytes", 3), ("hw_counters/rx_rdma_mcast_bytes", 4)]);
    node.port("full", "InfiniBand", &[("counters/port_xmit_data", u32::MAX.into()), ("counters/port_rcv_data", 1)]);
    node.port("rxe0", "Ethernet", &words);
    for (file, text) in [
        ("infiniband/rxe0/parent", "eth0"),
        ("infiniband/mute/ports/1/counters/port_xmit_data", "N/A (no PMA)"),
        ("infiniband/ib/ports/1/counters/symbol_error", "N/A (no PMA)"),
        ("net/eth0/device/uevent", ""),
        ("net/ib0/device/uevent", ""),
        ("net/ib0/type", "32"),
        ("net/eth9/device/uevent", ""),
        ("net/eth9/lower_eth0", ""),
        ("net/rep0/device/uevent", ""),
        ("net/rep0/phys_port_name", "pf0vf0"),
    ] {
        node.tree.write(format!("sys/class/{file}"), text);
    }
    let names = ["lo", "eth0", "eth0.5", "eth9", "ib0", "bond0", "veth1", "rep0"];
    node.tree.write("proc/net/dev", interfaces(&names.map(|name| (name, 11, 22))));
    let scrape = node.serve(&[]).after_samples("device=old", 2);
    assert_eq!(
        by_device(&scrape, "fabric_transmit_bytes_total"),
        "efa/efa=30 eth0/ethernet=22 ib/infiniband=400 ionic/roce=3 mlx/roce=400 old/infiniband=28"
    );
    assert_eq!(scrape.values("fabric_receive_bytes_total"), [60.0, 11.0, 4.0, 800.0, 7.0, 800.0, 32.0]);
    assert_eq!(by_device(&scrape, "fabric_errors_total kind=transmit_drops"), "eth0/ethernet=4");
    assert_eq!((scrape.one("fabric_errors_total device=ib"), scrape.one("fabric_congestion_events_total")), (2.0, 5.0));
    assert!(!scrape.has("sensor_up device=mute") && !scrape.values("sensor_up").contains(&0.0));
}

#[test]
fn a_slingshot_card_counts_in_place_of_its_ethernet_interface() {
    let node = FakeNode::new();
    let count = |file: &str, count: u64| {
        node.tree
            .replace(&format!("sys/pci/telemetry/hni_sts_{file}_ok_octets"), format!("{count}@1767225600.000000123\n"))
    };
    count("tx", 1 << 50);
    count("rx", 70);
    for folder in ["cxi/cxi0", "net/hsn0"] {
        node.tree.write(format!("sys/class/{folder}/uevent"), "");
        node.tree.link(&format!("sys/class/{folder}/device"), "../../../pci");
    }
    node.tree.write("sys/class/net/eth0/device/uevent", "");
    node.tree.write("proc/net/dev", interfaces(&[("eth0", 11, 22), ("hsn0", 33, 44)]));
    let server = node.serve(&[]);
    server.after_samples("device=cxi0", 1);
    count("rx", 570);
    let scrape = server.after_samples("device=cxi0", 2);
    assert_eq!(by_device(&scrape, "fabric_receive_bytes_total"), "cxi0/slingshot=570 eth0/ethernet=11");
    assert_eq!(scrape.one("fabric_transmit_bytes_total device=cxi0"), (1u64 << 50) as f64);
}

#[test]
fn a_port_that_hangs_or_fails_affects_only_itself_and_a_reset_makes_no_spike() {
    let node = FakeNode::new();
    let counts = |count| [("counters/port_xmit_data", count), ("counters/port_rcv_data", count)];
    ["a", "b", "c"].iter().for_each(|device| node.port(device, "InfiniBand", &counts(1 << 40)));
    let server = node.serve(&[]);
    server.after_samples("device=a", 1);
    // Opening a FIFO blocks, as a query to a hung device does.
    mkfifoat(CWD, node.tree.path("pipe"), Mode::RWXU).unwrap();
    std::fs::hard_link(node.tree.path("pipe"), node.tree.path("same-pipe")).unwrap();
    std::fs::rename(node.tree.path("pipe"), node.tree.path("sys/class/infiniband/a/ports/1/counters/port_xmit_data"))
        .unwrap();
    node.port("b", "InfiniBand", &counts(u64::MAX));
    let scrape = server.once_up_is("device=a", 0.0);
    assert_eq!(scrape.values("sensor_up sensor=rdma"), [0.0, 0.0, 1.0]);
    assert_eq!(scrape.labels("fabric_transmit_bytes_total", "device"), ["c"]);

    ["a", "b"].iter().for_each(|device| node.port(device, "InfiniBand", &counts(5)));
    node.tree.write("same-pipe", "5");
    let scrape = server.scrape_when("recovery", |scrape| scrape.values("sensor_up sensor=rdma") == [1.0; 3]);
    assert_eq!(scrape.values("fabric_transmit_bytes_total"), [4.0 * (1u64 << 40) as f64; 3]);
    assert!(scrape.values("fabric_transmit_peak_bytes_per_second").iter().all(|&peak| peak == 0.0));
}

#[test]
fn only_whole_disks_count_and_one_that_vanishes_stays_visible() {
    let node = FakeNode::new();
    let names =
        ["sda", "sda1", "sdab", "nvme0n1", "nvme0n1p2", "nvme0c0n1", "dm-0", "md127", "loop0", "zram0", "sr0", "fioa"];
    node.tree.write("sys/block/fioa/device/uevent", "");
    node.tree.write("proc/diskstats", disks(&names.map(|name| (name, 2))));
    let server = node.serve(&[]);
    let scrape = server.after_samples("device=sda", 1);
    assert_eq!(by_device(&scrape, "disk_written_bytes_total"), "fioa=1024 nvme0n1=1024 sda=1024 sdab=1024");
    assert_eq!(
        (scrape.one("disk_read_bytes_total device=sda"), scrape.one("disk_busy_seconds_total device=sda")),
        (2048.0, 1.5)
    );

    node.tree.replace("proc/diskstats", disks(&[("sda", 2002)]));
    server.once_up_is("device=sdab", 0.0);
    let scrape = server.after_samples("device=sda", 3);
    assert_eq!(by_device(&scrape, "disk_written_bytes_total"), "sda=1025024");
    assert_within(scrape.one("disk_write_peak_bytes_per_second"), 1e6..=1024000.0 / 0.09);
}

#[test]
fn cpu_and_memory() {
    let node = FakeNode::new();
    node.tree.write("proc/stat", "cpu  100 0 50 1000 20 0 0 0 7 0\ncpu0 1 2 3 4 5\n");
    node.tree.write("proc/meminfo", "MemTotal:  1000 kB\nMemFree:  100 kB\nMemAvailable:  600 kB\n");
    let server = node.serve(&[]);
    server.after_samples("sensor=cpu", 1);
    node.tree.replace("proc/stat", "cpu  175 0 50 1020 25 0 0 0 7 0\n");
    let scrape = server.after_samples("sensor=cpu", 2);
    assert_eq!((scrape.one("host_cpu_seconds_total mode=user"), scrape.one("host_cpu_busy_peak_ratio")), (1.75, 0.75));
    assert_eq!((scrape.one("host_memory_used_bytes"), scrape.one("host_memory_size_bytes")), (409_600.0, 1_024_000.0));
    assert_eq!(scrape.labels("sensor_up", "sensor"), ["clock", "cpu", "memory"]);
}

#[test]
fn no_sensors_means_none() {
    assert!(!Server::start(&["--no-sensors"]).text().contains("node="));
}

#[test]
fn corpus_sysfs() {
    let Some(corpus) = shared("corpus/sysfs") else { return };
    let scrape_of = |tree: &str| {
        let [procfs, sysfs] = ["proc", "sys"].map(|name| corpus.join(tree).join(name).to_str().unwrap().to_owned());
        Server::start(&["--procfs", &procfs, "--sysfs", &sysfs]).after_samples("device=mlx4_0 port=2", 2)
    };
    let scrape = scrape_of("procfs");
    assert_eq!(
        scrape.values("fabric_receive_bytes_total"),
        [874354587.0, 1380366808104.0, 8884894436.0, 9841747136.0, 72505381512.0]
    );
    let transmitted = [563352563.0, 1094233306172.0, 106036453180.0, 106161427560.0, 11523046035392.0];
    assert_eq!(scrape.values("fabric_transmit_bytes_total"), transmitted);
    assert_eq!(scrape.labels("disk_written_bytes_total", "device"), ["mmcblk0", "nvme0n1", "sda", "sdb", "sdc", "vda"]);
    assert_eq!(
        scrape.values("disk_written_bytes_total")[1..5],
        [20199236096.0, 258916880384.0, 1010127360.0, 92416000.0]
    );
    let gpu = ["utilization_ratio", "memory_used_bytes", "memory_size_bytes"];
    assert_eq!(
        gpu.map(|name| scrape.one(&format!("gpu_{name} device=0123456789abcdef"))),
        [0.04, 1490378752.0, 8573157376.0]
    );
    assert!(!scrape.has("gpu_power_watts") && !scrape.has("gpu_temperature_celsius"));

    let scrape = scrape_of("node_exporter");
    assert_eq!(
        by_device(&scrape, "fabric_receive_bytes_total"),
        "mlx4_0/infiniband=18527668 mlx4_0/infiniband=18527668"
    );
    assert_eq!(scrape.one("disk_written_bytes_total device=sdc"), 88527360.0);
}

#[test]
fn the_real_disk_under_a_known_load() {
    const BYTES: u64 = 200 << 20;
    let mut file = tempfile::tempfile_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let device = std::os::unix::fs::MetadataExt::dev(&file.metadata().unwrap());
    let stat = format!("/sys/dev/block/{}:{}/stat", rustix::fs::major(device), rustix::fs::minor(device));
    let by_kernel =
        || Some(std::fs::read_to_string(&stat).ok()?.split_whitespace().nth(6)?.parse::<f64>().ok()? * 512.0);
    let Some(kernel_before) = by_kernel() else { return skip("the build folder is not on a block device") };
    let server = Server::start(&[]);
    let written = || server.after_samples("sensor=clock", 3).values("disk_written_bytes_total").iter().sum::<f64>();
    let before = written();
    let mut rng = fastrand::Rng::with_seed(1);
    let block: Vec<u8> = std::iter::repeat_with(|| rng.u8(..)).take(1 << 20).collect();
    (0..BYTES >> 20).for_each(|_| file.write_all(&block).unwrap());
    file.sync_all().unwrap();
    // Other tests write too, so the upper bound is the kernel's own count. A mirror may double it.
    let found = written() - before;
    assert_within(found, BYTES as f64..=2.5 * (by_kernel().unwrap() - kernel_before));
}

/// Sends through a veth pair between two network namespaces of its own.
#[test]
fn a_real_interface_under_a_known_load() {
    let script = r#"
        set -e; mount -t sysfs none /sys; ip link set lo up
        unshare --net sleep 60 & far=$!; trap 'kill $far $server' EXIT
        while [ "$(readlink /proc/$far/ns/net)" = "$(readlink /proc/$$/ns/net)" ]; do sleep 0.01; done
        ip link add eth0 type veth peer name far netns $far; ip link set eth0 addrgenmode none
        ip addr add 192.0.2.1/24 dev eth0; ip link set eth0 up; nsenter -t $far -n ip link set far up
        ip neigh add 192.0.2.2 lladdr 02:00:00:00:00:02 dev eth0
        "$0" serve --listen 127.0.0.1:19410 & server=$!
        scrape() { (exec 3<>/dev/tcp/127.0.0.1/19410; printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3; grep '^rankwatch_fabric_transmit' <&3) 2>/dev/null; }
        for _ in $(seq 300); do scrape >/dev/null && break; sleep 0.1; done
        dd if=/dev/zero bs=958 count=5000 status=none >/dev/udp/192.0.2.2/9
        for _ in $(seq 100); do scrape | grep -q ' 5000000$' && break; sleep 0.1; done
        scrape"#;
    let unshare = |script: &str| {
        Run::of(Command::new("unshare").args([
            "--net",
            "--mount",
            "bash",
            "-c",
            script,
            env!("CARGO_BIN_EXE_rankwatch"),
        ]))
    };
    if unshare("ip link add near type veth peer name far").code != 0 {
        return skip("network namespaces need root and iproute2");
    }
    // 958 bytes of data make a frame of 1,000.
    let run = unshare(script);
    let value = |metric| {
        run.text.lines().find(|line| line.contains(metric)).and_then(|line| line.rsplit(' ').next()?.parse().ok())
    };
    assert_eq!(value("bytes_total"), Some(5e6), "{}{}", run.text, run.log);
    assert!(value("peak") > Some(1e6) && run.text.lines().all(|line| line.contains("\"eth0\"")));
}

/// Two real chronyd on loopback, which leave the system's clock alone. One follows the other, 0.25 s off.
#[test]
fn the_offset_is_chronyds_and_only_once_it_has_a_source() {
    let home = Tree::new();
    let sockets = [(); 3].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
    let [ntp, source_port, follower_port] = sockets.map(|socket| socket.local_addr().unwrap().port());
    let chronyd = |name: &str, port: u16, own: String| {
        let pidfile = home.text(name);
        home.write(
            format!("{name}.conf"),
            format!("cmdport {port}\nbindcmdaddress 127.0.0.1\nbindcmdaddress /\npidfile {pidfile}\n{own}\n"),
        );
        let user = String::from_utf8(Command::new("id").arg("-un").output().unwrap().stdout).unwrap();
        let config = home.text(&format!("{name}.conf"));
        let daemon =
            Process::start(Command::new("chronyd").args(["-4", "-d", "-x", "-U", "-u", user.trim(), "-f", &config]));
        (daemon, Server::start(&["--chrony", &format!("127.0.0.1:{port}")]))
    };
    let is_from_chrony = |scrape: &Scrape| scrape.has("clock_offset_seconds source=chrony");
    let source =
        format!("port 0\nbindacqaddress 127.0.0.1\nserver 127.0.0.1 port {ntp} minpoll -2 maxpoll -2 offset 0.25");
    let (follower, server) = chronyd("follower", follower_port, source);
    assert!(!is_from_chrony(&server.after_samples("sensor=clock", 12)));

    let (_source, on_source) =
        chronyd("source", source_port, format!("port {ntp}\nbindaddress 127.0.0.1\nallow 127.0.0.1\nlocal stratum 3"));
    let scrape = server.scrape_when("an offset", is_from_chrony);
    assert_eq!(scrape.labels("clock_state", "state"), ["observed"]);
    assert_within(scrape.one("clock_offset_seconds"), -0.26..=-0.24);
    assert!(scrape.one("clock_max_error_seconds") >= 0.24);
    assert!(!is_from_chrony(&on_source.after_samples("sensor=clock", 12)), "local mode measures nothing");

    drop(follower);
    server.scrape_when("the offset to be withdrawn", |scrape| !is_from_chrony(scrape));
}

const WORDS: [(&str, u64); 2] = [("counters/port_xmit_data", 100), ("counters/port_rcv_data", 200)];

fn once_ports_are_up(server: &Server, count: usize) -> Scrape {
    server.scrape_when("the ports", |scrape| scrape.values("sensor_up sensor=rdma") == vec![1.0; count])
}

#[test]
fn a_word_is_four_bytes_at_any_width_and_from_any_maker() {
    let node = FakeNode::new();
    for (device, rate) in [
        ("hfi1_0", "100 Gb/sec (4X EDR)"),
        ("mlx4_0", "2.5 Gb/sec (1X SDR)"),
        ("mlx5_0", "100 Gb/sec (2X HDR)"),
        ("mlx5_1", "400 Gb/sec (4X NDR)"),
    ] {
        node.port(device, "InfiniBand", &WORDS);
        node.tree.write(format!("sys/class/infiniband/{device}/ports/1/rate"), rate);
    }
    let scrape = once_ports_are_up(&node.serve(&[]), 4);
    assert_eq!(scrape.values("fabric_transmit_bytes_total link=infiniband"), [400.0; 4]);
    assert_eq!(scrape.values("fabric_receive_bytes_total link=infiniband"), [800.0; 4]);
    assert!(scrape.one("sensor_read_seconds_total device=hfi1_0") > 0.0);
}

#[test]
fn a_refused_read_or_a_port_without_counters_costs_only_itself() {
    let node = FakeNode::new();
    node.port("irdma0", "Ethernet", &[("hw_counters/ip4InDiscards", 5)]);
    node.port("mlx5_0", "InfiniBand", &[WORDS[0], WORDS[1], ("counters/link_downed", 3)]);
    node.port("mlx5_1", "InfiniBand", &WORDS);
    // Reading its own namespace gives a process EINVAL, as a restricted port does.
    for file in ["mlx5_0/ports/1/counters/symbol_error", "mlx5_1/ports/1/counters/port_xmit_data"] {
        node.tree.link(&format!("sys/class/infiniband/{file}"), "/proc/self/ns/net");
    }
    let server = node.serve(&[]);
    let scrape = server.after_samples("device=mlx5_0", 2);
    assert_eq!(by_device(&scrape, "fabric_transmit_bytes_total"), "mlx5_0/infiniband=400");
    assert_eq!(scrape.labels("fabric_errors_total", "kind"), ["link_downed"]);
    assert_eq!(by_device(&scrape, "sensor_up sensor=rdma"), "mlx5_0/infiniband=1");
}

#[test]
fn roce_congestion_and_errors_come_from_the_hardware_counters() {
    let node = FakeNode::new();
    let counters = [
        ("hw_counters/np_ecn_marked_roce_packets", 1, "congestion_events_total kind=ecn_marked"),
        ("hw_counters/np_cnp_sent", 2, "congestion_events_total kind=cnp_sent"),
        ("hw_counters/rp_cnp_handled", 3, "congestion_events_total kind=cnp_handled"),
        ("hw_counters/out_of_buffer", 4, "errors_total kind=receive_drops"),
        ("hw_counters/out_of_sequence", 5, "errors_total kind=out_of_sequence"),
        ("hw_counters/packet_seq_err", 6, "errors_total kind=sequence_naks"),
        ("hw_counters/local_ack_timeout_err", 7, "errors_total kind=timeouts"),
    ];
    node.port("mlx5_0", "Ethernet", &WORDS);
    node.port("mlx5_0", "Ethernet", &counters.map(|(file, count, _)| (file, count)));
    let scrape = once_ports_are_up(&node.serve(&[]), 1);
    for (_, count, metric) in counters {
        assert_eq!(scrape.one(&format!("fabric_{metric} link=roce")), count as f64, "{metric}");
    }
}

#[test]
fn counters_of_a_whole_device_count_once() {
    let node = FakeNode::new();
    for (file, text) in [
        ("ports/1/link_layer", "Unspecified"),
        ("ports/2/link_layer", "Unspecified"),
        ("hw_counters/tx_bytes", "30"),
        ("hw_counters/rx_bytes", "60"),
    ] {
        node.tree.write(format!("sys/class/infiniband/efa_0/{file}"), text);
    }
    let scrape = node.serve(&[]).after_samples("device=efa_0 port=1", 2);
    assert_eq!(by_device(&scrape, "fabric_transmit_bytes_total"), "efa_0/efa=30");
    assert_eq!(scrape.one("fabric_receive_bytes_total"), 60.0);
}

#[test]
fn a_counter_that_is_refused_for_a_while_makes_no_jump() {
    let node = FakeNode::new();
    node.port("roce0", "Ethernet", &[WORDS[0], WORDS[1], ("hw_counters/tx_bytes", 400), ("hw_counters/rx_bytes", 800)]);
    let server = node.serve(&[]);
    once_ports_are_up(&server, 1);
    node.tree.replace("sys/class/infiniband/roce0/ports/1/counters/port_xmit_data", "N/A (no PMA)");
    server.after_samples("sensor=clock", 5);
    node.port("roce0", "Ethernet", &WORDS);
    let scrape = server.after_samples("device=roce0", 2);
    assert_eq!(scrape.one("fabric_transmit_bytes_total"), 400.0);
    assert_eq!(scrape.one("fabric_transmit_peak_bytes_per_second"), 0.0);
}

#[test]
fn a_sensor_that_was_absent_and_then_breaks_says_why() {
    let node = FakeNode::new();
    let server = node.serve(&[]);
    node.tree.replace("proc/meminfo", "junk\n");
    eventually("the cause", || {
        server.process.log().contains("meminfo does not hold the expected numbers").then_some(())
    });
}
