//! The cheapest sequence of memory attempts: Tovar's minimum waste, for any number of attempts.

/// `needs` holds `(memory, time)`: the time that jobs spend needing exactly that much memory,
/// by rising memory. An attempt is charged for the whole time of every job that reaches it.
pub fn cheapest(needs: &[(u32, f64)]) -> Vec<u32> {
    // plan[i] is the cost of serving the jobs from i on, and the index of the first attempt.
    let mut plan = vec![(0.0, 0); needs.len() + 1];
    let mut time_from_here = 0.0;
    for from in (0..needs.len()).rev() {
        time_from_here += needs[from].1;
        let options =
            (from..needs.len()).rev().map(|at| (f64::from(needs[at].0) * time_from_here + plan[at + 1].0, at));
        plan[from] = options.min_by(|a, b| a.0.total_cmp(&b.0)).expect("the range is not empty");
    }
    let mut ladder = Vec::new();
    let mut from = 0;
    while from < needs.len() {
        ladder.push(needs[plan[from].1].0);
        from = plan[from].1 + 1;
    }
    ladder
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_first_attempt_is_made_only_where_it_pays() {
        // 100 x 10 + 1000 x 1 = 2,000 against 10,000; then 900 x 10 + 1000 x 2 = 11,000 against 10,000.
        assert_eq!(cheapest(&[(100, 9.0), (1000, 1.0)]), [100, 1000]);
        assert_eq!(cheapest(&[(900, 8.0), (1000, 2.0)]), [1000]);
        assert_eq!(cheapest(&[(100, 90.0), (110, 2.0), (1000, 9.0), (10_000, 1.0)]), [110, 1000, 10_000]);
    }
}
