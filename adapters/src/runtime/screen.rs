//! Reads an agent's screen: its prompt, its menus, and whether it is at work.

use std::cmp::Ordering;

/// What agents show while they work, in lower case.
const BUSY_SIGNS: [&str; 3] = ["esc to interrupt", "esc to cancel", "ctrl+c to interrupt"];
/// What agents put before the selected option of a menu, and before their input.
const POINTERS: [char; 4] = ['❯', '›', '●', '>'];
/// The most lines between the selected option of a menu and the wanted one.
const MENU_REACH: usize = 4;

/// The dialogs that agents open with: words of the dialog, and how the option to take begins. The
/// option is found by its words, since its place differs between versions.
const DIALOGS: [(&str, &str); 8] = [
    ("Quick safety check", "Yes, I trust this folder"),
    ("Do you trust the files in this folder", "Yes, proceed"),
    ("Do you trust the contents of this directory", "Yes, continue"),
    ("Do you trust", "Trust folder"),
    // This shows only if the config has asked for that mode.
    ("Bypass Permissions mode", "Yes, I accept"),
    ("Detected a custom API key", "Yes"),
    ("Usage limit reached", "Stop"),
    ("limit to reset", "Stop"),
];

/// A key that works a menu.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Key {
    Up,
    Down,
    Enter,
}

/// The lines that hold something, without the margins and box edges around them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Screen(Vec<String>);

impl Screen {
    pub(super) fn new(text: &str) -> Self {
        let margin = |letter: char| letter.is_whitespace() || matches!(letter, '│' | '┃');
        let lines = text.lines().map(|line| line.trim_matches(margin).replace('\u{a0}', " "));
        Self(lines.filter(|line| !line.is_empty()).collect())
    }

    /// What follows the lowest `prompt`, if that shows.
    pub(super) fn input(&self, prompt: &str) -> Option<&str> {
        let prompt = prompt.replace('\u{a0}', " ");
        self.0.iter().rev().find_map(|line| {
            line.strip_prefix(prompt.trim_start()).or((line == prompt.trim()).then_some(""))
        })
    }

    pub(super) fn is_busy(&self) -> bool {
        let mut lines = self.0.iter().map(|line| line.to_lowercase());
        lines.any(|line| BUSY_SIGNS.iter().any(|sign| line.contains(sign)))
    }

    /// Whether Enter would choose from a menu.
    pub(super) fn has_menu(&self) -> bool {
        let is_option = |line: &String| number_and_label(line).0;
        let listed = |at: usize| {
            let options = self.near(at).filter(|(_, line)| is_option(line));
            self.0.get(at).is_some_and(is_option) && options.count() > 1
        };
        self.pointer().is_some_and(listed) || self.dialog_key().is_some()
    }

    /// The next key to press, if a start-up dialog shows.
    pub(super) fn dialog_key(&self) -> Option<Key> {
        let selected = self.pointer()?;
        let shows = |words: &str| self.0.iter().any(|line| line.contains(words));
        let (wanted, _) = DIALOGS.iter().filter(|(words, _)| shows(words)).find_map(|dialog| {
            self.near(selected).find(|(_, line)| number_and_label(line).1.starts_with(dialog.1))
        })?;
        Some(match wanted.cmp(&selected) {
            Ordering::Less => Key::Up,
            Ordering::Equal => Key::Enter,
            Ordering::Greater => Key::Down,
        })
    }

    /// The lowest line with a pointer. Those above it belong to the transcript.
    fn pointer(&self) -> Option<usize> {
        self.0.iter().rposition(|line| line.starts_with(POINTERS))
    }

    fn near(&self, at: usize) -> impl Iterator<Item = (usize, &String)> {
        self.0.iter().enumerate().filter(move |(index, _)| index.abs_diff(at) <= MENU_REACH)
    }
}

/// Whether a line begins as `1. ` does, and what follows that and any pointer.
fn number_and_label(line: &str) -> (bool, &str) {
    let line = line.trim_start_matches(POINTERS).trim_start();
    match line.split_once(". ") {
        Some((number, label)) if number.parse::<u8>().is_ok() => (true, label),
        Some(_) | None => (false, line),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzz::fuzz;

    #[test]
    fn a_prompt_is_found_in_a_box_and_with_any_space() {
        for (text, prompt, input) in [
            ("❯ old\n❯\u{a0}\n  ? for help", "❯ ", Some("")),
            ("❯", "❯\u{a0}", Some("")),
            ("│ > half a thought   │", "> ", Some("half a thought")),
            (">>> loading\na ❯ b", "> ", None),
        ] {
            assert_eq!(Screen::new(text).input(prompt), input, "{text}");
        }
    }

    #[test]
    fn an_option_is_chosen_by_its_words_wherever_it_is() {
        for (text, key) in [
            ("Quick safety check\n❯ 1. Yes, I trust this folder\n2. No, exit", Some(Key::Enter)),
            ("Quick safety check\n❯ No, exit\nYes, I trust this folder", Some(Key::Down)),
            ("│ Do you trust this folder? │\n│ 1. Trust folder (a) │\n│ ● 2. No │", Some(Key::Up)),
            ("❯ 1. Stop and wait for limit to reset\n2. Upgrade your plan", Some(Key::Enter)),
            ("Quick safety check\nDo you want to proceed?\n❯ 1. Yes\n2. No", None),
        ] {
            assert_eq!(Screen::new(text).dialog_key(), key, "{text}");
            assert!(Screen::new(text).has_menu(), "{text}");
        }
    }

    #[test]
    fn a_list_in_the_transcript_is_no_menu() {
        assert!(!Screen::new("❯ 1. build\n2. test\n● Done.\n❯ ").has_menu());
    }

    #[test]
    fn fuzz_screens() {
        let samples = [
            "Quick safety check\n❯ 1. No, exit\n2. Yes, I trust this folder\nesc to cancel",
            "│ Do you trust this folder? │\n│ 1. Trust folder (a) │\n│ ● 2. No │",
        ];
        fuzz(2000, &samples, |text| {
            let screen = Screen::new(text);
            assert!(screen.input("❯ ").is_none_or(|input| !input.contains('\n')));
            assert!(screen.dialog_key().is_none() || text.contains("trust"));
            screen.has_menu()
        });
    }
}
