//! Ascend profiler folders and PyTorch traces, with made-up numbers.

use crate::support::*;

fn steps(step: u32, compute: u32) -> String {
    format!(
        "Device_id,Step,Computing,Communication(Not Overlapped),Overlapped,Communication,Free,Stage,Bubble,Preparing\r\n\
         7,1,9,9,0,9,9,27,0,1\r\n7,{step},{compute},20,0,20,30,{},0,1\r\n0,{step},0,0,0,0,5,5,0,1\r\n",
        compute + 50
    )
}

#[test]
fn the_rank_comes_from_the_side_file_even_when_that_comes_late() {
    let mut simulation = Simulation::new(Tree::new());
    simulation.write("job/w_1_20270101100000000_ascend_pt/ASCEND_PROFILER_OUTPUT/step_trace_time.csv", steps(5, 100));
    simulation.pass(5.0).assert_has("rank_step_seconds = none\nfiles state=not_ready = 1");
    simulation.write("job/w_1_20270101100000000_ascend_pt/profiler_info_3.json", "{\"rank_");
    simulation.pass(5.0).assert_has("rank_step_seconds experiment=job file= rank=3 = 150e-6");
    // A later cycle, although from a restart with lower step numbers.
    simulation.write("job/a_2_20270101110000000_ascend_pt/profiler_info_3.json", "{\"rank_id\": \"3\"}");
    simulation.write("job/a_2_20270101110000000_ascend_pt/ASCEND_PROFILER_OUTPUT/step_trace_time.csv", steps(2, 200));
    simulation.pass(5.0).assert_has("rank_step_seconds = 250e-6\nfile_clashing_series = none");
    std::fs::remove_file(simulation.tree.path("job/a_2_20270101110000000_ascend_pt/profiler_info_3.json")).unwrap();
    simulation.pass(5.0).assert_has("rank_step_seconds = 150e-6");
}

#[test]
fn a_table_without_its_side_file_says_what_is_missing() {
    let tree = Tree::with(&[("r4/step_trace_time.csv", &steps(5, 100))]);
    dump(&[&tree.text("")]).assert_logged_once("there is no profiler_info_N.json");
    tree.dump("r{rank}").assert_has("rank_step_seconds rank=4 = 150e-6");
}

/// Each step has 10 µs of compute, then communication that overlaps it by 4 and adds `exposed`, a gap and a copy.
fn trace(rank: u32, exposed: &[u32], is_marked: bool) -> String {
    let event = |cat: &str, name: &str, start: usize, length: u32, id: usize| {
        format!(
            "{{\"name\": \"{name}\", \"ph\": \"X\", \"cat\": \"{cat}\", \"ts\": {start}.5, \"dur\": {length}, \"args\": {{\"correlation\": {id}}}}}"
        )
    };
    let mut events = vec![
        "{\"ph\": \"M\", \"name\": \"process_name\", \"pid\": \"x\", \"args\": {\"name\": \"a]}\\\"\"}}".to_owned(),
    ];
    for (step, &exposed) in exposed.iter().enumerate() {
        // The GPU runs a whole step behind the host.
        let (host, gpu) = (100 * step, 100 * step + 110);
        let work = [
            ("kernel", "gemm", gpu, 10),
            ("kernel", "ncclDevKernel_AllReduce", gpu + 6, 4 + exposed),
            ("gpu_memcpy", "Memcpy", gpu + 70, 10),
        ];
        for (at, (cat, name, start, length)) in work.into_iter().enumerate() {
            events.extend([
                event(cat, name, start, length, host + at),
                event("cuda_runtime", "launch", host + at + 1, 1, host + at),
            ]);
        }
        events.push(event("gpu_user_annotation", &format!("ProfilerStep#{step}"), gpu, 500, 0));
    }
    events.extend(
        (0..=exposed.len())
            .filter(|_| is_marked)
            .map(|step| event("user_annotation", &format!("ProfilerStep#{step}"), 100 * step, 99, 0)),
    );
    format!("{{\"traceEvents\": [\n{}\n], \"distributedInfo\": {{\"rank\": {rank}}}}}", events.join(",\n"))
}

#[test]
fn a_trace_gives_its_latest_complete_step_or_all_of_it() {
    dump_file(trace(2, &[5, 20], true)).scrape().assert_has(
        "rank_step_seconds experiment=results file= rank=2 = 80e-6
         rank_phase_seconds phase=compute = 10e-6
         rank_phase_seconds phase=exposed_communication = 20e-6
         rank_phase_seconds phase=idle = 50e-6
         rank_overlap_seconds = 4e-6",
    );
    dump_file(gzip(trace(2, &[5, 20], false)))
        .scrape()
        .assert_has("rank_step_seconds = 180e-6\nrank_phase_seconds phase=exposed_communication = 25e-6");
}

#[test]
fn each_rank_has_its_latest_trace_under_the_jobs_folder() {
    let tree = Tree::new();
    tree.write_aged("job/iteration_10/rank0_trace.json.gz", gzip(trace(0, &[1, 2], true)), 900);
    tree.write_aged("job/iteration_5/rank0_trace.json.gz", gzip(trace(0, &[3], true)), 800);
    tree.write_aged("job/iteration_5/rank1_trace.json", trace(1, &[30], true), 800);
    tree.dump("").assert_has(
        "rank_phase_seconds experiment=job file= rank=0 phase=exposed_communication = 2e-6
         rank_phase_seconds experiment=job rank=1 phase=exposed_communication = 30e-6
         file_clashing_series = none\nfinding = none",
    );
}

#[test]
fn a_half_written_trace_is_not_ready_and_a_bad_event_costs_itself() {
    let whole = trace(0, &[5], true);
    for bytes in [whole.clone().into_bytes(), gzip(&whole)] {
        dump_file(&bytes[..bytes.len() - 12])
            .scrape()
            .assert_has("rank_step_seconds = none\nfiles state=not_ready = 1\nfile_problem = none");
        assert_cuts_change_nothing("trace", &bytes);
    }
    let with_numbers = whole.replacen("\"ph\"", "\"x\": [-1.5e-3, 2E+1, true], \"ph\"", 1);
    for cut in 2..with_numbers.len() {
        let (start, end) = with_numbers.as_bytes().split_at(cut);
        assert!(read_in_parts(&[start, end]) == read_in_parts(&[with_numbers.as_bytes()]), "cut at {cut}");
    }
    let run = dump_file(whole.replacen("process_name", "quote\"inside", 1));
    run.scrape().assert_has("rank_step_seconds = 80e-6\nfile_rejected_rows = 1");
    run.assert_logged_once(":2: row left out");
    dump_file("{\"traceEvents\": [{\"ph\": \"B\"}]}").scrape().assert_has("files state=unrecognised = 1");
    dump_file(gzip([0, 1, 2, 3].repeat(1 << 20))).scrape().assert_has("files state=binary = 1");
}

#[test]
fn traces_of_two_jobs_in_one_folder_are_a_clash() {
    let tree = Tree::with(&[("bert.json", &trace(0, &[1], true)), ("llama.json", &trace(0, &[2], true))]);
    assert_eq!(tree.dump("").labels("file_clashing_series", "path"), [tree.text("bert.json")]);
}

#[test]
fn a_table_with_a_step_column_keeps_each_layout() {
    let columns = "computing,communication_not_overlapped,overlapped,free,stage,bubble";
    for (keys, cells) in [("rank_id", "0"), ("type,index", "rank,0")] {
        let table = format!("config,step,{keys},{columns}\na,7,{cells},9,1,0,1,30,0\nb,7,{cells},5,1,0,1,20,0\n");
        dump_file(table)
            .scrape()
            .assert_has("config_step_seconds config=a = 30e-6\nconfig_step_seconds config=b = 20e-6");
    }
}

#[test]
fn an_event_that_is_never_closed_costs_itself_and_a_flood_of_them_the_trace() {
    let good = trace(0, &[1; 20], true);
    let (start, events) =
        good.split_at(good.find("traceEvents").and_then(|at| Some(at + good[at..].find('[')? + 1)).unwrap());
    let damaged = |events_before: &str| dump_file(format!("{start}{events_before}{events}\n!"));
    let scrape = damaged(r#"{"ph":"X","args":{"Input Dims":[[8,4,"#).scrape();
    assert_eq!(scrape.one("rank_step_seconds"), dump_file(&good).scrape().one("rank_step_seconds"));
    assert_eq!(scrape.one("file_rejected_rows"), 1.0);
    let flood = format!(r#"{{"ph":"X","note":"{}","a":[1,"#, "x".repeat(20_000)).repeat(400) + "!,";
    damaged(&format!(r#"{{"ph":"X","cat":"kernel","ts":1,"dur":1}},{flood}"#))
        .assert_logged_once("the trace is not valid JSON");
}

#[test]
fn only_a_ranks_latest_profile_is_judged() {
    let ratio = |yesterday: (u32, u32), today: (u32, u32)| {
        let tree = Tree::new();
        for (folder, day, (step, compute)) in [("base", 1, (5, 100)), ("job", 2, yesterday), ("job", 3, today)] {
            let folder = format!("{folder}/n_7_2026010{day}000000000_ascend_pt");
            tree.write_aged(format!("{folder}/profiler_info_0.json"), "{}\n", 3600);
            tree.write_aged(format!("{folder}/step_trace_time.csv"), steps(step, compute), 3600);
        }
        tree.write_aged("job/n_8_20260102000000000_ascend_pt/profiler_info_1.json", "{}\n", 3600);
        tree.write_aged(
            "job/n_8_20260102000000000_ascend_pt/step_trace_time.csv",
            steps(yesterday.0, yesterday.1),
            3600,
        );
        dump(&[&tree.text("job"), "--baseline", &tree.text("base")]).scrape().one("training_slowdown_ratio")
    };
    assert_close(ratio((5, 900), (5, 100)), 1.0);
    assert!(ratio((500, 100), (5, 900)) > 1.5);
}
