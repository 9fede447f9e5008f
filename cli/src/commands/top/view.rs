//! Where the user is in `gc top`, and what each key does there.

use gc_adapters::objects::Attention;
use gc_core::{attention::Kind, command::Action, error::Error, names::Token};
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::scene::{Scene, Session};

pub(super) struct View {
    pub(super) scene: Scene,
    /// Why the scene could not be read again.
    pub(super) staleness: Option<Error>,
    pub(super) mode: Mode,
    pub(super) filter: String,
    /// What became of the last key.
    pub(super) notice: Option<Result<String, Error>>,
    /// The first row on the screen, and how many fit.
    pub(super) window: (usize, usize),
    /// The selection follows a session and not a row, so that no key lands on one that moved in.
    selected: Option<Token>,
    /// Where it was last seen.
    row: usize,
}

pub(super) enum Mode {
    List,
    Filtering,
    /// The attention list. The selection follows an entry, so that no answer reaches a later question.
    Attention(Option<EntryKey>),
    Peek {
        name: Token,
        target: Token,
        output: Result<String, Error>,
    },
}

/// The kind, the subject and the occasion of an entry.
type EntryKey = (&'static str, Token, String);

fn key_of(entry: &Attention) -> EntryKey {
    (entry.kind, entry.subject.clone(), entry.occasion.clone())
}

pub(super) enum Request {
    /// The session, the ID of its question, and the number of an option.
    Answer(Token, String, char),
    Retry(Token),
    Quit,
    Refresh,
    Act(Action, Token),
}

impl View {
    pub(super) fn new(scene: Scene) -> Self {
        let selected = scene.sessions.first().map(Session::key);
        let (mode, filter) = (Mode::List, String::new());
        Self {
            scene,
            staleness: None,
            mode,
            filter,
            notice: None,
            window: (0, 1),
            selected,
            row: 0,
        }
    }

    pub(super) fn show(&mut self, read: Result<Scene, Error>) {
        self.staleness = read.map(|scene| self.scene = scene).err();
        self.row = self.selection().unwrap_or(self.row);
    }

    /// The sessions that pass the filter.
    pub(super) fn rows(&self) -> Vec<&Session> {
        self.scene.sessions.iter().filter(|session| session.mentions(&self.filter)).collect()
    }

    /// The row of the selected session, unless that has gone.
    pub(super) fn selection(&self) -> Option<usize> {
        self.rows().iter().position(|session| Some(session.key()) == self.selected)
    }

    pub(super) fn press(&mut self, key: KeyEvent) -> Option<Request> {
        self.notice = None;
        if key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) {
            return (key == KeyEvent::new(KeyCode::Char('c'), KeyModifiers::CONTROL))
                .then_some(Request::Quit);
        }
        if matches!(self.mode, Mode::Attention(_)) {
            return self.press_on_entry(key.code);
        }
        let page = self.window.1;
        match (&self.mode, key.code) {
            (Mode::Filtering, KeyCode::Char(letter)) => self.edit_filter(|it| it.push(letter)),
            (Mode::Filtering, KeyCode::Backspace) => self.edit_filter(|it| _ = it.pop()),
            (Mode::Filtering | Mode::List, KeyCode::Esc) => {
                self.mode = Mode::List;
                self.filter.clear();
            }
            (Mode::Filtering, KeyCode::Enter)
            | (Mode::Peek { .. }, KeyCode::Esc | KeyCode::Enter | KeyCode::Char('p' | 'q')) => {
                self.mode = Mode::List;
            }
            (_, KeyCode::Char('a')) => return self.act(Action::Attach),
            (_, KeyCode::Char('w')) => return self.act(Action::Wake),
            (_, KeyCode::Char('s')) => return self.act(Action::Suspend),
            (Mode::Peek { .. }, _) => {}
            (_, KeyCode::Char('q')) => return Some(Request::Quit),
            (_, KeyCode::Char('!')) => self.select_entry(0),
            (_, KeyCode::Char('/')) => self.mode = Mode::Filtering,
            (_, KeyCode::Enter | KeyCode::Char('p')) => {
                let (name, target) = self.subject()?;
                self.mode = Mode::Peek { name, target, output: Ok(String::new()) };
                return Some(Request::Refresh);
            }
            (_, KeyCode::Down | KeyCode::Char('j')) => self.step(|row| row + 1),
            (_, KeyCode::Up | KeyCode::Char('k')) => self.step(|row| row.saturating_sub(1)),
            (_, KeyCode::PageDown) => self.step(|row| row + page),
            (_, KeyCode::PageUp) => self.step(|row| row.saturating_sub(page)),
            (_, KeyCode::Home | KeyCode::Char('g')) => self.select(0),
            (_, KeyCode::End | KeyCode::Char('G')) => self.select(usize::MAX),
            _ => {}
        }
        None
    }

    /// The position of the selected attention entry, unless that has gone.
    pub(super) fn entry_selection(&self) -> Option<usize> {
        let Mode::Attention(Some(selected)) = &self.mode else { return None };
        self.scene.report.overview.attention.iter().position(|entry| key_of(entry) == *selected)
    }

    fn select_entry(&mut self, row: usize) {
        let entries = &self.scene.report.overview.attention;
        self.mode = Mode::Attention(entries.get(row).or(entries.last()).map(key_of));
    }

    fn press_on_entry(&mut self, key: KeyCode) -> Option<Request> {
        let row = self.entry_selection();
        let entry = row.map(|row| key_of(&self.scene.report.overview.attention[row]));
        match (key, entry) {
            (KeyCode::Esc | KeyCode::Char('q' | '!'), _) => self.mode = Mode::List,
            (KeyCode::Down | KeyCode::Char('j'), _) => {
                self.select_entry(row.map_or(0, |row| row + 1))
            }
            (KeyCode::Up | KeyCode::Char('k'), _) => {
                self.select_entry(row.map_or(0, |row| row.saturating_sub(1)))
            }
            (KeyCode::Char(number @ '1'..='9'), Some((kind, session, question)))
                if kind == Kind::Question.as_str() =>
            {
                return Some(Request::Answer(session, question, number));
            }
            (KeyCode::Char('r'), Some((kind, item, _))) if kind == Kind::SetAside.as_str() => {
                return Some(Request::Retry(item));
            }
            (KeyCode::Char('r' | '1'..='9'), _) => {
                self.notice =
                    Some(Ok("Select a question to answer, or an item that is set aside.".into()));
            }
            _ => {}
        }
        None
    }

    fn act(&mut self, action: Action) -> Option<Request> {
        Some(Request::Act(action, self.subject()?.1))
    }

    /// The name and the target of the session that a key is about.
    fn subject(&mut self) -> Option<(Token, Token)> {
        if let Mode::Peek { name, target, .. } = &self.mode {
            return Some((name.clone(), target.clone()));
        }
        let session = self.selection().map(|row| self.rows()[row]);
        let subject = session.map(|session| (session.why.name.clone(), session.target()));
        if subject.is_none() {
            self.notice = Some(Ok("No session is selected; ↑ and ↓ select one.".into()));
        }
        subject
    }

    fn edit_filter(&mut self, edit: impl FnOnce(&mut String)) {
        edit(&mut self.filter);
        self.select(0);
    }

    fn step(&mut self, next: impl FnOnce(usize) -> usize) {
        self.select(self.selection().map_or(self.row, next));
    }

    fn select(&mut self, row: usize) {
        let rows = self.rows();
        let row = row.min(rows.len().saturating_sub(1));
        (self.selected, self.row) = (rows.get(row).map(|session| session.key()), row);
    }
}
