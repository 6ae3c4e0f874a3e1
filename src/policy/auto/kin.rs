//! What near kin may lend.

use foldhash::HashMap;

use crate::model::kin::KinFamily;
use crate::model::resource::{PerResource, Resource};
use crate::model::values::NameHash;
use crate::policy::evidence::{Claim, Evidence, WindowPart};
use crate::policy::steps::{quantile, quantile_of, smallest_that_matters};
use crate::policy::{Abstention, Advice};

/// It takes this many names to show that `step2` counts runs, and is not another program than `step1`.
const MIN_MEMBERS_WITH_DOUBTFUL_NUMBERS: usize = 3;
/// Members agree if their medians lie within this factor, times what chance adds.
const AGREEMENT_FACTOR: f64 = 1.5;
/// The factor by which single jobs of one task commonly differ. Medians of n jobs differ by its power 1/√n: by 4 for
/// one job, by 2 for four, and by 1.15 for a hundred.
const SPREAD_OF_SINGLE_JOBS: f64 = 4.0;

/// Near kin lend a resource only if they needed about as much of it as one another.
pub fn withhold_where_members_disagree(advice: &mut Advice, family: KinFamily, evidence: &PerResource<Vec<Evidence>>) {
    for resource in [Resource::WallTime, Resource::Memory, Resource::Disk] {
        let Some(reason) = disagreement(&evidence[resource], resource, family.has_doubtful_numbers()) else { continue };
        // Members that differ in length are different programs, which need not scale alike.
        let withheld = std::iter::once(resource).chain((resource == Resource::WallTime).then_some(Resource::Cores));
        for resource in withheld {
            advice.parts.withhold(resource, Abstention::KinDisagree, reason.clone());
            advice.segments.iter_mut().for_each(|segment| segment.sizes.withhold(resource, Abstention::KinDisagree));
        }
    }
}

fn disagreement(evidence: &[Evidence], resource: Resource, is_doubtful: bool) -> Option<String> {
    let min_members = if is_doubtful { MIN_MEMBERS_WITH_DOUBTFUL_NUMBERS } else { 1 };
    let mut needs_by_member: HashMap<Option<NameHash>, Vec<f64>> = HashMap::default();
    let mut newest_member = None;
    for evidence in evidence.iter().filter(|it| it.claim != Claim::AtLeast && it.part == WindowPart::Ended) {
        let need = evidence.amount.max(smallest_that_matters(resource));
        needs_by_member.entry(evidence.job.member).or_default().push(need);
        newest_member = evidence.job.member;
    }
    let num_members = needs_by_member.len();
    if (1..min_members).contains(&num_members) {
        return Some(format!(
            "too few kin: {num_members} with such names, {min_members} needed to show that they are alike"
        ));
    }
    let newest_median = quantile(needs_by_member.get_mut(&newest_member)?, 500)?;
    let usual_num_jobs = quantile_of(needs_by_member.values().map(|needs| needs.len() as f64), 500)?;
    let mut medians: Vec<f64> = needs_by_member.values_mut().filter_map(|needs| quantile(needs, 500)).collect();
    let (low, high) = (quantile(&mut medians, 100)?, quantile(&mut medians, 900)?.max(newest_median));
    // Where the members may be different programs, nothing is put down to chance.
    let by_chance = if is_doubtful { 1.0 } else { SPREAD_OF_SINGLE_JOBS.powf(1.0 / usual_num_jobs.sqrt()) };
    let allowed_factor = AGREEMENT_FACTOR * by_chance;
    let unit = resource.entry().unit;
    (high > allowed_factor * low)
        .then(|| format!("the {num_members} tasks of this family differ too much: from {low:.0} to {high:.0} {unit}"))
}
