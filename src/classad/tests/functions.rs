use super::{check, check_in};

#[test]
fn conversions_read_the_start_of_a_string_and_rounding_goes_to_even() {
    check(
        r#"int(-2.7) => -2
        int(" 2.5 GB") => 2
        int("GB") => error
        int(undefined) => undefined
        real("1e3x") => 1000.0
        real("0x10") => unknown
        bool("TRUE") => true
        bool("yes") => undefined
        string(2.5) => "2.500000000000000E+00"
        floor(-2.5) => -3
        ceiling("2.1") => 3
        round(2.5) => 2
        floor(undefined) => error
        int(1e30) => unknown
        pow(2, 10) => 1024
        pow(2, -1) => 0.5
        isInteger(1.0) => false
        isString() => error"#,
    );
}

#[test]
fn quantize_rounds_up_to_a_step_or_to_a_member() {
    check(
        "quantize(2000, 128) => 2048
        quantize(2.5, 2) => 4.0
        quantize(3, 0) => 3
        quantize(3, {1, 4, 8}) => 4
        quantize(17, {1, 4, 8}) => 24",
    );
}

#[test]
fn list_functions_skip_undefined_members() {
    check(
        r#"min({3, undefined, 2.5}) => 2.5
        max({1.5, 2}) => 2.0
        max({}) => undefined
        max(1, 2) => error
        sum({1, 2, undefined}) => 3
        sum({1, "2"}) => error
        avg({1, 2, undefined}) => 1.5
        member("A", {1, "a"}) => true
        identicalMember("A", {"a"}) => false
        member(undefined, {1}) => undefined
        size("ö") => 2
        size([a = 1; b = 2]) => 2"#,
    );
}

#[test]
fn strings_are_joined_cut_and_compared() {
    check(
        r#"strcat("a", 1, true) => "a1true"
        strcat("a", undefined) => undefined
        join("-", {"a", undefined, 2}) => "a-2"
        join(", ", "a", "b") => "a, b"
        substr("abcdef", -2) => "ef"
        substr("abcdef", 1, -2) => "bcd"
        substr("abcdef", 1, 0) => ""
        substr("ö", 1) => unknown
        toUpper("aö") => "Aö"
        strcmp("a", "B") => 1
        stricmp("a", "B") => -1
        split("a, b c") => {"a", "b", "c"}
        split("a,,b") => {"a", "", "b"}
        splitUserName("ann") => {"ann", ""}
        splitSlotName("host") => {"", "host"}
        splitSlotName("slot1@a@b") => {"slot1", "a@b"}
        versionGT("8.10.0", "8.9.11") => true
        versioncmp("1.2", "1.5") => -3
        version_in_range("23.9", "23.0", "23.10") => true"#,
    );
    check_in("N = 5\nSum = 1 + 2", None, "unparse(N) => \"5\"\nunparse(None) => \"\"\nunparse(Sum) => unknown");
}

#[test]
fn a_string_list_is_split_at_commas_and_spaces() {
    check(
        r#"stringListMember("b", "a, b") => true
        stringListMember("B", "a, b") => false
        stringListIMember("B", "a; b", ";") => true
        stringListSize("a b,,c") => 3
        stringListSum("1, 2.5") => 3.5
        stringListAvg("1, 2") => 1
        stringListMin("") => undefined
        stringListMax("1, 7") => 7
        stringListSubsetMatch("a,c", "a,b,c") => true
        stringListsIntersect("a,b", "c") => false
        stringList_regexpMember("^T2", "T1_US, T2_CH") => true"#,
    );
}

#[test]
fn patterns_match_bytes_and_are_unknown_where_pcre_may_differ() {
    check(
        r#"regexp("^t[12]_", "T2_CH", "i") => true
        regexp("\A\xc3\xb6\z", "ö") => true
        regexp("^.$", "ö") => false
        regexp("a", undefined) => undefined
        regexpMember("^b", {"a", undefined}) => undefined
        regexps("(\d+)\.(\d+)", "v23.9", "\2-\1") => "9-23"
        replace("a", "banana", "o") => "bonana"
        replaceAll("a", "banana", "o") => "bonono"
        regexp("a(?=b)", "ab") => unknown
        regexp("a++a", "aa") => unknown
        regexp("\<a", "a") => unknown
        regexp("[:alpha:]", "a") => unknown
        replaceAll("a*", "ab", "-") => unknown"#,
    );
}
