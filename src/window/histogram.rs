//! Runtime and memory histograms.
//!
//! A resident pair would cost 16 KB a task, so each thread refills one histogram on demand.

use std::cell::RefCell;

use hdrhistogram::Histogram;

/// Values are recorded in hundredths, so that short jobs keep their two digits as well.
const UNITS_PER_ONE: f64 = 100.0;
/// For so few, a sort finds the same buckets sooner than a walk through the histogram.
const MAX_VALUES_TO_SORT: usize = 128;

thread_local! {
    static HISTOGRAM: RefCell<Histogram<u32>> = RefCell::new(Histogram::new(2).expect("two digits are allowed"));
}

/// Nearest-rank percentiles to within 1%, each a value that a job really had. `None` without values.
pub fn percentiles<const N: usize>(values: &[f64], percents: [u32; N]) -> Option<[f64; N]> {
    let units = |value: f64| (value * UNITS_PER_ONE) as u64;
    let tops = HISTOGRAM.with_borrow_mut(|histogram| {
        let rank = |percent: u32| (values.len() * percent as usize).div_ceil(100);
        if (1..=MAX_VALUES_TO_SORT).contains(&values.len()) {
            let mut sorted: Vec<u64> = values.iter().map(|value| units(*value)).collect();
            sorted.sort_unstable();
            return Some(percents.map(|percent| histogram.highest_equivalent(sorted[rank(percent).max(1) - 1])));
        }
        histogram.reset();
        for value in values {
            histogram.record(units(*value)).expect("the histogram grows as needed");
        }
        // Half a rank below the wanted one, so that rounding cannot move it to the next.
        let quantile = |percent: u32| (rank(percent) as f64 - 0.5) / values.len() as f64;
        (!values.is_empty()).then(|| percents.map(|percent| histogram.value_at_quantile(quantile(percent))))
    })?;
    let mut found = [0.0_f64; N];
    for value in values {
        for (top, found) in tops.iter().zip(&mut found) {
            if units(*value) <= *top && value > found {
                *found = *value;
            }
        }
    }
    Some(found)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn percentiles_are_within_a_hundredth_of_the_exact_ones(mut values in prop::collection::vec(1.0..1e6, 1..300)) {
            let found = percentiles(&values, [50, 95, 99, 100]).unwrap();
            values.sort_by(f64::total_cmp);
            for (percent, found) in [50, 95, 99, 100].into_iter().zip(found) {
                let exact = values[(values.len() * percent).div_ceil(100) - 1];
                prop_assert!(exact <= found && found <= exact * 1.01);
            }
        }
    }
}
