//! A request as a block for `nextflow.config`.
//!
//! Each directive in the block replaces the pipeline's own, for every attempt. So one that would not change is not
//! written, and in any other the later attempts get what the pipeline gave.

use super::remarks::remark;
use crate::model::resource::Resource;
use crate::plan::history::{Attempts, Shared};
use crate::plan::recommendation::Recommendation;

const DIRECTIVES: [Resource; 3] = [Resource::Cores, Resource::WallTime, Resource::Memory];

pub fn config_lines(process: &str, request: &Recommendation) -> Vec<String> {
    Block::new(process, request, false).lines()
}

/// `FASTQC` for `QC:FASTQC`. A selector with that name selects the process too.
pub fn simple_name(process: &str) -> Option<&str> {
    process.rsplit_once(':').map(|(_, name)| name)
}

/// The block, and one for each process whose [`simple_name`] is `process`. Those take precedence, and set all that it does.
pub fn config_lines_with_namesakes(
    process: &str,
    request: &Recommendation,
    namesakes: &[(&str, Recommendation)],
) -> Vec<String> {
    let block = Block::new(process, request, !namesakes.is_empty());
    let mut lines = block.lines();
    for (name, request) in namesakes {
        let mut other = Block::new(name, request, false);
        if !block.settings.iter().all(|(resource, _)| other.require(*resource)) {
            return vec![
                "// No block: it would also select a process of this name in a subworkflow, whose needs are unknown."
                    .into(),
            ];
        }
        if !block.settings.is_empty() {
            lines.push("// That block selects this process too, so it needs one of its own.".into());
            lines.extend(other.lines());
        }
    }
    lines
}

struct Block<'a> {
    process: &'a str,
    request: &'a Recommendation,
    remarks: Vec<String>,
    /// Each with its amount for every attempt. The last amount is for all later ones too.
    settings: Vec<(Resource, Vec<u32>)>,
    /// The number of attempts, if the block has an `errorStrategy`.
    own_attempts: Option<usize>,
}

impl<'a> Block<'a> {
    /// A first attempt may be too small only if the block retries it. That replaces the pipeline's `errorStrategy`,
    /// which may ignore failures or retry them more often. So it is done only where no task has needed that one.
    fn new(process: &'a str, request: &'a Recommendation, has_namesakes: bool) -> Self {
        let mut ladder_mb = request.shared_memory_attempts_mb();
        if request.history.has_failures || has_namesakes {
            ladder_mb.clear();
        }
        let own_attempts = (!ladder_mb.is_empty()).then_some(ladder_mb.len() + 1);
        let mut block = Self { process, request, remarks: Vec::new(), settings: Vec::new(), own_attempts };
        for resource in DIRECTIVES {
            if resource == Resource::Memory && own_attempts.is_some() {
                block.set(resource, ladder_mb.clone());
                continue;
            }
            let Some(shared) = block.first_attempt(resource) else { continue };
            block.remarks.extend(remark(request, resource, shared));
            // The pipeline may work out time and memory from the cores.
            let must_be_set = block.has(Resource::Cores);
            if let Some(first) =
                shared.value().filter(|first| must_be_set || Some(*first) != request.submitted.amount(resource))
            {
                block.set_from(resource, first);
            }
        }
        block
    }

    fn first_attempt(&self, resource: Resource) -> Option<Shared> {
        let request = self.request;
        let shared = request.shared(resource, Attempts::First)?;
        // The pipeline has got its large tasks through by retrying them, so the others need not ask for as much.
        let is_retried = resource == Resource::Memory && request.have_retries_needed_more(resource);
        let enough = request.enough_for(resource, Attempts::First).max(request.first_attempt(resource));
        Some(match (shared, enough) {
            (Shared::Same(value), Some(enough)) if is_retried => Shared::Same(value.min(enough)),
            _ => shared,
        })
    }

    fn has(&self, resource: Resource) -> bool {
        self.settings.iter().any(|(set, _)| *set == resource)
    }

    /// Sets `resource` even if it does not change. `false` if nothing is known of it.
    fn require(&mut self, resource: Resource) -> bool {
        let request = self.request;
        let as_before = request.most_requested(resource, Attempts::First).max(request.submitted.amount(resource));
        if let Some(first) = as_before.or(request.enough_for(resource, Attempts::All)).filter(|_| !self.has(resource)) {
            self.set_from(resource, first);
        }
        self.has(resource)
    }

    /// Later attempts get the most that the pipeline has given any task.
    fn set_from(&mut self, resource: Resource, first: u32) {
        let later = self.most_given(resource).unwrap_or(0).max(first);
        self.set(resource, vec![first, later]);
    }

    /// Many pipelines retry with twice their request, so the last of the block's own attempts does.
    fn set(&mut self, resource: Resource, mut amounts: Vec<u32>) {
        if let (Some(num_attempts), Some(most)) = (self.own_attempts, amounts.last().copied())
            && resource != Resource::Cores
        {
            amounts.resize(num_attempts - 1, most);
            amounts.push(most.saturating_mul(2));
        }
        self.settings.push((resource, amounts));
    }

    fn most_given(&self, resource: Resource) -> Option<u32> {
        self.request.most_requested(resource, Attempts::All).max(self.request.submitted.amount(resource))
    }

    fn lines(&self) -> Vec<String> {
        let mut body: Vec<String> = self.remarks.iter().map(|remark| format!("// {remark}")).collect();
        if self.settings.is_empty() {
            body.push("// The pipeline's own values stay.".into());
            return body;
        }
        if self.own_attempts.is_none() {
            body.push(
                "// The pipeline still decides what is retried. Later attempts get the most that it has given.".into(),
            );
        }
        if self.is_name_ambiguous() {
            body.push(
                "// The name also selects aliases and namesakes in subworkflows. They get the last values.".into(),
            );
        }
        body.extend(self.settings.iter().map(|(resource, amounts)| self.directive(*resource, amounts)));
        if let Some(num_attempts) = self.own_attempts {
            body.extend([
                "// In place of the pipeline's own. A tool that lacks memory may end with any code.".to_owned(),
                format!("errorStrategy = {{ task.attempt < {num_attempts} ? 'retry' : 'finish' }}"),
                format!("maxRetries = {}", num_attempts - 1),
            ]);
        }
        let opening = ["process {".to_owned(), format!("    withName: '{}' {{", selector(self.process))];
        let body = body.into_iter().map(|setting| format!("        {setting}"));
        opening.into_iter().chain(body).chain(["    }".to_owned(), "}".to_owned()]).collect()
    }

    /// Nextflow tries a selector on a process's declared name, its alias and its full name. Only the last has colons.
    fn is_name_ambiguous(&self) -> bool {
        !self.process.contains(':')
    }

    fn directive(&self, resource: Resource, amounts: &[u32]) -> String {
        let name = match resource {
            Resource::Cores => "cpus",
            Resource::WallTime => "time",
            _ => "memory",
        };
        let own = by_attempt(resource, amounts);
        if !self.is_name_ambiguous() {
            return if own.contains("task.") { format!("{name} = {{ {own} }}") } else { format!("{name} = {own}") };
        }
        // An alias has the directives of the same declaration, so it was given what this process was.
        let first = self.request.most_requested(resource, Attempts::First).max(self.request.submitted.amount(resource));
        let given: Vec<u32> = first.into_iter().chain(self.most_given(resource)).collect();
        let escaped = selector(self.process);
        let operator = if escaped == self.process { "==" } else { "==~" };
        format!("{name} = {{ task.process {operator} '{escaped}' ? {own} : {} }}", by_attempt(resource, &given))
    }
}

/// An expression for the amount of the attempt that is to run.
fn by_attempt(resource: Resource, mut amounts: &[u32]) -> String {
    while let [.., before, last] = amounts
        && before == last
    {
        amounts = &amounts[..amounts.len() - 1];
    }
    let literal = |amount: &u32| match resource {
        Resource::Cores => amount.to_string(),
        Resource::WallTime => format!("'{amount}m'"),
        _ => format!("'{amount} MB'"),
    };
    match amounts {
        [] => "null".into(),
        [only] => literal(only),
        _ => {
            let literals: Vec<String> = amounts.iter().map(literal).collect();
            format!("[{}][Math.min(task.attempt, {}) - 1]", literals.join(", "), amounts.len())
        }
    }
}

/// A selector is a regular expression, inside a Groovy string.
fn selector(process: &str) -> String {
    let literal = |character: char| match character {
        '_' | ':' => character.to_string(),
        _ if character.is_alphanumeric() => character.to_string(),
        _ => format!("\\\\x{{{:x}}}", u32::from(character)),
    };
    process.chars().map(literal).collect()
}

#[test]
fn a_name_stays_text() {
    assert_eq!(selector("RNASEQ:STAR_2"), "RNASEQ:STAR_2");
    assert_eq!(selector("!a'.\\"), r"\\x{21}a\\x{27}\\x{2e}\\x{5c}");
}
