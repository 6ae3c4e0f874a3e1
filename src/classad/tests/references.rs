use super::super::Scope;
use super::parse;

fn names(text: &str) -> String {
    let prefix = |scope| match scope {
        Scope::Unscoped => "",
        Scope::My => "MY.",
        Scope::Target => "TARGET.",
    };
    let attributes = parse(text).references().attributes;
    Vec::from_iter(attributes.iter().map(|found| format!("{}{}", prefix(found.scope), found.name))).join(" ")
}

#[test]
fn each_name_is_given_once_with_its_scope() {
    assert_eq!(names("A + my.B * Target.C.d - a + E.f[G]"), "a MY.b TARGET.c e g");
    assert_eq!(names(r#"false && max({A, B ?: C}) > size("D")"#), "a b c");
    assert_eq!(names("[A = 1; B = A + C + TARGET.A].B"), "c TARGET.a");
    assert_eq!(names(r#"eval("MY.A + B")"#), "MY.a b");
}

#[test]
fn a_computed_name_makes_the_list_incomplete() {
    for text in [r#"eval(strcat("A", N))"#, "MY[Name]", "size(TARGET)", r#"eval("1 +")"#, ".A"] {
        assert!(!parse(text).references().is_complete, "{text}");
    }
    for text in [r#"eval("A")"#, "MY.A[TARGET.B]", "userMap(A, B)"] {
        assert!(parse(text).references().is_complete, "{text}");
    }
}

#[test]
fn the_clock_is_found_under_each_of_its_names() {
    for text in ["Time() - A", "MY.CurrentTime", r#"eval("time()")"#, "formatTime()"] {
        assert!(parse(text).references().reads_clock, "{text}");
    }
    assert!(!parse("Time + formatTime(QDate)").references().reads_clock);
}
