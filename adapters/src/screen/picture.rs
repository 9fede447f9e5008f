//! A screen as cells, and as the text that rules are matched against.

use std::{
    num::NonZero,
    ops::{Range, RangeInclusive},
};

use regex_lite::Regex;
use vt100::{Color, Parser};

/// A longer run of spaces or of one drawing character is cut to this, so that a rule need not know
/// how wide the terminal is.
const LONGEST_RUN: usize = 8;
const DRAWING: RangeInclusive<char> = '\u{2500}'..='\u{259f}';

/// What a terminal shows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Picture {
    rows: Vec<Vec<Cell>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Cell {
    text: String,
    style: Style,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Style {
    /// Whether it is dim or grey, as hints are.
    is_faint: bool,
    /// Whether its colours are swapped, as those of a drawn cursor are.
    is_inverse: bool,
    pub(super) background: Color,
}

/// The lines of a picture that hold something, with the style of each byte.
#[derive(Default)]
pub(super) struct Page {
    pub(super) text: String,
    pub(super) styles: Vec<Style>,
}

impl Picture {
    /// What a terminal of this size shows once it has been sent `output`.
    pub fn of_output(output: &[u8], rows: u16, columns: u16) -> Self {
        let (Some(height), Some(width)) = (NonZero::new(rows), NonZero::new(columns)) else {
            return Self::default();
        };
        let mut parser = Parser::new(height, width, 0);
        parser.process(output);
        let cell = |row, column| {
            let cell = parser.screen().cell(row, column)?;
            let text = match cell.contents() {
                "" if !cell.is_wide_continuation() => " ",
                text => text,
            };
            let style = Style {
                is_faint: cell.dim() || is_grey(cell.fgcolor()),
                is_inverse: cell.inverse(),
                background: cell.bgcolor(),
            };
            Some(Cell { text: text.into(), style })
        };
        let row = |row| (0..columns).filter_map(|column| cell(row, column)).collect();
        Self { rows: (0..rows).map(row).collect() }
    }

    /// The picture of these lines, which may hold escape sequences for colours.
    pub fn of_lines(text: &str) -> Self {
        /// More than any terminal has.
        const LARGEST: usize = 1000;
        let fit = |size: usize| u16::try_from(size.min(LARGEST)).unwrap_or(u16::MAX);
        // A letter is never more cells wide than it has bytes.
        let columns = text.lines().map(str::len).max().unwrap_or(0);
        let output = Vec::from_iter(text.lines()).join("\r\n");
        Self::of_output(output.as_bytes(), fit(text.lines().count()), fit(columns + 1))
    }

    /// The column at which the lowest match of `regex` begins.
    pub(super) fn column_of(&self, regex: &Regex) -> Option<usize> {
        self.rows.iter().rev().find_map(|row| {
            let start = regex.find(&String::from_iter(row.iter().map(|it| &*it.text)))?.start();
            let mut length = 0;
            row.iter().position(|cell| {
                length += cell.text.len();
                length > start
            })
        })
    }

    /// Its text, as far as the column `end`.
    pub(super) fn page(&self, end: Option<usize>) -> Page {
        let mut page = Page::default();
        for row in &self.rows {
            let row = &row[..end.map_or(row.len(), |end| end.min(row.len()))];
            let Some(last) = row.iter().rposition(|cell| cell.text != " ") else { continue };
            if !page.text.is_empty() {
                page.push("\n", Style::default());
            }
            for run in row[..=last].chunk_by(|left, right| left.text == right.text) {
                let is_filler = run[0].text.chars().all(|it| it == ' ' || DRAWING.contains(&it));
                let kept = if is_filler { LONGEST_RUN } else { run.len() };
                run.iter().take(kept).for_each(|cell| page.push(&cell.text, cell.style));
            }
        }
        page
    }
}

impl Page {
    fn push(&mut self, text: &str, style: Style) {
        self.text.push_str(text);
        self.styles.resize(self.text.len(), style);
    }

    /// A part of the text without its hints. A hint's first letter may lie under the cursor.
    pub(super) fn without_faint(&self, range: Range<usize>) -> String {
        let is_faint = |at: usize| self.styles.get(at).is_some_and(|style| style.is_faint);
        let letters = self.text[range.clone()].char_indices().filter(|(offset, letter)| {
            let at = range.start + offset;
            let is_hint =
                is_faint(at) || (self.styles[at].is_inverse && is_faint(at + letter.len_utf8()));
            !is_hint
        });
        letters.map(|(_, letter)| letter).collect()
    }
}

pub(super) fn is_margin(letter: char) -> bool {
    letter.is_whitespace() || DRAWING.contains(&letter)
}

/// `text` on one line, without the boxes and margins around its lines.
pub(super) fn tidy(text: &str) -> String {
    let lines = text.lines().map(|line| line.trim_matches(is_margin));
    Vec::from_iter(lines.filter(|line| !line.is_empty())).join(" ")
}

/// The middle greys, which stand out on neither a dark nor a light background.
fn is_grey(color: Color) -> bool {
    match color {
        Color::Idx(index) => index == 8 || (240..=249).contains(&index),
        Color::Rgb(red, green, blue) => red == green && green == blue && (90..=180).contains(&red),
        Color::Default => false,
    }
}
