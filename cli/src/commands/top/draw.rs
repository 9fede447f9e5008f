//! Lays `gc top` out. The sessions have the first claim on the room.

use std::fmt::Display;

use gc_core::{bead::State, error::Error, usage::Cost, work::Work};
use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::{Style, Stylize},
    text::{Line, Span},
    widgets::{Block, Borders, Paragraph, Row, Table, TableState, Wrap},
};

use super::{
    scene::{Scene, Session},
    view::{Mode, View},
};
use crate::{
    commands::{
        status::{heading, notes, ranked_configs},
        times::local,
    },
    output::{cut, line},
};

const MOST_TROUBLES: usize = 3;
const GAUGE_CELLS: u32 = 6;
const LIST_KEYS: [(&str, &str); 8] = [
    ("↑↓", "select"),
    ("p", "peek"),
    ("a", "attach"),
    ("w", "wake"),
    ("s", "suspend"),
    ("!", "attention"),
    ("/", "filter"),
    ("q", "quit"),
];
const PEEK_KEYS: [(&str, &str); 4] =
    [("q", "back"), ("a", "attach"), ("w", "wake"), ("s", "suspend")];
const ATTENTION_KEYS: [(&str, &str); 4] =
    [("↑↓", "select"), ("1-9", "answer"), ("r", "retry"), ("q", "back")];

pub(super) fn draw(frame: &mut Frame<'_>, view: &mut View) {
    let area = frame.area();
    let header = header(view, area.width.into());
    let footer = Paragraph::new(footer(view)).wrap(Wrap { trim: true });
    let footer_rows = if matches!(view.notice, Some(Err(_))) { 3 } else { 1 };
    let [top, body, bottom] = area.layout(&Layout::vertical([
        rows(header.len()),
        Constraint::Fill(1),
        rows(footer_rows),
    ]));
    frame.render_widget(Paragraph::new(header), top);
    frame.render_widget(footer, bottom);
    if let Mode::Peek { name, output, .. } = &view.mode {
        return peek(frame, body, &line(name), output);
    }
    if matches!(view.mode, Mode::Attention(_)) {
        return attention(frame, body, view);
    }
    let scene = &view.scene;
    let wanted =
        (ranked_configs(&scene.report.sessions.city).len() + 2).max(scene.waiting.0.len() + 1);
    let quarter = usize::from(body.height / 4);
    let for_events = quarter.min(12);
    let spare = usize::from(body.height).saturating_sub(for_events + scene.sessions.len() + 2);
    let [upper, middle, lower] = body.layout(&Layout::vertical([
        Constraint::Fill(1),
        rows(wanted.min(spare.max(quarter + 1))),
        rows(for_events),
    ]));
    let [left, right] =
        middle.layout(&Layout::horizontal([Constraint::Fill(5), Constraint::Fill(4)]).spacing(1));
    configs(frame, left, scene);
    waiting(frame, right, scene);
    events(frame, lower, scene);
    sessions(frame, upper, view);
}

fn rows(count: usize) -> Constraint {
    Constraint::Length(count.try_into().unwrap_or(u16::MAX))
}

fn text(value: impl Display) -> Span<'static> {
    line(value).into()
}

/// A title, with how much of `total` is shown if not all is.
fn pane(title: &str, shown: usize, total: usize) -> Block<'static> {
    let part = if shown < total { format!("{shown} of {total} ") } else { String::new() };
    let title = Line::from(vec![format!("{title} ").cyan().bold(), part.into()]);
    Block::new().borders(Borders::TOP).border_style(Style::new().dark_gray()).title(title)
}

fn header(view: &View, columns: usize) -> Vec<Line<'static>> {
    let scene = &view.scene;
    let stale = view.staleness.iter().map(|error| format!("this picture is old: {error}"));
    let troubles = scene.troubles.iter().map(|it| {
        let room = columns.saturating_sub(it.next.len() + 4).max(columns / 4);
        format!("{}; {}", cut(&it.what, room), it.next)
    });
    let mut troubles = Vec::from_iter(stale.chain(troubles));
    if troubles.len() > MOST_TROUBLES {
        let hidden = troubles.split_off(MOST_TROUBLES - 1).len();
        troubles.push(format!("and {hidden} more; see `gc status --all`"));
    }
    let troubles = troubles.iter().map(|trouble| text(format_args!("! {trouble}")).red().into());
    [heading(&scene.report.sessions).bold().into()].into_iter().chain(troubles).collect()
}

fn footer(view: &View) -> Vec<Line<'static>> {
    let keys = |keys: &[(&'static str, &str)]| {
        let spans =
            keys.iter().flat_map(|(key, does)| [key.cyan().bold(), format!(" {does}  ").into()]);
        vec![Line::from_iter(spans)]
    };
    match (&view.notice, &view.mode) {
        (Some(Ok(done)), _) => vec![text(done).green().into()],
        (Some(Err(error)), _) => refusal(error),
        (None, Mode::Filtering) => vec![text(format_args!("/{}█", view.filter)).into()],
        (None, Mode::Peek { .. }) => keys(&PEEK_KEYS),
        (None, Mode::Attention(_)) => keys(&ATTENTION_KEYS),
        (None, Mode::List) => keys(&LIST_KEYS),
    }
}

fn refusal(error: &Error) -> Vec<Line<'static>> {
    let cause = error.message.lines().next().unwrap_or_default();
    vec![text(cause).red().into(), text(&error.hint).into()]
}

/// Columns as wide as their widest cell, up to `most`. The last takes the rest.
fn table<const N: usize>(
    all: &[[Line<'static>; N]],
    shown: std::ops::Range<usize>,
    headings: Option<[&'static str; N]>,
    most: u16,
) -> Table<'static> {
    let widths: [usize; N] = std::array::from_fn(|column| {
        let heading = headings.map_or(0, |headings| headings[column].len());
        all.iter().map(|row| row[column].width()).fold(heading, usize::max).min(most.into())
    });
    let row = |cells: &[Line<'static>; N]| {
        Row::new(cells.iter().zip(widths).enumerate().map(|(column, (cell, width))| {
            let is_cut = column + 1 < N && cell.width() > width;
            if is_cut { cut(&cell.to_string(), width).into() } else { cell.clone() }
        }))
    };
    let fixed = widths.into_iter().take(N - 1).map(rows);
    let shown = all.iter().take(shown.end).skip(shown.start).map(row);
    let table = Table::new(shown, fixed.chain([Constraint::Fill(1)])).column_spacing(2);
    match headings {
        Some(headings) => table.header(Row::new(headings).bold()),
        None => table,
    }
}

fn sessions(frame: &mut Frame<'_>, area: Rect, view: &mut View) {
    let (all, selection) = (Vec::from_iter(view.rows().into_iter().map(session)), view.selection());
    let room = usize::from(area.height.saturating_sub(2)).max(1);
    let first = view.window.0.min(all.len().saturating_sub(room));
    let first = selection.map_or(first, |row| first.clamp(row.saturating_sub(room - 1), row));
    view.window = (first, room);
    let place = match all.len() {
        count if count <= room => String::new(),
        count => format!(" {}-{} of {count}", first + 1, first + room),
    };
    let filter = if view.filter.is_empty() {
        String::new()
    } else {
        line(format_args!(" /{}", view.filter))
    };
    let headings = ["NAME", "ID", "STATE", "USAGE", "REASON"];
    let table = table(&all, first..first + room, Some(headings), area.width / 3)
        .block(pane(&format!("Sessions{filter}{place}"), 0, 0))
        .row_highlight_style(Style::reset().reversed())
        .highlight_symbol("> ")
        .highlight_spacing(ratatui::widgets::HighlightSpacing::Always);
    let mut state = TableState::new().with_selected(selection.map(|row| row - first));
    frame.render_stateful_widget(table, area, &mut state);
}

fn session(session: &Session) -> [Line<'static>; 5] {
    let state = match session.base_state() {
        _ if session.is_in_trouble() => session.state().red(),
        Some(State::Active) => session.state().green(),
        Some(State::Creating) => session.state().yellow(),
        _ => session.state().dim(),
    };
    let reason = match session.why.foremost() {
        Some(factor) => vec![factor.kind.into(), text(format_args!(": {}", factor.detail)).dim()],
        None => vec![text(session.why.reason()).dim()],
    };
    let usage = session.cost.as_ref().map_or("-".into(), usage);
    let id = session.why.bead.as_ref().map_or("-".into(), |bead| text(&bead.id));
    [text(&session.why.name).into(), id.into(), state.into(), usage.into(), reason.into()]
}

/// Money if all of that is known, and otherwise tokens.
fn usage(cost: &Cost) -> String {
    match (cost.money(), cost.tokens.total()) {
        (Some(money), _) => money.to_string(),
        (None, tokens @ ..10_000) => format!("{tokens} tok"),
        (None, tokens @ ..10_000_000) => format!("{}k tok", tokens / 1000),
        (None, tokens) => format!("{}M tok", tokens / 1_000_000),
    }
}

/// The list, and below it the whole of the selected entry.
fn attention(frame: &mut Frame<'_>, area: Rect, view: &View) {
    let (entries, selection) = (&view.scene.report.overview.attention, view.entry_selection());
    let all = Vec::from_iter(
        entries.iter().map(|it| [text(it.kind).red().into(), text(&it.message).into()]),
    );
    let height = (all.len() + 1).min(usize::from(area.height / 2));
    let [upper, lower] = area.layout(&Layout::vertical([rows(height), Constraint::Fill(1)]));
    let list = table(&all, 0..all.len(), None, area.width / 3)
        .block(pane("Attention", 0, 0))
        .row_highlight_style(Style::reset().reversed())
        .highlight_symbol("> ");
    frame.render_stateful_widget(list, upper, &mut TableState::new().with_selected(selection));
    let lines = match selection.map(|row| &entries[row]) {
        Some(entry) => vec![
            text(&entry.message).into(),
            text(format_args!("fix: {}", entry.remedy)).dim().into(),
        ],
        None if entries.is_empty() => vec![Line::from("Nothing needs you.")],
        None => vec![Line::from("↑ and ↓ select an entry.")],
    };
    frame.render_widget(
        Paragraph::new(lines).wrap(Wrap { trim: true }).block(pane("Entry", 0, 0)),
        lower,
    );
}

fn configs(frame: &mut Frame<'_>, area: Rect, scene: &Scene) {
    let all =
        Vec::from_iter(ranked_configs(&scene.report.sessions.city).into_iter().map(|config| {
            let (active, cap) = (config.active, config.max_active_sessions);
            let notes = Vec::from_iter(notes(config)).join(", ");
            let load = match cap {
                _ if !notes.is_empty() => text(notes).yellow().into(),
                Some(cap @ 1..) => {
                    let cells = cap.min(GAUGE_CELLS);
                    let full = active.min(cap).saturating_mul(cells).div_ceil(cap).min(cells);
                    let bar = |count: u32, cell: &str| String::from_iter((0..count).map(|_| cell));
                    vec![bar(full, "■").green(), bar(cells - full, "·").dim()].into()
                }
                _ => Line::default(),
            };
            let slots = cap.map_or(active.to_string(), |cap| format!("{active}/{cap}"));
            [text(&config.name).into(), slots.into(), config.queued.to_string().into(), load]
        }));
    let room = usize::from(area.height.saturating_sub(2));
    let table = table(&all, 0..room, Some(["NAME", "UP", "QUEUED", ""]), area.width / 2);
    frame.render_widget(table.block(pane("Configs", room, all.len())), area);
}

fn waiting(frame: &mut Frame<'_>, area: Rect, scene: &Scene) {
    let (items, count) = &scene.waiting;
    let place = |work: &Work| match (work.waiting_for.first(), &work.assignee, &work.routed_to) {
        (Some(blocker), _, _) => format!("after {blocker}"),
        (None, Some(owner), _) => owner.to_string(),
        (None, None, Some(route)) => route.to_string(),
        (None, None, None) => "-".into(),
    };
    let all =
        Vec::from_iter(items.iter().map(|work| {
            [text(&work.id), text(place(work)).dim(), text(&work.title)].map(Line::from)
        }));
    let room = usize::from(area.height.saturating_sub(1)).min(all.len());
    let block = pane("Waiting work", room, usize::try_from(*count).unwrap_or(usize::MAX));
    frame.render_widget(table(&all, 0..room, None, area.width / 3).block(block), area);
}

fn events(frame: &mut Frame<'_>, area: Rect, scene: &Scene) {
    let lines = scene
        .events
        .iter()
        .map(|entry| Line::from(vec![local(entry.at, "%T  ").dim(), text(&entry.event)]));
    frame.render_widget(tail(lines.collect(), area).block(pane("Events", 0, 0)), area);
}

fn peek(frame: &mut Frame<'_>, area: Rect, name: &str, output: &Result<String, Error>) {
    let paragraph = match output {
        Ok(output) => {
            let lines = output.trim_end().lines().map(|it| text(it.replace('\t', "    ")).into());
            tail(lines.collect(), area)
        }
        Err(error) => Paragraph::new(refusal(error)).wrap(Wrap { trim: true }),
    };
    frame.render_widget(paragraph.block(pane(&format!("Output of {name}"), 0, 0)), area);
}

/// The last lines that fit under a pane's title.
fn tail(mut lines: Vec<Line<'static>>, area: Rect) -> Paragraph<'static> {
    let room = usize::from(area.height.saturating_sub(1));
    Paragraph::new(lines.split_off(lines.len().saturating_sub(room)))
}
