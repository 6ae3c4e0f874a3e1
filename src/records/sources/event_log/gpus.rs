//! The rows for GPUs in an event's table of resources.

use super::Event;
use crate::model::amounts::GpuAmounts;
use crate::records::syntax::event_log as syntax;

/// `None` for a job that asked for none, even if its slot came with some.
pub fn amounts(event: &Event, has_allocated_column: bool) -> Option<GpuAmounts<Option<f64>>> {
    let row = event.find(|line| syntax::amounts(line, label_of(line, "GPUs")?, has_allocated_column))?;
    let requested = row.request.filter(|count| *count > 0.0)?;
    // Nothing is requested or allocated in this row, so its only figure is the use.
    let memory_used_mb = event.find(|line| {
        label_of(line, "GPUsMemory")?;
        line.split_once(':')?.1.split_whitespace().next()?.parse().ok()
    });
    let granted = row.allocated.filter(|count| *count > 0.0);
    Some(GpuAmounts { busy: row.usage, requested: Some(requested), granted, memory_used_mb, memory_requested_mb: None })
}

/// The log spells a resource as the machine's configuration does: `GPUs` or `Gpus`.
fn label_of<'l>(line: &'l str, name: &str) -> Option<&'l str> {
    line.split_whitespace().next().filter(|label| label.eq_ignore_ascii_case(name))
}
