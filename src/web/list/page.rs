//! The status page: what did the edits gain and cost, which tasks waste most, which lose jobs, and what should each ask for?

use maud::{Markup, html};
use strum::IntoEnumIterator;

use super::row::{Listing, Row, Totals};
use super::search::{MAX_PAGES, ROWS_A_PAGE, Search, Sort};
use crate::account::Reservation;
use crate::model::resource::Resource;
use crate::report::changes::{RESOURCES, column_title, reserved_amount};
use crate::report::document::{Block, Cell, Table};
use crate::report::wording::{self, capitalised, count, listed, number, whole};
use crate::report::{account, gpus, html, stops};

const METHOD: &str = "An arrow leads from what jobs request to what is advised, and a row's values can be requested together. \
    A value alone has no advice of its own yet; the task's page says why, and what it borrows. Unused is what jobs reserved less what they used, without what jobsizer gave back. \
    A GB-hour is 1,024 MB, reserved for one hour. A dash is a value that the records do not give.";

pub fn render(listing: &Listing, search: &Search) -> String {
    let stopped = stops::sentence(&listing.totals.stops(), listing.totals.account.num_killed_or_held());
    let body = html! {
        h1 { "jobsizer" }
        @if !listing.complete { p.warning { "Some tasks are missing: a replica is replaying, or did not answer." } }
        @if listing.totals.from.is_some() || listing.totals.held > 0 { (opening(&listing.totals, search)) }
        p.answer { (answer(listing, search)) }
        @if let Some(stopped) = stopped {
            p.warning {
                (stopped) " "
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
            @if listing.totals.gpu_hours > 0.0 { (Block::Note(gpus::METHOD.into())) }
            @if account::has_edits(&listing.totals.account) { (Block::Note(account::METHOD.into())) }
        }
    };
    html::page("jobsizer", body)
}

fn opening(totals: &Totals, search: &Search) -> Markup {
    let (gain, is_harmful) = (account::gain_and_cost(&totals.account, totals.jobs), totals.account.harmed > 0);
    html! {
        @if account::has_edits(&totals.account) {
            p.answer { (gain) }
            p.warning[is_harmful] {
                (account::harm(&totals.account)) " "
                @if is_harmful && search.sort != Sort::Harm {
                    a href=(search.sorted_by(Sort::Harm).list_link()) { "Show the harmed tasks first" }
                }
            }
        } @else {
            p { (gain) }
        }
    }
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
    let unused =
        RESOURCES.into_iter().filter_map(|resource| Some(reserved_amount(resource, totals.unused.get(resource)?)));
    let ended = format!("{period}, {} of {} ended.", count(totals.jobs, "job"), count(listing.matched, "task"));
    match listed(&unused.collect::<Vec<_>>()).as_str() {
        "" => format!("{ended} The records do not give both a request and a use, so nothing shows what was wasted."),
        unused => format!("{ended} Reserved and not used: {unused}."),
    }
}

fn sorter(totals: &Totals, search: &Search) -> Markup {
    let title = |sort: Sort| match sort {
        Sort::Gpus => (totals.gpu_hours > 0.0).then_some("GPUs"),
        Sort::Memory => totals.unused.get(Resource::Memory).map(|_| "unused memory"),
        Sort::Time => totals.unused.get(Resource::WallTime).map(|_| "unused time"),
        Sort::Cores => totals.unused.get(Resource::Cores).map(|_| "unused cores"),
        Sort::Disk => totals.unused.get(Resource::Disk).map(|_| "unused disk"),
        Sort::Kills => Some("kills and holds"),
        Sort::Harm => account::has_edits(&totals.account).then_some("harm"),
        Sort::Jobs => Some("jobs"),
        Sort::Name => Some("name"),
    };
    // Where no record gives GPUs, or memory, the default order falls to its next key.
    let mut keys = [Sort::Gpus, Sort::Memory, Sort::Time].into_iter().skip_while(|key| *key != search.sort);
    let current = keys.find(|key| title(*key).is_some()).unwrap_or(search.sort);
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
    let advice = RESOURCES.map(column_title);
    let unused =
        RESOURCES.map(|resource| format!("unused {}, {}", resource.entry().noun, Reservation::unit_of(resource)));
    let first_titles =
        ["task", "jobs"].into_iter().chain(account::TITLES).chain(stops::TITLES).chain([gpus::RESERVED_TITLE]);
    let header = first_titles.chain(advice.iter().chain(&unused).map(String::as_str));
    let cells = |row: &Row| {
        let state = if row.excluded {
            "excluded"
        } else if row.frozen {
            "frozen"
        } else if row.segmented {
            "other requests or inputs have their own values"
        } else {
            ""
        };
        let name = Cell { link: Some(search.task_link(&row.key)), ..row.key.as_str().into() }.with_remark(state);
        let [edited, harmed] = account::cells(&row.totals.account);
        let (num_jobs, num_ours) = (row.rank().num_jobs, row.totals.account.num_killed_or_held());
        let [lost, retried] = stops::cells(&row.totals.stops(), num_ours, num_jobs);
        let first = [
            name,
            whole(row.totals.jobs).into(),
            edited,
            harmed,
            lost,
            retried,
            gpus::reserved_cell(row.totals.gpu_hours),
        ];
        let unused = RESOURCES.map(|resource| Cell::from(row.totals.unused.get(resource).map(number)));
        first.into_iter().chain(RESOURCES.map(|resource| advice_cell(row, resource))).chain(unused).collect()
    };
    let table = Table::new(&header.collect::<Vec<_>>(), 1, rows.iter().map(cells)).without_empty_columns();
    table.without_zeros_in(&account::TITLES).without_zeros_in(&stops::TITLES[1..])
}

fn advice_cell(row: &Row, resource: Resource) -> Cell {
    let (requested, single) = (row.requested.get(resource), row.advised.get(resource));
    let first_attempt = row.first_attempt_mb.filter(|_| resource == Resource::Memory);
    let text = match first_attempt.or(single) {
        Some(advised) => Some(format!("{}\u{a0}→ {}", requested.map_or("?".into(), number), number(advised))),
        None => requested.map(number),
    };
    let stopped = row.totals.stops();
    let has_own_stops = stopped.killed[resource] + stopped.held_at_limit[resource] > 0
        && stopped.num_killed_or_held() > row.totals.account.num_killed_or_held() as usize;
    let must_rise = requested.is_some() && single > requested && has_own_stops;
    let remark = match single.or(requested).filter(|single| first_attempt.is_some_and(|first| first != *single)) {
        Some(single) if Some(single) == requested => "with retries".into(),
        Some(single) => format!("with\u{a0}retries; {}\u{a0}without", number(single)),
        None if must_rise => "raise".into(),
        None => String::new(),
    };
    Cell::from(text).with_remark(remark).alarming_if(must_rise)
}
