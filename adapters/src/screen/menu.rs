//! Finds a menu's options, and the selected one, in what a rule has matched.

use std::ops::Range;

use gc_core::agent::Menu;

use super::picture::{Page, is_margin, tidy};

/// What programs put before the selected option.
const POINTERS: [char; 4] = ['❯', '›', '●', '>'];

struct Choice {
    label: String,
    /// Where in the page it begins.
    at: usize,
    has_pointer: bool,
    has_number: bool,
}

/// The menu with this text and these options, if there are at least two.
pub(super) fn read(page: &Page, text: Range<usize>, options: Range<usize>) -> Option<Menu> {
    let block = page.text[options.clone()].trim_end();
    let is_row = !block.contains('\n');
    let separator = if is_row { "  " } else { "\n" };
    let (mut choices, mut at) = (Vec::new(), options.start);
    for part in block.split(separator) {
        choices.extend(choice(part, at));
        at += part.len() + separator.len();
    }
    // Among numbered options, the other lines describe the option above them.
    if choices.iter().any(|choice| choice.has_number) {
        choices.retain(|choice| choice.has_number);
    }
    if choices.len() < 2 {
        return None;
    }
    // A row may lie on a bar of its own, of which what follows its last option is a part.
    let around = if is_row { options.end..page.text.len() } else { text.clone() };
    let first_letter = page.text[around.clone()].find(|letter| !is_margin(letter)).unwrap_or(0);
    let usual = page.styles.get(around.start + first_letter).map(|style| style.background);
    let is_highlighted = |choice: &Choice| Some(page.styles[choice.at].background) != usual;
    let mut menu = Menu::default();
    menu.selected =
        only(&choices, |choice| choice.has_pointer).or_else(|| only(&choices, is_highlighted));
    menu.text = tidy(&page.text[text]);
    menu.options = choices.into_iter().map(|choice| choice.label).collect();
    menu.is_row = is_row;
    Some(menu)
}

fn choice(part: &str, at: usize) -> Option<Choice> {
    let start = part.find(|letter| !is_margin(letter))?;
    let text = part.trim_matches(is_margin);
    let bare = text.trim_start_matches(POINTERS).trim_start();
    let numbered = bare.split_once(". ").filter(|(number, _)| number.parse::<u8>().is_ok());
    Some(Choice {
        label: numbered.map_or(bare, |(_, label)| label).trim().into(),
        at: at + start,
        has_pointer: text.starts_with(POINTERS),
        has_number: numbered.is_some(),
    })
}

/// The position of the one choice that passes `test`. With none or several, nothing is known.
fn only(choices: &[Choice], test: impl Fn(&Choice) -> bool) -> Option<usize> {
    let first = choices.iter().position(&test)?;
    (!choices[first + 1..].iter().any(test)).then_some(first)
}
