//! The whole pipeline on the embedded broker.

use serde_json::{Value, json};

use crate::harness::*;

fn assert_valid(updates: &[Value]) {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.enable_format_assertions();
    let mut schema: Value = serde_json::from_str(include_str!("../../docs/update.schema.json")).unwrap();
    // Readers must allow new fields, but the schema must name all of today's.
    schema["additionalProperties"] = false.into();
    compiler.add_resource("update.json", schema).unwrap();
    let index = compiler.compile("update.json", &mut schemas).unwrap();
    for update in updates {
        schemas.validate(update, index).unwrap_or_else(|error| panic!("{error:#} in {update}"));
    }
    assert!(schemas.validate(&with(&updates[0], json!({"wall_time": {"estimated_minutes": "1"}})), index).is_err());
}

fn has_advice(update: &Value) -> bool {
    sizes(update) != json!([null, null, null])
}

#[test]
fn the_demo_publishes_what_advise_prints() {
    let files = ["history.gz", "adstash.json.gz", "spider-wmagent-resized-restarted.json"];
    let mut advised = run(&[&["advise", "--json"][..], &files].concat(), "").lines();
    assert_valid(&advised);
    assert_eq!(advised.iter().filter(|update| has_advice(update)).count(), 3);
    advised.retain(|update| has_advice(update) || !update["borrow_at_least"].is_null());
    assert_eq!(run(&[&["demo", "--json"][..], &files].concat(), "").lines(), advised);
}

#[test]
fn more_input_than_the_embedded_broker_holds_loses_nothing() {
    let task = "t".repeat(4000);
    let input = json_lines(&all_with(&series(0, 3000, 600, 100), json!({"CRAB_ReqName": task})));
    assert_eq!(run(&["demo", "-", "--json"], &input).lines(), run(&["advise", "-", "--json"], &input).lines());
}

#[test]
fn the_generated_workload_gets_advice_of_every_kind() {
    let mut updates = run(&["demo", "--json"], "").lines();
    assert_valid(&updates);
    updates.retain(has_advice);
    assert!(
        updates.len() == 7 && updates.iter().all(|update| minutes(update).is_some() && request_mb(update).is_some())
    );
    assert!(updates.iter().any(|update| !update["cores"].is_null()));
    assert!(updates.iter().any(|update| update["gpus"]["count"] == 1));
}

#[test]
fn the_updates_of_every_policy_match_the_schema() {
    for policy in ["crab", "unified", "wmagent", "pdmv", "tovar", "tovar-throughput", "ladder"] {
        assert_valid(&[advise_with(&series(0, 320, 600, 1000), &[&format!("policy.name={policy}")])]);
    }
}
