//! What each kind of reading does to memory, with values worked out by hand.

use super::*;
use crate::model::amounts::ReadingKind::{self, *};
use crate::model::sample::{Outcome, Sample};
use crate::model::sizes::Space;
use crate::model::values::Measure;

/// Successes that asked for 4,000 MB.
fn jobs(count: usize, kind: ReadingKind, used_mb: f64) -> Vec<Sample> {
    let mut job = Sample::default();
    (job.readings.memory, job.amounts.time.used_s) = (kind, Measure::new(60.0));
    (job.amounts.memory.used, job.amounts.memory.requested) = (Measure::new(used_mb), Measure::new(4000.0));
    vec![job; count]
}

fn memory_in(system: System, groups: &[Vec<Sample>]) -> Part<Space> {
    let timed = |(number, job): (u32, Sample)| Sample {
        job: number.into(),
        start_s: 600 * number,
        end_s: 600 * number + 60,
        ..job
    };
    let finished: Vec<Sample> = (1..).zip(groups.concat()).map(timed).collect();
    let jobs = Jobs { clock_s: finished.last().unwrap().end_s, finished, ..Jobs::default() };
    let (config, watermarks, key) = (&PolicyConfig::default(), &Watermarks::default(), &TaskKey::new(system, "t"));
    Subject { jobs: &jobs, config, watermarks, key }.advise(&mut Trail::default()).parts.memory
}

/// The single request and the first rung.
fn memory_mb(groups: &[Vec<Sample>]) -> Result<(Option<u32>, u32), Abstention> {
    memory_in(System::Htcondor, groups).value.map(|memory| (memory.request_mb, memory.ladder_mb[0]))
}

#[test]
fn samples_start_a_ladder_and_only_peaks_lower_the_single_request() {
    // 900 + 5% and 900 + 25, each rounded up to 50.
    assert_eq!(memory_mb(&[jobs(300, Peak, 900.0)]), Ok((Some(950), 950)));
    assert_eq!(memory_mb(&[jobs(300, Sampled, 900.0)]), Ok((None, 950)));
    assert_eq!(memory_in(System::Htcondor, &[jobs(300, Sampled, 900.0)]).why_no_request, Some(Abstention::NoPeaks));
}

#[test]
fn samples_start_no_ladder_where_a_kill_is_final() {
    assert_eq!(memory_in(System::Dirac, &[jobs(300, Sampled, 900.0)]).value, Err(Abstention::NoPeaks));
}

#[test]
fn a_crowd_of_low_samples_hides_no_peak_and_a_high_sample_raises() {
    let groups = [jobs(1, Peak, 2000.0), jobs(200, Peak, 900.0), jobs(5000, Sampled, 20.0)];
    assert_eq!(memory_mb(&groups).unwrap().0, Some(2100));
    assert_eq!(memory_mb(&[jobs(10, Sampled, 6000.0)]).unwrap().0, Some(6300));
}

#[test]
fn a_capped_figure_lowers_nothing_and_raises_nothing() {
    assert_eq!(memory_mb(&[jobs(300, Capped, 128.0)]), Err(Abstention::NoPeaks));
    assert_eq!(memory_mb(&[jobs(300, Peak, 900.0), jobs(100, Capped, 4096.0)]), Ok((Some(4000), 4000)));
    assert_eq!(memory_mb(&[jobs(300, Peak, 900.0), jobs(100, Capped, 128.0)]), Ok((Some(950), 950)));
    assert_eq!(memory_mb(&[jobs(300, NotMeasured, 30.0)]), Err(Abstention::TooFewJobs));
}

#[test]
fn a_kill_counts_at_the_slot_that_was_cut_for_it_and_not_at_an_old_claim() {
    let first_mb_after_kills_in = |slot_mb: f64| {
        let mut killed = jobs(5, Sampled, 20.0);
        for job in &mut killed {
            job.outcome = Outcome::MemoryKilled;
            (job.amounts.memory.granted, job.amounts.memory.provisioned) = (Measure::new(50.0), Measure::new(slot_mb));
        }
        memory_mb(&[killed]).unwrap().1
    };
    // 1.5 x 128 and 1.5 x 50, rounded up.
    assert_eq!([128.0, 4096.0].map(first_mb_after_kills_in), [200, 100]);
}
