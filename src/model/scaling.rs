//! Amdahl's law.

pub fn efficiency(serial_fraction: f64, cores: u16) -> f64 {
    1.0 / (1.0 + serial_fraction * f64::from(cores - 1))
}

/// The wall time on `to` cores, for each unit of it on `from` cores.
pub fn wall_ratio(serial_fraction: f64, from: u16, to: u16) -> f64 {
    let speed = |cores: u16| f64::from(cores) * efficiency(serial_fraction, cores);
    speed(from) / speed(to)
}
