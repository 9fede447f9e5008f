//! Fits the status on one screen. Each part is ranked already, so it is its end that gives way.

use unicode_width::UnicodeWidthStr;

use super::Trouble;
use crate::output::{Size, cut};

/// The command line above, and the prompt below.
const SHELL_ROWS: usize = 2;
/// A part keeps its heading, its first row, and the line that counts the rest.
const LEAST_ROWS: usize = 3;

pub(super) struct Page {
    pub(super) heading: String,
    pub(super) troubles: Vec<Trouble>,
    pub(super) tables: [String; 2],
}

pub(super) fn is_within(text: &str, columns: usize) -> bool {
    text.lines().all(|line| line.width() <= columns)
}

impl Page {
    pub(super) fn whole(&self) -> String {
        let troubles = self.troubles.iter().map(|it| format!("\n! {}; {}", it.what, it.next));
        let top = self.heading.clone() + &String::from_iter(troubles);
        paragraphs([top].into_iter().chain(self.tables.clone()))
    }

    pub(super) fn within(&self, Size { columns, rows }: Size) -> String {
        // The next step gets a line of its own before it would be cut off.
        let troubles = self.troubles.iter().map(|Trouble { what, next }| {
            let joined = format!("! {what}; {next}");
            if is_within(&joined, columns) { joined } else { format!("! {what}\n  {next}") }
        });
        let [mut upper, mut lower] = self.tables.each_ref().map(|it| it.lines().count());
        let gaps = usize::from(upper > 0) + 1;
        let room = rows.saturating_sub(SHELL_ROWS + gaps);
        let kept_for_tables = upper.min(LEAST_ROWS) + lower.min(LEAST_ROWS);
        let top = Vec::from_iter([self.heading.clone()].into_iter().chain(troubles));
        let top = shorten(&top, room.saturating_sub(kept_for_tables));
        let room = room.saturating_sub(top.lines().count());
        upper = upper.min((room / 2).max(room.saturating_sub(lower)));
        lower = room - upper;
        let tables = self.tables.iter().zip([upper, lower]);
        let tables = tables.map(|(table, rows)| shorten(&Vec::from_iter(table.lines()), rows));
        let page = paragraphs([top].into_iter().chain(tables));
        Vec::from_iter(page.lines().map(|line| cut(line, columns))).join("\n")
    }
}

/// The first `items` that fit in `rows`, and then how many did not.
fn shorten(items: &[impl AsRef<str>], rows: usize) -> String {
    let mut items = Vec::from_iter(items.iter().map(|item| item.as_ref().to_owned()));
    let height = |item: &String| item.lines().count();
    if items.iter().map(height).sum::<usize>() > rows.max(LEAST_ROWS) {
        let mut used = 0;
        let fits = |item: &&String| {
            used += height(item);
            used < rows
        };
        let shown = items.iter().take_while(fits).count().max(LEAST_ROWS - 1);
        let hidden = items.split_off(shown).len();
        items.extend((hidden > 0).then(|| format!("… and {hidden} more; see `gc status --all`")));
    }
    items.join("\n")
}

fn paragraphs(parts: impl Iterator<Item = String>) -> String {
    Vec::from_iter(parts.filter(|part| !part.is_empty())).join("\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(troubles: usize, named: usize, configs: usize) -> Page {
        let trouble = |n| Trouble { what: "日".repeat(n * 9), next: format!("see {n}") };
        let table = |word: &str, rows| String::from_iter((0..rows).map(|n| format!("{word}{n}\n")));
        Page {
            heading: "City".into(),
            troubles: (0..troubles).map(trouble).collect(),
            tables: [("named", named), ("config", configs)]
                .map(|(word, rows)| table(word, rows).trim_end().into()),
        }
    }

    #[test]
    fn every_page_fits_and_accounts_for_every_row() {
        let counts = [0, 1, 2, 3, 4, 9, 19, 20, 60];
        for (troubles, named) in counts.into_iter().flat_map(|it| counts.map(|other| (it, other))) {
            for configs in counts.map(|count| count + 1) {
                let page = page(troubles, named, configs);
                let shown = page.within(Size { columns: 80, rows: 24 });
                assert!(shown.lines().count() <= 22 && is_within(&shown, 80), "{shown}");
                let rows = shown.lines().map(|line| match line.strip_prefix("… and ") {
                    Some(rest) => rest.split(' ').next().unwrap().parse().unwrap(),
                    None => usize::from(line.starts_with(['!', 'n', 'c'])),
                });
                assert_eq!(rows.sum::<usize>(), troubles + named + configs, "{shown}");
                assert_eq!(
                    shown.matches("see ").count(),
                    shown.matches(['!']).count() + shown.matches("… and").count()
                );
                let whole = page.whole();
                assert!(shown == whole || whole.lines().count() > 22 || !is_within(&whole, 80));
            }
        }
    }

    #[test]
    fn a_tiny_terminal_still_shows_the_first_of_each_part() {
        let shown = page(9, 9, 9).within(Size { columns: 12, rows: 1 });
        assert!(["City", "! ; see 0", "named1", "config1"].iter().all(|it| shown.contains(it)));
    }
}
