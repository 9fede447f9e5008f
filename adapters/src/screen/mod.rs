//! Reads a program's screen by rules: its prompt, its menus, and whether it is at work.
//!
//! A reading says which rule matched and what it found. What follows from that is for `gc-core`.

mod menu;
mod picture;
mod rules;
#[cfg(test)]
mod tests;

use std::ops::Range;

use gc_core::{
    agent::{Decided, Menu, Program, Screen, Topic, Trouble},
    config::{Fingerprint, Process, ScreenRule, Shows},
};

pub use self::picture::Picture;
pub(crate) use self::rules::check;
use self::{picture::Page, rules::Rule};

/// The rules for one program, in the order in which they are tried.
#[derive(Clone)]
pub struct Reader {
    rules: Vec<Rule>,
}

/// What a [`Reader`] made of one screen.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reading {
    /// What it shows.
    pub screen: Screen,
    /// The error that it shows.
    pub trouble: Option<Trouble>,
    /// The names of the rules that say so.
    pub rules: Vec<String>,
    /// The text that the rules were matched against.
    pub text: String,
    /// A digest of all in it that does not change by itself.
    pub content: Fingerprint,
}

impl Reader {
    /// The reader for `process`, with the city's `own` rules. The error names a faulty rule.
    pub fn new(process: &Process, own: &[ScreenRule]) -> Result<Self, String> {
        let hint = process.terminal.ready_prompt.as_deref();
        Ok(Self { rules: rules::compile(Program::of(process), hint, own)? })
    }

    /// Reads one screen.
    pub fn read(&self, picture: &Picture) -> Reading {
        let panel = self.showing(Shows::SidePanel).find_map(|rule| picture.column_of(&rule.regex));
        let page = picture.page(panel);
        let mut rules = Vec::new();
        let screen = self.rules.iter().find_map(|rule| {
            let screen = self.screen(rule, &page)?;
            rules.push(rule.name.clone());
            Some(screen)
        });
        let screen = match screen {
            Some(Screen::Menu(menu)) => Screen::Menu(self.name_dialog(menu, &mut rules)),
            other => other.unwrap_or_default(),
        };
        let trouble = self.rules.iter().find_map(|rule| {
            let trouble = trouble(rule, &page)?;
            rules.push(rule.name.clone());
            Some(trouble)
        });
        let mut content = page.text.clone();
        for noise in self.showing(Shows::Noise) {
            content = noise.regex.replace_all(&content, "").into_owned();
        }
        content.retain(char::is_alphanumeric);
        let content = Fingerprint::of_texts([content.as_str()]);
        Reading { screen, trouble, rules, text: page.text, content }
    }

    fn showing(&self, shows: Shows) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(move |rule| rule.shows == shows)
    }

    fn screen(&self, rule: &Rule, page: &Page) -> Option<Screen> {
        match rule.shows {
            Shows::Working => rule.regex.is_match(&page.text).then_some(Screen::Working),
            Shows::Prompt => {
                // A prompt that has scrolled up is history, so the lowest one counts.
                let found = rule.regex.captures_iter(&page.text).last()?;
                let draft = found.name("draft").map(|draft| self.draft(page, draft.range()));
                Some(Screen::Prompt(draft.unwrap_or_default()))
            }
            Shows::Menu => {
                let found = rule.regex.captures(&page.text)?;
                let text = found.name("text").map_or(0..0, |text| text.range());
                menu::read(page, text, found.name("options")?.range()).map(Screen::Menu)
            }
            _ => None,
        }
    }

    fn draft(&self, page: &Page, range: Range<usize>) -> String {
        let draft = picture::tidy(&page.without_faint(range));
        let is_placeholder = self.showing(Shows::Placeholder).any(|it| it.regex.is_match(&draft));
        if is_placeholder { String::new() } else { draft }
    }

    /// Dialogs are known by the menu's own text, never by what an agent has printed above it.
    fn name_dialog(&self, mut menu: Menu, names: &mut Vec<String>) -> Menu {
        menu.dialog = self.rules.iter().find_map(|rule| {
            let topic = match rule.shows {
                Shows::TrustDialog => Topic::Trust,
                Shows::KeyDialog => Topic::Key,
                Shows::BypassDialog => Topic::Bypass,
                Shows::ModeDialog => Topic::Mode,
                _ => return None,
            };
            let wanted = rule.choose.as_deref().filter(|_| rule.regex.is_match(&menu.text))?;
            let option = menu.options.iter().position(|option| option.starts_with(wanted))?;
            names.push(rule.name.clone());
            Some(Decided::new(topic, option))
        });
        menu
    }
}

fn trouble(rule: &Rule, page: &Page) -> Option<Trouble> {
    let kind = match rule.shows {
        Shows::Limited => Trouble::Limited,
        Shows::Failing => Trouble::Failing,
        _ => return None,
    };
    let found = rule.regex.captures(&page.text)?;
    Some(kind(picture::tidy(found.name("text").or(found.get(0))?.as_str())))
}
