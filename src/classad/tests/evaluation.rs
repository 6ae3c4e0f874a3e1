use super::super::{Context, Expression, Value};
use super::{Ad, check, check_in, evaluate, parse};

#[test]
fn arithmetic_keeps_integers_whole_and_passes_on_undefined_and_error() {
    check(
        r#"7 / 2 => 3
        -7 / 2 => -3
        -7 % 4 => -3
        7 / 2.0 => 3.5
        true + 1 => 2
        1 / 0 => error
        1.0 / 0 => error
        7.5 % 2 => error
        "a" + 1 => error
        "a" + undefined => undefined
        undefined + error => error
        -true => error
        ~5 => -6
        -8 >> 1 => -4
        -1 >>> 60 => 15
        9223372036854775807 + 1 => unknown
        1 << 64 => unknown"#,
    );
}

#[test]
fn equality_ignores_case_and_type_and_identity_does_not() {
    check(
        r#""Linux" == "LINUX" => true
        "Linux" =?= "LINUX" => false
        "a" < "B" => true
        1 == 1.0 => true
        1 =?= 1.0 => false
        true == 1 => true
        true =!= 1 => true
        "1" == 1 => error
        missing == 1 => undefined
        missing =?= undefined => true
        error is error => true"#,
    );
}

#[test]
fn logic_has_four_values_and_reads_from_the_left() {
    check(
        r#"undefined && false => false
        undefined && true => undefined
        undefined || 2 => true
        undefined || error => error
        false && error => false
        error && false => error
        "a" || true => error
        !undefined => undefined
        !0.0 => true
        undefined ? 1 : 2 => undefined
        "a" ? 1 : 2 => error
        error ?: 1 => error
        false ?: 1 => false"#,
    );
}

#[test]
fn an_unknown_value_spreads_only_where_it_could_matter() {
    check(
        "false && U => false
        true || U => true
        ifThenElse(true, 1, U) => 1
        1 ?: U => 1
        {U, 2}[1] => 2
        size({U}) => 1
        member(1, {1, U}) => true
        member(2, {1, U}) => unknown
        U && false => unknown
        U || true => unknown
        U ?: 1 => unknown
        U =?= 1 => unknown
        isUndefined(U) => unknown
        isError(U && false) => unknown
        max({1, U}) => unknown
        random(5) => unknown
        noSuchFunction() => unknown",
    );
}

#[test]
fn what_can_never_be_true_is_not_true_even_if_its_value_is_unknown() {
    let context = Context { my: &Ad("Never = U && false"), target: None, now_s: None };
    for text in ["U && false", "!(U || true)", "Never && true", "undefined && U", "U ? false : 0", "Never || Never"] {
        assert_eq!(parse(text).is_true(&context), Some(false), "{text}");
    }
    // With an error for U, none of these is true.
    for text in ["U || true", "!(U && false)", "Never || true", "U ? true : true"] {
        assert_eq!(parse(text).is_true(&context), None, "{text}");
    }
    let truths = ["2", "0.0", "undefined", "\"true\"", "U"].map(|text| parse(text).evaluate(&context).is_true());
    assert_eq!(truths, [Some(true), Some(false), Some(false), Some(false), None]);
}

#[test]
fn a_name_is_found_in_my_ad_first_and_is_evaluated_where_it_is_found() {
    let job = "Size = 1\nRequestMemory = 2000";
    let slot = "Size = 2\nMemory = 4000\nSpare = MY.Memory - TARGET.RequestMemory\nTwice = Size * 2";
    check_in(
        job,
        Some(slot),
        r#"SIZE => 1
        TARGET.Size => 2
        Memory => 4000
        MY.Memory => undefined
        TARGET.RequestMemory => undefined
        Spare => 2000
        Twice => 4
        TARGET["Twice"] => 4
        eval("Size + Memory") => 4001"#,
    );
    check_in(job, None, "TARGET.Size => undefined");
}

#[test]
fn a_nested_ad_sees_the_ad_around_it_but_not_the_target() {
    check_in(
        "Outer = 1\nHolds = [Memory=2; Sum=Memory + Outer; Far=Cpus; Aimed=TARGET.Cpus]",
        Some("Cpus = 8"),
        r#"Holds.Sum => 3
        Holds.Outer => 1
        Holds["Outer"] => undefined
        Holds.Far => undefined
        Holds.Aimed => 8
        Holds.Disk ?: 0 => 0
        Missing.Disk => undefined
        Outer.Disk => error
        {Outer, 5}[0] => 1
        {1}[1] => error"#,
    );
}

#[test]
fn a_record_from_the_caller_can_be_selected_from() {
    struct Holding(Value);
    impl super::Attributes for Holding {
        fn lookup(&self, _: &str) -> super::Lookup {
            super::Lookup::Found(Expression::literal(self.0.clone()))
        }
    }
    let gpus = Holding(evaluate("{[Memory = 8 * 2], [Memory = 40]}", "", None));
    let context = Context { my: &gpus, target: None, now_s: None };
    assert_eq!(parse("Gpus[0].Memory + countMatches(Memory > 20, Gpus)").evaluate(&context), Value::Integer(17));
}

#[test]
fn gpus_are_counted_by_evaluating_the_jobs_condition_inside_each() {
    check_in(
        "RequireGPUs = Capability >= 8.0 && GlobalMemoryMb >= GPUsMinMemory\nGPUsMinMemory = 20000",
        Some(
            "AvailableGPUs = {GPUs_a, GPUs_b, GPUs_c}
            GPUs_a = [Capability=7.5; GlobalMemoryMb=32000]
            GPUs_b = [Capability=8.0; GlobalMemoryMb=40000]
            GPUs_c = [Capability=8.6; GlobalMemoryMb=10000]",
        ),
        "countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) => 1
        evalInEachContext(GlobalMemoryMb / 1000, AvailableGPUs) => {32, 40, 10}
        countMatches(RequireGPUs, TARGET.Missing) => 0
        countMatches(U, AvailableGPUs) => unknown",
    );
}

#[test]
fn a_cycle_is_unknown_but_a_name_may_be_read_twice() {
    let job = "A = B + 1\nB = A\nC = true || C\nD = TARGET.D + TARGET.D";
    check_in(job, Some("D = 2"), "A => unknown\nC => true\nD => 4");
}

#[test]
fn the_time_comes_from_the_context_unless_the_ad_has_its_own() {
    check("time() => 1800000000\nCurrentTime => 1800000000");
    check_in("CurrentTime = 5", None, "CurrentTime => 5");
    for text in ["time()", "CurrentTime"] {
        assert_eq!(parse(text).evaluate(&Context { my: &Ad(""), target: None, now_s: None }), Value::Unknown);
    }
}
