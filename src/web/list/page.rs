//! The status page: which tasks waste most, which lose jobs, and what should each ask for?

use maud::{Markup, html};
use strum::IntoEnumIterator;

use super::row::{Listing, Row, Totals};
use super::search::{MAX_PAGES, ROWS_A_PAGE, Search, Sort};
use crate::engine::summary::SUMMED;
use crate::model::resource::Resource;
use crate::report::changes::RESOURCES;
use crate::report::document::{Block, Cell, Table};
use crate::report::html;
use crate::report::wording::{self, capitalised, count, listed, number, share, whole};

const METHOD: &str = "An arrow leads from what jobs request to what is advised, and a row's values can be requested together. \
    A value alone has no advice of its own yet; the task's page says why, and what it borrows. Unused is what successful jobs requested less what they used. \
    A GB-hour is 1,024 MB, reserved for one hour. A dash is a value that the records do not give.";

pub fn render(listing: &Listing, search: &Search) -> String {
    let num_stopped = listing.totals.num_stopped();
    let body = html! {
        h1 { "jobsizer" }
        @if !listing.complete { p.warning { "Some tasks are missing: a replica is replaying, or did not answer." } }
        p.answer { (answer(listing, search)) }
        @if num_stopped > 0 {
            p.warning {
                "Jobs killed at a limit, or held: " (stops(&listing.totals)) ". "
                @if search.sort != Sort::Kills { a href=(search.sorted_by(Sort::Kills).list_link()) { "Show those tasks first" } }
            }
        }
        form action="./" {
            input type="search" name="q" value=(search.q) placeholder="Words of a task's name" aria-label="Search tasks";
            input type="hidden" name="sort" value=(search.sort);
            button { "Search" }
        }
        (sorter(&listing.totals, search))
        (pager(listing, search))
        @if !listing.tasks.is_empty() {
            (table(&listing.tasks, search))
            @if listing.matched > ROWS_A_PAGE { (pager(listing, search)) }
            (Block::Note(METHOD.into()))
        }
    };
    html::page("jobsizer", body)
}

fn unit_of(resource: Resource) -> &'static str {
    if resource == Resource::WallTime { "hours" } else { "GB-hours" }
}

fn answer(listing: &Listing, search: &Search) -> String {
    let totals = &listing.totals;
    let Some((from, to)) = totals.from.zip(totals.to) else {
        return match (listing.matched, search.q.trim()) {
            (0, "") => "No task has been seen yet.".into(),
            (0, _) => "No task's name holds all of those words.".into(),
            _ => "No job of these tasks has ended yet.".into(),
        };
    };
    let period = capitalised(&wording::period(from.timestamp() as u32, to.timestamp() as u32));
    let unused = SUMMED.into_iter().filter_map(|resource| {
        Some(format!("{} {} of {}", number(totals.unused.get(resource)?), unit_of(resource), resource.entry().noun))
    });
    let ended = format!("{period}, {} of {} ended.", count(totals.jobs, "job"), count(listing.matched, "task"));
    match listed(&unused.collect::<Vec<_>>()).as_str() {
        "" => format!("{ended} The records do not give both a request and a use, so nothing shows what was wasted."),
        unused => format!("{ended} Requested and not used: {unused}."),
    }
}

/// "12 for memory, 3 held".
fn stops(totals: &Totals) -> String {
    let killed = SUMMED.map(|resource| (totals.num_killed(resource), format!("for {}", resource.entry().noun)));
    let happened = killed.into_iter().chain([(totals.held, "held".into())]).filter(|(num_jobs, _)| *num_jobs > 0);
    happened.map(|(num_jobs, why)| format!("{} {why}", whole(num_jobs))).collect::<Vec<_>>().join(", ")
}

fn sorter(totals: &Totals, search: &Search) -> Markup {
    let title = |sort: Sort| match sort {
        Sort::Memory => totals.unused.get(Resource::Memory).map(|_| "unused memory"),
        Sort::Time => totals.unused.get(Resource::WallTime).map(|_| "unused time"),
        Sort::Disk => totals.unused.get(Resource::Disk).map(|_| "unused disk"),
        Sort::Kills => Some("kills and holds"),
        Sort::Jobs => Some("jobs"),
        Sort::Name => Some("name"),
    };
    // Where no record gives memory, the default order falls to its second key.
    let current = if search.sort == Sort::Memory && title(Sort::Memory).is_none() { Sort::Time } else { search.sort };
    html! {
        nav aria-label="Sort" {
            "Sort by"
            @for (sort, title) in Sort::iter().filter_map(|sort| Some((sort, title(sort)?))) {
                @if sort == current { strong { (title) } } @else { a href=(search.sorted_by(sort).list_link()) { (title) } }
            }
        }
    }
}

fn pager(listing: &Listing, search: &Search) -> Markup {
    let (page, num_pages) = (search.page(), listing.matched.div_ceil(ROWS_A_PAGE).max(1));
    let (num_before, last_page) = ((page - 1) * ROWS_A_PAGE, num_pages.min(MAX_PAGES));
    let link = |page: usize, text: &str| html! { a href=(search.on_page(page).list_link()) { (text) } };
    html! {
        nav.quiet aria-label="Pages" {
            span {
                @if num_pages > 1 && !listing.tasks.is_empty() { (whole(num_before + 1)) " to " (whole(num_before + listing.tasks.len())) }
                @else { (listing.tasks.len()) }
                " of " (count(listing.matched, "task"))
            }
            @if page > 1 { (link(1, "First")) (link(last_page.min(page - 1), "Previous")) }
            @if page < last_page { (link(page + 1, "Next")) (link(last_page, "Last")) }
            @if page == MAX_PAGES && num_pages > MAX_PAGES { span { "The list ends here. Search for the others." } }
            @if !search.q.is_empty() { a href="./" { "Clear the search" } }
        }
    }
}

fn table(rows: &[Row], search: &Search) -> Table {
    let advice = RESOURCES.map(|resource| match resource {
        Resource::Cores => "cores".into(),
        _ => format!("{}, {}", resource.entry().noun, resource.entry().unit),
    });
    let unused = SUMMED.map(|resource| format!("unused {}, {}", resource.entry().noun, unit_of(resource)));
    let header = ["task", "jobs", "killed or held"].into_iter().chain(advice.iter().chain(&unused).map(String::as_str));
    let cells = |row: &Row| {
        let state = if row.excluded {
            "excluded"
        } else if row.frozen {
            "frozen"
        } else {
            ""
        };
        let name = Cell { link: Some(search.task_link(&row.key)), ..row.key.as_str().into() }.with_remark(state);
        let first = [name, whole(row.rank().num_jobs).into(), stopped_cell(row)];
        let unused = SUMMED.map(|resource| Cell::from(row.totals.unused.get(resource).map(number)));
        first.into_iter().chain(RESOURCES.map(|resource| advice_cell(row, resource))).chain(unused).collect()
    };
    Table::new(&header.collect::<Vec<_>>(), 1, rows.iter().map(cells)).without_empty_columns()
}

fn stopped_cell(row: &Row) -> Cell {
    let rank = row.rank();
    if rank.num_stopped == 0 {
        return "0".into();
    }
    let causes = stops(&row.totals);
    // With one cause, its count would only repeat the cell's.
    let causes = causes.strip_prefix(&format!("{} ", whole(rank.num_stopped))).unwrap_or(&causes);
    Cell::from(whole(rank.num_stopped))
        .with_remark(format!("{}: {causes}", share(rank.num_stopped, rank.num_jobs)))
        .alarming_if(true)
}

fn advice_cell(row: &Row, resource: Resource) -> Cell {
    let (requested, single) = (row.requested.get(resource), row.advised.get(resource));
    let first_attempt = row.first_attempt_mb.map(|mb| mb as f32).filter(|_| resource == Resource::Memory);
    let text = match first_attempt.or(single) {
        Some(advised) => Some(format!("{}\u{a0}→ {}", requested.map_or("?".into(), number), number(advised))),
        None => requested.map(number),
    };
    let must_rise =
        requested.is_some() && single > requested && row.totals.num_stopped() > 0 && resource != Resource::Cores;
    let remark = match single.or(requested).filter(|single| first_attempt.is_some_and(|first| first != *single)) {
        Some(single) => format!("with retries; {} without", number(single)),
        None if must_rise => "raise".into(),
        None => String::new(),
    };
    Cell::from(text).with_remark(remark).alarming_if(must_rise)
}
