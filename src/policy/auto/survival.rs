//! The Kaplan-Meier estimate of how long jobs run, when some are only known to run *at least* so long.

#[derive(Debug, PartialEq)]
pub struct Tail {
    pub duration: f64,
    /// The share of jobs that outlast it.
    pub share_beyond: f64,
}

/// The first duration that at most `wanted_share` of jobs outlast or, if the evidence ends before
/// that, the longest duration seen. Both lists are sorted in place, and `durations` is not empty.
pub fn tail(durations: &mut [f64], lower_bounds: &mut [f64], wanted_share: f64) -> Tail {
    durations.sort_unstable_by(f64::total_cmp);
    lower_bounds.sort_unstable_by(f64::total_cmp);
    let mut share = 1.0;
    let mut num_passed = 0;
    for (index, duration) in durations.iter().enumerate() {
        while lower_bounds.get(num_passed).is_some_and(|bound| bound < duration) {
            num_passed += 1;
        }
        let num_at_risk = durations.len() - index + lower_bounds.len() - num_passed;
        share *= 1.0 - 1.0 / num_at_risk as f64;
        if share <= wanted_share {
            return Tail { duration: *duration, share_beyond: share };
        }
    }
    Tail { duration: durations[durations.len() - 1], share_beyond: share }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lower_bound_passes_its_weight_on_to_longer_jobs() {
        // 3/4 outlast 1. The bound at 1.5 leaves, so half of those outlast 2, as the bound at 9 does.
        assert_eq!(tail(&mut [2.0, 1.0], &mut [9.0, 1.5], 0.01), Tail { duration: 2.0, share_beyond: 0.375 });
        assert_eq!(tail(&mut [4.0, 3.0, 2.0, 1.0], &mut [], 0.5).duration, 2.0);
    }
}
