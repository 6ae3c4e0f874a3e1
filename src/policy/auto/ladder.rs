//! The cheapest sequence of attempts: Tovar's minimum waste, for any number of attempts.

/// With the request itself, a job that fits its request needs at most three starts.
const MAX_RUNGS_BELOW_REQUEST: usize = 2;

/// The time that jobs spend needing exactly this much.
#[derive(Clone, Copy, Debug)]
pub struct Demand {
    pub mb: u32,
    pub time_s: f64,
}

/// The cheapest way to serve the demands from some index on.
#[derive(Clone, Copy)]
struct Plan {
    cost: f64,
    /// The index of the demand whose amount is tried first.
    first: usize,
}

/// `demands` rise, and the last is no less than `request_mb`. An attempt is charged for the whole
/// time of every job that reaches it.
pub fn cheapest(demands: &[Demand], request_mb: Option<u32>) -> Vec<u32> {
    let is_below_request = |index: usize| Some(demands[index].mb) < request_mb;
    // plans[from][left] is for the demands from `from` on, with `left` rungs below the request to spend.
    let mut plans = vec![[Plan { cost: 0.0, first: 0 }; MAX_RUNGS_BELOW_REQUEST + 1]; demands.len() + 1];
    let mut time_from_here_s = 0.0;
    for from in (0..demands.len()).rev() {
        time_from_here_s += demands[from].time_s;
        for left in 0..=MAX_RUNGS_BELOW_REQUEST {
            let mut best = Plan { cost: f64::INFINITY, first: demands.len() - 1 };
            // From the top down, so that a tie goes to the larger attempt.
            for first in (from..demands.len()).rev() {
                let Some(left_after) = left.checked_sub(is_below_request(first).into()) else { break };
                let cost = f64::from(demands[first].mb) * time_from_here_s + plans[first + 1][left_after].cost;
                if cost < best.cost {
                    best = Plan { cost, first };
                }
            }
            plans[from][left] = best;
        }
    }

    let mut ladder_mb = Vec::new();
    let (mut from, mut left) = (0, MAX_RUNGS_BELOW_REQUEST);
    while from < demands.len() {
        let first = plans[from][left].first;
        ladder_mb.push(demands[first].mb);
        left -= usize::from(is_below_request(first));
        from = first + 1;
    }
    ladder_mb
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ladder(demands: &[(u32, f64)], request_mb: Option<u32>) -> Vec<u32> {
        cheapest(&demands.iter().map(|&(mb, time_s)| Demand { mb, time_s }).collect::<Vec<_>>(), request_mb)
    }

    #[test]
    fn a_small_first_attempt_is_made_only_where_it_pays() {
        // 100 x 10 + 1000 x 1 = 2,000 against 10,000; then 900 x 10 + 1000 x 2 = 11,000 against 10,000.
        assert_eq!(ladder(&[(100, 9.0), (1000, 1.0)], None), [100, 1000]);
        assert_eq!(ladder(&[(900, 8.0), (1000, 2.0)], None), [1000]);
        assert_eq!(ladder(&[(100, 90.0), (110, 2.0), (1000, 9.0), (10_000, 1.0)], None), [110, 1000, 10_000]);
    }

    #[test]
    fn no_more_than_two_attempts_are_below_the_request() {
        let demands = [(100, 1000.0), (400, 100.0), (1600, 10.0), (6400, 1.0)];
        assert_eq!(ladder(&demands, Some(1600)), [100, 400, 1600, 6400]);
        assert_eq!(ladder(&demands, Some(6400)), [100, 400, 6400]);
    }
}
