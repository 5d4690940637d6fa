//! Real output of training jobs, against values that were read from it without rankwatch.

use std::io::Read;

use crate::support::*;

fn read(path: &str) -> Option<Scrape> {
    Some(dump(&[shared(&format!("corpus/{path}"))?.to_str().unwrap()]).scrape())
}

fn mib(mib: f64) -> f64 {
    mib * MIB
}

#[test]
fn ascend() {
    let (Some(folders), Some(cluster)) = (read("ascend"), read("ascend-cluster")) else { return };
    folders.assert_has(&format!(
        "rank_phase_seconds experiment=pp2dp2-2025 file= rank=2 phase=compute config=dp2-tp1-ep1-pp2-cp1 = 0.40044826
         rank_step_seconds experiment=pp2dp2-2025 rank=3 = 0.81015025
         rank_pipeline_stage rank=2 = 1
         config_step_seconds experiment=pp2dp2-2025 = 0.81015025
         rank_step_seconds experiment=old-2023 rank=1 config= = 0.2945865
         rank_memory_peak_bytes rank=2 kind=allocated = {}
         rank_memory_peak_bytes rank=2 kind=reserved = {}
         rank_module_memory_peak_bytes rank=2 module=process = {}
         rank_module_memory_peak_bytes module=HCCL = {}
         rank_memory_peak_bytes experiment=old-2023 rank=1 kind=allocated = {}
         file_clashing_series = none
         finding = none",
        mib(4637.8974609375),
        mib(10868.0),
        mib(12675.37109375),
        mib(1488.9609375),
        mib(4599.740723),
    ));
    assert_eq!(folders.values("rank_module_memory_peak_bytes rank=2").len(), 5);
    cluster.assert_has("rank_bubble_seconds rank=8 = 0.1783202648\nrank_step_seconds rank=8 = 0.37407375\nrank_pipeline_stage rank=8 = 1\nfinding = none");
    assert_eq!(cluster.values("rank_straggler_score").len(), 16);
}

#[test]
fn megatron() {
    let Some(folder) = shared("corpus/megatron") else { return };
    read("megatron").unwrap().assert_has(&format!(
        "rank_memory_peak_bytes file=2026-srun-minmax-56rank.log kind=allocated = {}
         training_step_seconds file=2026-primus-ansi-duplicated.log = 0.4981
         training_tokens_per_second file=2026-primus-ansi-duplicated.log = 65786
         rank_memory_peak_bytes file=2026-primus-ansi-duplicated.log kind=allocated = {}
         finding file=2026-primus-ansi-duplicated.log = none
         training_step_seconds file=2022-bloom-seconds.log rank= = 111
         training_iteration file=2022-bloom-seconds.log = 45000
         rank_memory_peak_bytes rank=49 kind=reserved = {}
         training_step_seconds file=2021-glued-memory-lines-64rank.log = 2.739
         rank_timer_seconds file=2021-glued-memory-lines-64rank.log timer=forward-compute stat=last = 0.14778
         finding kind=regression = none",
        mib(47232.20),
        mib(70833.32),
        mib(26720.0),
    ));
    assert_eq!(
        read("megatron/2021-glued-memory-lines-64rank.log")
            .unwrap()
            .values("rank_memory_peak_bytes kind=reserved")
            .len(),
        64
    );
    let log = std::fs::read_to_string(folder.join("2026-srun-minmax-56rank.log")).unwrap();
    dump_file(log.split("iteration        4/").next().unwrap()).scrape().assert_has(
        "training_step_seconds = 2.5941
         training_flops_per_second = 171e12
         training_target_iterations = 15550
         rank_timer_seconds timer=forward-backward stat=min = 2.57367
         rank_timer_seconds timer=forward-backward stat=max = 2.57383",
    );
}

#[test]
fn torchtitan() {
    let Some(folder) = shared("corpus/torchtitan") else { return };
    read("torchtitan").unwrap().assert_has(&format!(
        "training_loss file=ansi-truecolor.log = 12.2167
         training_tokens_per_second file=ansi-truecolor.log rank=3 = 245
         rank_memory_peak_bytes file=ansi-truecolor.log rank=0 kind=reserved = {}
         training_tokens_per_second file=srun-node-prefix.log rank= = 6785
         training_flops_per_second file=primus-rocm.log rank=1 = 409.8e12
         training_loss file=pp4-h200-all-ranks.log rank=0 = none
         finding kind=regression = none",
        mib(39.56 * 1024.0),
    ));
    let log = std::fs::read_to_string(folder.join("pp4-h200-all-ranks.log")).unwrap();
    dump_file(log.split("step: 100 ").next().unwrap())
        .scrape()
        .assert_has("training_tokens_per_second rank=1 = 6042\ntraining_mfu_ratio rank=1 = 0.2849");
}

#[test]
fn traces() {
    let Some(folder) = shared("corpus/kineto") else { return };
    let unpack = |name: &str| {
        let mut text = String::new();
        flate2::read::GzDecoder::new(std::fs::File::open(folder.join(name)).unwrap())
            .read_to_string(&mut text)
            .unwrap();
        text
    };
    let expect = |text: String, [span, compute, overlap]: [f64; 3], communication: Option<f64>| {
        let scrape = dump_file(text).scrape();
        scrape.assert_has(&format!("rank_step_seconds = {span}e-6\nrank_phase_seconds phase=compute = {compute}e-6"));
        if let Some(communication) = communication {
            scrape.assert_has(&format!(
                "rank_overlap_seconds = {overlap}e-6\nrank_phase_seconds phase=exposed_communication = {}e-6",
                communication - overlap
            ));
        }
        assert_close(scrape.values("rank_phase_seconds").iter().sum(), span / 1e6);
    };
    let unmarked = |name| unpack(name).replace("ProfilerStep#", "Mark");
    expect(unmarked("128rank-sampled/rank-0.json.gz"), [1222847.0, 210320.0, 59216.0], Some(396199.0));
    expect(unmarked("128rank-sampled/rank-1.json.gz"), [1231186.0, 271973.0, 75530.0], Some(379053.0));
    expect(unmarked("ddp-nccl-args/rank0.json.gz"), [660551.005, 115655.847, 7317.025], Some(46876.493));
    expect(unpack("amd-no-rank/mi250.json.gz"), [8911.887, 110.881, 0.0], Some(0.0));
    // The step before the last, as HolisticTraceAnalysis computes it.
    expect(
        unpack("128rank-sampled/rank-0.json.gz").replace("ProfilerStep#552", "Mark"),
        [600058.0, 106252.0, 0.0],
        None,
    );
    read("kineto").unwrap().assert_has(
        "rank_phase_seconds experiment=128rank-sampled file= rank=0 phase=compute = 0.104068
         rank_step_seconds experiment=cpu-only-gloo rank=34 = 0.210109162
         rank_phase_seconds rank=34 = none
         rank_step_seconds file=mi250.json.gz rank= = 0.008911887
         finding = none",
    );
}

#[test]
fn nvidia_smi() {
    let Some(folder) = shared("corpus/nvidia-smi") else { return };
    let run = dump(&[folder.to_str().unwrap()]);
    run.scrape().assert_has(&format!(
        "window_power_watts file=8xh100-nounits.csv gpu=1 = 71.71
         window_gpu_memory_size_bytes file=8xh100-nounits.csv gpu=1 = {}
         window_gpu_samples file=v100-units.csv = 107
         window_gpu_utilization_peak_ratio file=v100-units.csv = 0.19
         window_gpu_memory_used_peak_bytes file=v100-units.csv = {}
         window_gpu_utilization_ratio file=h100-mig-all-fields.csv = none
         window_power_watts file=h100-mig-all-fields.csv = 433.78
         window_sm_active_ratio = none
         finding = none",
        mib(81559.0),
        mib(1094.0),
    ));
    run.assert_logged_once("noheader.csv: not read: looks like an nvidia-smi log without its header");
    let config = Tree::new();
    let flag = config.config("files:\n- match: noheader.csv\n  header: timestamp, utilization.gpu, a, memory.used [MiB], b, c, power.draw [W]\n");
    dump(&[folder.to_str().unwrap(), &flag]).scrape().assert_has("window_gpu_samples file=noheader.csv = 300");
}

#[test]
fn cuts_change_nothing() {
    let names = ["ascend", "ascend-cluster", "megatron", "torchtitan", "kineto", "nvidia-smi"];
    for folder in names.iter().filter_map(|name| shared(&format!("corpus/{name}"))) {
        for path in files_under(&folder) {
            assert_cuts_change_nothing(path.to_str().unwrap(), &std::fs::read(&path).unwrap());
        }
    }
}
