//! What `jobsizer local` does while it still reads the history.

use std::fs;

use super::*;

#[test]
fn a_held_job_is_rescued_and_sigterm_is_obeyed_before_the_history_has_been_read() {
    const EDIT: [&str; 2] = ["--mode", "edit"];
    // HTCondor 23 has no retry, so the job waits on hold for the agent.
    let pool = Pool::start(ENFORCE_MEMORY, &[("CONDOR_SUITE", "trixie")]);
    add_to_history(&pool, &past_jobs(&pool_user(&pool), "b", 0..40, 30));
    let mut local = start(&pool, &EDIT);
    let job = "batch_name = b\nrequest_memory = 2000\nshould_transfer_files = yes\narguments = 300 60";
    let [grown, waiting] = [(); 2].map(|()| pool.submit(&format!("{job}\n+Go = false\nrequirements = MY.Go"), 1));
    wait_for_queue(&pool, "true", &["RequestMemory < 256"], &["true"]);
    local.stop();
    pool.tool("condor_qedit", &[&grown, "Go", "true"]);
    pool.tool("condor_reschedule", &[]);
    let is_grown = format!("ClusterId == {grown}");
    wait_for_queue(&pool, &is_grown, &["JobStatus"], &["5"]);

    // Rotations that take many minutes to read, and little room.
    let mut archive = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    archive.write_all("ClusterId = 1\nJobStatus = 1\n***\n".repeat(100_000).as_bytes()).unwrap();
    let archive = archive.finish().unwrap();
    for number in 0..2000 {
        let mut own = flate2::write::GzEncoder::new(archive.clone(), flate2::Compression::fast());
        own.write_all(format!("ClusterId = {number}\nJobStatus = 1\n***\n").as_bytes()).unwrap();
        fs::write(pool.dir.join(format!("spool/history.{number}.gz")), own.finish().unwrap()).unwrap();
    }

    let mut local = Process::spawn(command(&pool, BINARY, &[&LOCAL[..], &EDIT].concat()), &pool.dir.join("local"));
    wait_for_queue(&pool, &is_grown, &["JobStatus == 5", "RequestMemory > 256"], &["false true"]);
    assert_eq!(local.get("/readyz").0, 503);
    local.stop();
    assert!(!local.log().contains("caught up"));
    assert_eq!(pool.tool("condor_q", &[&waiting, "-af", "RequestMemory < 256"]).trim(), "true", "an edit was undone");
}
