//! What the expressions on a job's ad come to, and what they read.

use std::sync::{Arc, LazyLock};

use quick_cache::sync::Cache;
use xxhash_rust::xxh3::xxh3_128;

use super::{first, is_defined};
use crate::classad::{Attributes, Context, Expression, Lookup, References, Scope, Syntax, Value};
use crate::records::attr::Attr::{self, *};
use crate::records::record::Record;
use crate::records::syntax::classad::Literal;

/// What an ad lacks until its job has run, or has been held. In lower case, as are the next.
const SET_BY_A_RUN: [&str; 24] = [
    "memoryusage",
    "residentsetsize",
    "residentsetsize_raw",
    "proportionalsetsizekb",
    "memoryprovisioned",
    "cpusprovisioned",
    "diskprovisioned",
    "jobruncount",
    "numshadowstarts",
    "numholds",
    "numholdsbyreason",
    "numvacates",
    "numvacatesbyreason",
    "holdreason",
    "holdreasoncode",
    "holdreasonsubcode",
    "lastholdreason",
    "lastholdreasoncode",
    "lastholdreasonsubcode",
    "vacatereasoncode",
    "vacatereasonsubcode",
    "exitcode",
    "exitsignal",
    "lastremotewallclocktime",
];
/// What `condor_submit` sets to 0.
const COUNTED_FROM_ZERO: [&str; 5] =
    ["numjobstarts", "numjobcompletions", "numrestarts", "numsystemholds", "remotewallclocktime"];

/// Nearly all jobs of a pool share a few expressions.
const MAX_CACHED: usize = 512;

struct Parsed {
    expression: Expression,
    references: References,
}

/// `None` for text that is no expression.
fn parse(text: &str) -> Option<Arc<Parsed>> {
    static CACHE: LazyLock<Cache<u128, Option<Arc<Parsed>>>> = LazyLock::new(|| Cache::new(MAX_CACHED));
    let key = xxh3_128(text.as_bytes());
    CACHE.get(&key).unwrap_or_else(|| {
        // `feed` passes the old syntax on in the place of the new, so the record's form does not tell which it is.
        let expression = Expression::parse(text, Syntax::New).or_else(|_| Expression::parse(text, Syntax::Old));
        let parsed =
            expression.ok().map(|expression| Arc::new(Parsed { references: expression.references(), expression }));
        CACHE.insert(key, parsed.clone());
        parsed
    })
}

/// Whether a policy of the job's reads one of `attrs`. Where there is no telling, it may.
pub fn may_read(ad: &Record, policy: Attr, attrs: &[Attr]) -> bool {
    // A table or a search index has made a string of the expression.
    let Some(Literal::Expression(text) | Literal::Text(text)) = ad.value(policy).map(|value| value.literal()) else {
        return false;
    };
    if text.is_empty() {
        return false;
    }
    let Some(parsed) = parse(&text) else { return true };
    let mut own = parsed.references.attributes.iter().filter(|reference| reference.scope != Scope::Target);
    !parsed.references.is_complete
        || own.any(|reference| attrs.iter().any(|attr| attr.name().eq_ignore_ascii_case(&reference.name)))
}

/// A positive request: a number, or what an expression came to before the job's first run.
pub fn request(ad: &Record, attr: Attr) -> Option<f64> {
    first(ad, &[attr]).or_else(|| {
        let Literal::Expression(text) = ad.value(attr)?.literal() else { return None };
        let context = Context { my: &BeforeFirstRun(ad), target: Some(&AnySlot), now_s: None };
        parse(&text)?.expression.evaluate(&context).as_number().filter(|amount| amount.is_finite() && *amount > 0.0)
    })
}

/// The ad as it was submitted, as far as both a queued and a finished job's record can tell. So `ImageSize`,
/// which a run overwrites, is unknown, and so is an attribute of the owner's own.
struct BeforeFirstRun<'r, 'a>(&'r Record<'a>);

impl Attributes for BeforeFirstRun<'_, '_> {
    fn lookup(&self, name: &str) -> Lookup {
        let ad = self.0;
        let attr = match name {
            _ if SET_BY_A_RUN.contains(&name) => return Lookup::Absent,
            _ if COUNTED_FROM_ZERO.contains(&name) => return Lookup::Found(Expression::literal(Value::Integer(0))),
            "requestcpus" if is_defined(ad, JobSizerOriginalRequestCpus) => JobSizerOriginalRequestCpus,
            "requestcpus" => RequestCpus,
            "requestgpus" => RequestGPUs,
            "transferinputsizemb" => TransferInputSizeMB,
            _ => return Lookup::Unknown,
        };
        let parsed = match ad.value(attr).map(|value| value.literal()) {
            None | Some(Literal::Undefined) => return Lookup::Absent,
            Some(Literal::Number(text)) => parse(text),
            Some(Literal::Expression(text)) => parse(&text),
            Some(Literal::Bool(_) | Literal::Text(_)) => None,
        };
        parsed.map_or(Lookup::Unknown, |parsed| Lookup::Found(parsed.expression.clone()))
    }
}

/// A request that reads its slot has no one value. A name that the job lacks is taken to be lacking there too.
struct AnySlot;

impl Attributes for AnySlot {
    fn lookup(&self, name: &str) -> Lookup {
        if SET_BY_A_RUN.contains(&name) || name == "requestgpus" { Lookup::Absent } else { Lookup::Unknown }
    }
}
