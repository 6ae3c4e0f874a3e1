//! A request as a block for `nextflow.config`.

use super::doubling_remarks;
use crate::model::request::Request;
use crate::model::resource::Resource;

pub fn config_lines(process: &str, request: &Request) -> Vec<String> {
    let mut settings = doubling_remarks(request, "//");
    settings.extend(request.value(Resource::Cores).map(|cores| format!("cpus = {cores}")));
    settings.extend(request.wall_limit_minutes.map(|minutes| format!("time = '{minutes}m'")));
    match request.memory_attempts_mb.len() {
        0 => settings.extend(request.value(Resource::Memory).map(|mb| format!("memory = '{mb} MB'"))),
        num_attempts => {
            let amounts: Vec<String> = request.memory_attempts_mb.iter().map(|mb| format!("'{mb} MB'")).collect();
            settings.extend([
                "// A task that is killed gets more memory for its next attempt.".to_owned(),
                format!("memory = {{ [{}][Math.min(task.attempt, {num_attempts}) - 1] }}", amounts.join(", ")),
                // Nextflow gives the largest integer where a killed task has left no exit code.
                "errorStrategy = { task.exitStatus >= 128 ? 'retry' : 'finish' }".to_owned(),
                format!("maxRetries = {}", num_attempts - 1),
            ]);
        }
    }
    let opening = ["process {".to_owned(), format!("    withName: '{}' {{", selector(process))];
    let body = settings.into_iter().map(|setting| format!("        {setting}"));
    opening.into_iter().chain(body).chain(["    }".to_owned(), "}".to_owned()]).collect()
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
