//! Seeded random expressions over one job and one slot.
//!
//! A template's `#n` is replaced by a number, `#i` by a small integer, `#b` by a condition, `#s` by a string, `#l` by a
//! list, `#r` by an ad, and `#a` by any of them. Now and then a part of another type is put in instead.

use rand::prelude::*;

pub const JOB: &str = r#"
RequestMemory = ifThenElse(MemoryUsage =!= undefined, MemoryUsage, 2000)
RequestCpus = 4
Efficiency = 0.75
Owner = "Ann"
Shared = 1
Sites = "T1_US, T2_CH,t2_de"
Ladder = {256, RequestCpus, Shared}
Holds = [Memory = 2; Sum = Memory + Shared; Far = Cpus; Aimed = TARGET.Shared; Inner = [Own = MY.Memory]]
RequireGPUs = Capability >= 8.0 && GlobalMemoryMb > RequestMemory
Fits = TARGET.Memory >= RequestMemory
HiddenTrue = true
HiddenZero = 0
HiddenError = error
HiddenString = "a"
"#;

pub const SLOT: &str = r#"
Memory = 16000
Cpus = 8
Disk = 100000000
Shared = 2.5
Arch = "X86_64"
OpSys = "LINUX"
HasFileTransfer = true
Name = "slot1@host"
Spare = MY.Memory - TARGET.RequestMemory
Start = RequestCpus <= Cpus && Shared > 2
Steps = {Shared, Cpus, MY.Shared}
AvailableGPUs = {GPUs_a, GPUs_b, [Capability = Shared * 4; GlobalMemoryMb = Memory]}
GPUs_a = [Capability = 7.5; GlobalMemoryMb = 32000]
GPUs_b = [Capability = 8.6; GlobalMemoryMb = 40000; Sum = Shared + RequestCpus]
"#;

/// Templates are separated by `¦`, since the language uses most other marks.
struct Kind {
    letter: char,
    leaves: &'static str,
    branches: &'static str,
}

const KINDS: [Kind; 6] = [
    Kind {
        letter: 'n',
        leaves: "0 ¦ 1 ¦ 2 ¦ -3 ¦ 7 ¦ 128 ¦ 2000 ¦ 4294967297 ¦ 0.0 ¦ 0.5 ¦ -2.5 ¦ 1e3 ¦ 3.7 ¦ .1 ¦ RequestMemory
            ¦ requestcpus
            ¦ Efficiency ¦ Shared ¦ MY.Shared ¦ TARGET.Shared ¦ other.Cpus ¦ Memory ¦ Spare ¦ Holds.Sum ¦ 'Cpus'",
        branches: r#"#n + #n ¦ #n - #n ¦ #n * #n ¦ #n / #n ¦ #i % #i ¦ (#n) ¦ - #n ¦ + #n ¦ ~#i ¦ (#i & #i)
            ¦ (#i | #i ^ #i)
            ¦ (#i << 3) ¦ (#i >> 1) ¦ (#i >>> 2) ¦ (#b ? #n : #n) ¦ ((#a) ?: (#n)) ¦ Missing ?: (#n) ¦ Shared ?: 2
            ¦ ifThenElse(#b, #n, #n)
            ¦ int(#a) ¦ real(#a) ¦ int(#s) ¦ floor(#n) ¦ ceiling(#n) ¦ round(#n) ¦ pow(#i, #i) ¦ pow(#n, 0.5)
            ¦ quantize(#n, #n) ¦ quantize(#n, #l) ¦ min(#l) ¦ max(#l) ¦ sum(#l) ¦ avg(#l) ¦ size(#s) ¦ size(#l)
            ¦ size(#r)
            ¦ strcmp(#s, #s) ¦ stricmp(#s, #s) ¦ versioncmp(#s, #s) ¦ stringListSize(#s) ¦ stringListSize(#s, ";.")
            ¦ stringListSum(#s) ¦ stringListAvg(#s, ".") ¦ stringListMin(#s) ¦ stringListMax(#s) ¦ (#l)[#i] ¦ (#l)[0]
            ¦ (#r).Sum ¦ (#r).Shared ¦ (#r)["Memory"] ¦ countMatches((#b), AvailableGPUs) ¦ debug(#n)
            ¦ countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) ¦ countMatches(RequireGPUs, {#r, #r})
            ¦ eval("Shared + Cpus") ¦ eval(#i)"#,
    },
    Kind {
        letter: 'i',
        leaves: "0 ¦ 1 ¦ 2 ¦ 3 ¦ -1 ¦ -2 ¦ 5 ¦ RequestCpus",
        branches: "(#i + #i) ¦ (#i - #i)
            ¦ size(#s)",
    },
    Kind {
        letter: 'b',
        leaves: "true ¦ false ¦ TRUE ¦ Fits ¦ Start ¦ TARGET.HasFileTransfer ¦ Capability > 8",
        branches: r#"#b && #b ¦ #b || #b ¦ (#b) ¦ !(#b) ¦ ! #a ¦ #a && #a ¦ #a || #a ¦ #n < #n ¦ #n <= #n ¦ #n > #n
            ¦ #n >= #n
            ¦ #n == #n ¦ #n != #n ¦ #s == #s ¦ #s < #s ¦ #s != #s ¦ #a =?= #a ¦ #a =!= #a ¦ #s is #s ¦ #n isnt #n
            ¦ #b ? #b : #b ¦ isUndefined(#a) ¦ isError(#a) ¦ isString(#a) ¦ isInteger(#n) ¦ isReal(#n) ¦ isBoolean(#a)
            ¦ isList(#a) ¦ isClassAd(#a) ¦ isAbsTime(#a) ¦ bool(#a) ¦ member(#a, #l) ¦ identicalMember(#a, #l)
            ¦ stringListMember(#s, #s) ¦ stringListIMember(#s, #s) ¦ stringListMember(#s, #s, ";")
            ¦ stringListSubsetMatch(#s, #s) ¦ stringListISubsetMatch(#s, #s) ¦ stringListsIntersect(#s, #s)
            ¦ stringListsIntersect(#s, #s, ",") ¦ regexp("^t[12]", #s, "i") ¦ regexp("a.*b$", #s)
            ¦ regexpMember("^a", #l) ¦ stringList_regexpMember("^T2", #s) ¦ versionLT(#s, #s) ¦ versionGE(#s, #s)
            ¦ versionEQ(#s, #s) ¦ versionLE(#s, #s) ¦ versionGT(#s, #s) ¦ version_in_range(#s, #s, #s)"#,
    },
    Kind {
        letter: 's',
        leaves: r#""" ¦ "a" ¦ "A" ¦ "b" ¦ "a,b" ¦ " a ; B,,b c" ¦ "," ¦ "1, 2" ¦ "3.5,-1" ¦ " 12 MB" ¦ "1e"
            ¦ "8.9.11" ¦ "8.10.0"
            ¦ "8.09" ¦ "8.001" ¦ "true" ¦ "T2_CH" ¦ "Größe" ¦ "a\"b" ¦ "a\\b\tc" ¦ "\101\d" ¦ Owner ¦ Sites ¦ Name
            ¦ OpSys"#,
        branches: r#"strcat(#s, #s) ¦ strcat(#s, #n, #b) ¦ string(#n) ¦ toUpper(#s) ¦ toLower(#s) ¦ substr(#s, #i)
            ¦ substr(#s, #i, #i) ¦ join(#s, #l) ¦ join(#l) ¦ join(#s, #s, #n) ¦ join(#s) ¦ (#b ? #s : #s) ¦ split(#s)[0]
            ¦ regexps("(\w+),(.)", #s, "\\2-\\1") ¦ replace("[ab]", #s, #s) ¦ replaceAll("a|,", #s, #s, "i")
            ¦ unparse(Owner) ¦ unparse(RequestCpus) ¦ unparse(Cpus)"#,
    },
    Kind {
        letter: 'l',
        leaves: r#"{} ¦ {1, 2.5, 8} ¦ {"a", "B"} ¦ {undefined, 3} ¦ Ladder ¦ Steps ¦ TARGET.Steps"#,
        branches: r#"{#n} ¦ {#n, #n} ¦ {#n, #n, #n} ¦ {#s, #s} ¦ {#a, #a} ¦ split(#s) ¦ split(#s, ", .")
            ¦ splitUserName(#s)
            ¦ splitSlotName(#s) ¦ evalInEachContext(#n, AvailableGPUs) ¦ evalInEachContext((Sum), {#r, #r})"#,
    },
    Kind {
        letter: 'r',
        leaves: "[] ¦ Holds ¦ Holds.Inner ¦ GPUs_a ¦ TARGET.GPUs_b ¦ AvailableGPUs[2]",
        branches: "[Sum = #n] ¦ [Shared = #i; Sum = #n] ¦ [Capability = #i; GlobalMemoryMb = #n;] ¦ [Other1 = #a]",
    },
];

const EXCEPTIONS: &str = "undefined ¦ error ¦ Missing ¦ MY.Memory ¦ TARGET.Owner ¦ Holds.Far";

const PATTERN_PARTS: &str = r"a ¦ a ¦ b ¦ b ¦ B ¦ 1 ¦ - ¦ ö ¦ . ¦ . ¦ * ¦ + ¦ ? ¦ ^ ¦ $ ¦ | ¦ (a) ¦ (a|ab) ¦ (b*)
            ¦ (?:a|) ¦ (?i) ¦ (?-i:a)
    ¦ [ab] ¦ [^a] ¦ [a-c-] ¦ [\d.] ¦ [[:alpha:]] ¦ [.] ¦ {2} ¦ {1,2} ¦ \d ¦ \w ¦ \W ¦ \s ¦ \b ¦ \B ¦ \. ¦ \A ¦ \z
            ¦ \x61 ¦ \xc3";
const RISKY_PATTERN_PARTS: &str =
    r"( ¦ ) ¦ [ ¦ ] ¦ { ¦ } ¦ {,2} ¦ \< ¦ \v ¦ \Z ¦ \1 ¦ (?) ¦ (?-) ¦ [:a:] ¦ [\d-a] ¦ [a&&b] ¦ []a] ¦ (?=a)";

pub struct Generator(StdRng);

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    pub fn expression(&mut self) -> String {
        let depth = self.0.random_range(1..=3);
        let template = self.one_of("#n ¦ #n ¦ #n ¦ #b ¦ #b ¦ #b ¦ #s ¦ #l ¦ #a");
        self.fill(template, depth)
    }

    pub fn logic_with_hidden_attributes(&mut self, depth: usize) -> String {
        if depth == 0 || self.0.random_ratio(1, 5) {
            let hidden = "HiddenTrue ¦ HiddenZero ¦ HiddenError ¦ HiddenString ¦ HiddenAndAbsent";
            let leaves =
                if self.0.random_ratio(1, 4) { hidden } else { "true ¦ false ¦ 0 ¦ 2 ¦ undefined ¦ error" };
            return self.one_of(leaves).into();
        }
        let branches = "(_ && _) ¦ (_ && _) ¦ (_ || _) ¦ (_ || _) ¦ !_ ¦ (_ ? _ : _) ¦ ((_) ?: (_)) ¦ isError(_)
            ¦ member(_, {_, _})";
        let mut parts = self.one_of(branches).split('_');
        let first = parts.next().unwrap().to_owned();
        parts.fold(first, |text, part| text + &self.logic_with_hidden_attributes(depth - 1) + part)
    }

    /// With one character taken out, or a few put in.
    pub fn damaged_expression(&mut self) -> String {
        let mut characters = Vec::from_iter(self.expression().chars().map(String::from));
        let index = self.0.random_range(0..characters.len());
        if self.0.random() {
            characters.remove(index);
        } else {
            let insertions =
                r#"- ¦ . ¦ 0 ¦ e ¦ , ¦ ; ¦ ! ¦ = ¦ < ¦ > ¦ & ¦ ? ¦ " ¦ \ ¦ /**/ ¦ ?: ¦ ,1 ¦ [0] ¦ .Sum ¦ "" ¦ -0"#;
            characters.insert(index, self.one_of(insertions).into());
        }
        characters.concat()
    }

    pub fn pattern_call(&mut self) -> String {
        let mut pattern = String::new();
        for _ in 0..self.0.random_range(1..=4) {
            let is_risky = self.0.random_ratio(1, 12);
            pattern += self.one_of(if is_risky { RISKY_PATTERN_PARTS } else { PATTERN_PARTS });
        }
        let text = self.one_of(r#""" ¦ "a" ¦ "ab" ¦ "aab-1" ¦ "B a.b" ¦ "böb" ¦ "abab" ¦ eval("\"a\nb\"")"#);
        let options = self.one_of(r#""" ¦ "" ¦ "i" ¦ "m" ¦ "s" ¦ "I""#);
        match self.one_of("regexp ¦ regexp ¦ regexps ¦ replace ¦ replaceAll") {
            "regexp" => format!(r#"regexp("{pattern}", {text}, {options})"#),
            name => format!(r#"{name}("{pattern}", {text}, {}, {options})"#, self.one_of(r#""<\0>" ¦ "<\1>" ¦ "\x""#)),
        }
    }

    fn fill(&mut self, template: &str, depth: usize) -> String {
        let mut parts = template.split('#');
        let first = parts.next().unwrap().to_owned();
        parts.fold(first, |text, part| text + &self.of_kind(part.chars().next().unwrap(), depth) + &part[1..])
    }

    fn of_kind(&mut self, letter: char, depth: usize) -> String {
        if self.0.random_ratio(1, if letter == 'a' { 6 } else { 30 }) {
            return self.one_of(EXCEPTIONS).into();
        }
        let wanted = KINDS.iter().find(|kind| kind.letter == letter && !self.0.random_ratio(1, 30));
        let kind = wanted.unwrap_or_else(|| KINDS.choose(&mut self.0).unwrap());
        if depth == 0 {
            return self.one_of(kind.leaves).into();
        }
        let (template, inner_depth) = (self.one_of(kind.branches), self.0.random_range(0..depth));
        self.fill(template, inner_depth)
    }

    fn one_of(&mut self, choices: &'static str) -> &'static str {
        choices.split('¦').choose(&mut self.0).unwrap().trim()
    }
}
