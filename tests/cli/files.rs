//! Files in every form, as people really save them.

use crate::harness::*;

const CLEAN: &str = "task,job_id,start_time,end_time,wall_s,peak_mem_mb,ok\n\
                     café,1,1767312000,1767313235,1234.5,2500,1\n\
                     café,2,1768521600,1768521660,60,1.25,1\n";

fn advise_text(input: impl AsRef<[u8]>) -> Run {
    run(&["advise", "-", "--json"], input)
}

#[test]
fn every_htcondor_form_gives_the_same_updates_and_so_do_all_together() {
    let forms = [
        "history.gz",
        "condor_history.long.gz",
        "condor_history.json.gz",
        "condor_history.jsonl",
        "per_job_history",
        "adstash.json.gz",
    ];
    let together = run(&[&["advise", "--json"][..], &forms].concat(), "");
    assert!(together.stderr.contains("426 records read: 68 used, 340 repeated, 18 skipped, 0 rejected"));
    for form in forms {
        assert_eq!(run(&["advise", "--json", form], "").lines(), together.lines(), "{form}");
    }
    let updates = together.lines();
    assert_eq!(
        updates.iter().map(|update| update["jobs"]["succeeded"].as_i64().unwrap()).collect::<Vec<_>>(),
        [24, 12, 21]
    );
    assert_eq!(updates[1]["task"], "user1/nightly-sim/payload");
}

#[test]
fn percentiles_of_real_jobs_are_within_a_hundredth_of_the_exact_ones() {
    let ads = include_str!("../samples/condor_history.jsonl")
        .lines()
        .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let ads: Vec<_> =
        ads.filter(|ad| ad["CRAB_ReqName"].is_string() && ad["JobStatus"] == 4 && ad["ExitCode"] == 0).collect();
    let update = &run(&["advise", "--json", "condor_history.jsonl"], "").lines()[0];
    for (field, attribute, unit) in
        [("wall_s", "LastRemoteWallClockTime", 1.0), ("memory_mb", "ResidentSetSize_RAW", 1024.0)]
    {
        let mut values: Vec<f64> = ads.iter().map(|ad| ad[attribute].as_f64().unwrap() / unit).collect();
        values.sort_by(f64::total_cmp);
        for (name, rank) in [("p50", 12), ("p95", 23), ("p99", 24), ("max", 24)] {
            assert!((update["percentiles"][field][name].as_f64().unwrap() / values[rank - 1] - 1.0).abs() < 0.01);
        }
    }
}

#[test]
fn epoch_history_is_refused_with_the_remedy() {
    for form in ["epoch_history.gz", "condor_history_epochs.jsonl.gz"] {
        let result = run(&["advise", form], "");
        assert!(result.code == 1 && result.stderr.contains("use the job history"), "{}", result.stderr);
    }
}

#[test]
fn csv_as_spreadsheets_save_it_gives_the_clean_result() {
    let header = "Task;Job ID;START_TIME;End Time;Wall (s);peak mem mb;OK;Notes\r\n";
    let variants = [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " , "),
        format!("Jobs of January\n\n,,,\n{}\n,,,,,,\n\n", CLEAN.replace("\ncafé,2", "\n\ncafé,2")),
        format!("{CLEAN}{CLEAN}"),
        CLEAN.replace("2500", "\"2,500\""),
        format!(
            "sep=;\r\n{header}café;1;02.01.2026 00:00;02.01.2026 00:20:35;1.234,5;2.500;TRUE;\"two\r\nlines\"\r\ncafé;2;16.01.2026 00:00;16.01.2026 00:01;60;1,25;yes;\r\n"
        ),
        format!(
            "{header}café;1;1/2/2026 12:00 AM;1/2/2026 12:20:35 AM;1 234.5;2500;1;\ncafé;2;1/16/2026 0:00;1/16/2026 0:01;60;1.25;;5\" disk\n"
        ),
    ];
    let clean = advise_text(CLEAN).lines();
    assert_eq!(
        clean[0]["percentiles"]["memory_mb"],
        serde_json::json!({"p50": 1.25, "p95": 2500, "p99": 2500, "max": 2500})
    );
    for variant in variants {
        assert_eq!(advise_text(&variant).lines(), clean, "{variant}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(advise_text(utf16).lines(), clean);
}

#[test]
fn what_is_ambiguous_or_wrong_in_csv_is_named() {
    let cases: [(&[u8], &str); 8] = [
        (
            b"task;job_id;end_time;wall_s\nt;1;1767312000;1.234\n",
            "line 2: wall_s is \"1.234\", which is ambiguous: set records.decimal_mark",
        ),
        (b"task,job_id,end_time,wall_s\nt,1,01/02/2026,60\n", "records.date_order"),
        (b"task,job_id,end_time,wall_s\nt,1,1.77E+09,60\n", "cut its digits"),
        (b"task,job_id,end_time,wall_s\nt,1,46024.5,60\n", "end_time is not a date"),
        (b"task,job_id,end_time,wall_s\nt,1,1767312000,60,5\n", "the row has 5 cells and the header 4"),
        (b"task,job_id,end_time,wall_s,Wall_S\n", "two columns are named wall_s"),
        (b"task,job_id,wall_s\nt,1,60\n", "end_time is missing"),
        (b"task,job_id,end_time,wall_s\ncaf\xe9,1,1767312000,60\n", "save the file as UTF-8"),
    ];
    for (input, expected) in cases {
        let result = advise_text(input);
        assert!(result.code == 1 && result.stderr.contains(expected), "{}", result.stderr);
    }
    assert_eq!(
        run(&["advise", "-", "--json", "--set", "records.decimal_mark=comma"], cases[0].0).lines()[0]["percentiles"]["wall_s"]
            ["max"],
        1234
    );
}

#[test]
fn a_stray_quote_costs_one_row() {
    let result = advise_text(CLEAN.replacen("café,1", "\"oops,9,1,1,1,1,1\ncafé,1", 1));
    assert_eq!(result.lines(), advise_text(CLEAN).lines());
    assert!(result.stderr.contains("first at -:2: a quote is not closed"));
}

#[test]
fn json_in_any_layout_gives_the_same_result() {
    let jobs = baseline();
    let pretty: Vec<String> = jobs.iter().map(|job| serde_json::to_string_pretty(job).unwrap()).collect();
    let layouts = [
        format!("\u{feff}{}", json_lines(&jobs).replace('\n', "\r\n\r\n")),
        serde_json::to_string(&jobs).unwrap(),
        serde_json::to_string_pretty(&jobs).unwrap(),
        format!("[\n{}]\n", json_lines(&jobs).replace('\n', ",\n")),
        pretty.concat(),
        json_lines(&jobs[..100]).trim_end().to_owned() + &json_lines(&jobs[100..]),
    ];
    for layout in layouts {
        let result = advise_text(&layout);
        assert_eq!(result.lines(), [advise(&jobs)]);
        assert!(result.stderr.contains("200 records read: 200 used"), "{}", result.stderr);
    }
}

#[test]
fn a_poison_record_is_refused_alone() {
    let with_task =
        |task: &str| with(&ad(999, 0, 60, 100), serde_json::json!({"CRAB_ReqName": task})).to_string().into_bytes();
    let poisons: [(Vec<u8>, &str); 10] = [
        (format!(r#"{{"a": "{}"}}"#, "x".repeat(30 << 20)).into(), "too_large"),
        (br#"{"GlobalJobId": "cut off"#.into(), "malformed"),
        (br#"{"a": 1,"#.into(), "malformed"),
        (br#"{"a": {"b": 1}"#.into(), "malformed"),
        (b"\xff\xc0 bad".into(), "malformed"),
        (format!(r#"{{"a": {}{}}}"#, "[".repeat(100_000), "]".repeat(100_000)).into(), "too_deep"),
        (b"null".into(), "malformed"),
        (b"{}".into(), "unknown_format"),
        (with_task(&"x".repeat(5000)), "bad_name"),
        (with_task("a\nb"), "bad_name"),
    ];
    let jobs = series(0, 10, 600, 100);
    for (poison, fault) in poisons {
        for line in [0, 5] {
            let result = advise_text(
                [json_lines(&jobs[..line]).as_bytes(), &poison, b"\n", json_lines(&jobs[line..]).as_bytes()].concat(),
            );
            assert_eq!(result.lines(), [advise(&jobs)], "{fault}");
            assert!(
                result.stderr.contains(&format!("1 rejected ({fault}), first at -:{}:", line + 1)),
                "{}",
                result.stderr
            );
        }
    }
}

#[test]
fn a_truncated_archive_loses_only_its_end() {
    let whole = include_bytes!("../samples/history.gz");
    let result = advise_text(&whole[..whole.len() * 2 / 3]);
    assert!(
        result.lines().len() == 3 && result.stderr.contains("the rest of the file cannot be read"),
        "{}",
        result.stderr
    );
}

#[test]
fn a_missing_file_is_named() {
    let result = run(&["advise", "history.gz", "no-such-file"], "");
    assert!(result.code == 1 && result.stdout.is_empty() && result.stderr.contains("no-such-file"));
}

#[test]
fn old_records_expire_only_if_an_age_is_set() {
    assert_eq!(advise_text(CLEAN).code, 0);
    let result = run(&["advise", "-", "--set", "window.max_age=30d"], CLEAN);
    assert!(result.code == 1 && result.stderr.contains("2 skipped (expired)"));
}

#[test]
fn a_flood_of_one_job_tasks_spares_an_active_one() {
    let flood: String = (0..3000)
        .map(|id| format!("{{\"task\":\"t{id}\",\"job_id\":1,\"end_time\":{},\"wall_s\":5}}\n", EPOCH_S + 900_000 + id))
        .collect();
    let updates =
        run(&["advise", "-", "--json", "--set", "window.max_tasks=100"], json_lines(&baseline()) + &flood).lines();
    assert!(updates.len() <= 100 && updates.contains(&advise(&baseline())));
}

fn numbered_rows(note_of: impl Fn(usize) -> &'static str) -> String {
    let row = |id: usize| format!("fit,{id},{},60,{}\n", EPOCH_S + id as i64, note_of(id));
    "task,job_id,end_time,wall_s,note\n".to_owned() + &(1..=300).map(row).collect::<String>()
}

#[test]
fn a_stray_quote_that_a_later_one_closes_costs_one_row() {
    let result = advise_text(numbered_rows(|id| match id {
        11 => "\"oops",
        91 => "\"fine\"",
        _ => "",
    }));
    assert!(
        result.stderr.contains("299 used") && result.stderr.contains("-:12: a quote is not closed"),
        "{}",
        result.stderr
    );
}

#[test]
fn line_ends_may_be_mixed() {
    let mixed = numbered_rows(|_| "").replace('\n', "\r").replacen('\r', "\n", 1);
    assert!(advise_text(mixed).stderr.contains("300 records read: 300 used"));
}

#[test]
fn an_archive_with_a_wrong_checksum_is_refused_however_small() {
    use std::io::Write;
    for text in [CLEAN.to_owned(), json_lines(&baseline()), numbered_rows(|_| "").repeat(20)] {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        let mut archive = encoder.finish().unwrap();
        let checksum = archive.len() - 8;
        archive[checksum] ^= 1;
        let result = advise_text(archive);
        assert!(result.code == 1 && result.stderr.contains("checksum"), "{}", result.stderr);
    }
}

#[test]
fn ads_with_no_line_between_them_are_told_apart() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/per_job_history")).unwrap();
    let ads: Vec<String> = files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let unsorted = |ad: &String| ad.lines().rev().map(|line| format!("{line}\n")).collect::<String>();
    let apart = run(&["advise", "--json", "per_job_history"], "").lines();
    assert_eq!(advise_text(ads.concat()).lines(), apart);
    assert_eq!(advise_text(ads.iter().map(unsorted).collect::<String>()).lines(), apart);

    // The name that only the second ad has comes before any that they share.
    let ad = |id: u32| {
        format!(
            "ClusterId = {id}\nCmd = \"a\"\nEnteredCurrentStatus = {EPOCH_S}\nExitCode = 0\nJobStatus = 4\nProcId = 0\n"
        )
    };
    let second = format!("Chirp_CRAB3_Job_ExitCode = 1\n{}", ad(2).replace("\"a\"", "\"b\""));
    let updates = advise_text(ad(1) + &second).lines();
    assert_eq!([&updates[0]["jobs"]["succeeded"], &updates[1]["jobs"]["failed"]], [1, 1]);
}

#[test]
fn settings_count_on_both_sides_of_a_command() {
    let outer_mistake = run(&["--set", "bogus=1", "advise", "-", "--set", "policy.min_jobs=1"], CLEAN);
    assert!(outer_mistake.code != 0 && outer_mistake.stderr.contains("bogus"), "{}", outer_mistake.stderr);
    let both = run(&["--set", "policy.name=crab", "advise", "-", "--json", "--set", "policy.name=tovar"], CLEAN);
    assert_eq!(both.lines()[0]["policy"], "tovar");
}
