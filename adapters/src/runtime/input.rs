//! Turns a message into bytes that a terminal passes on unchanged.

use std::time::Duration;

use gc_core::agent::Keystroke;

/// The pause before Enter. Full-screen programs take a key that comes with a paste as part of it.
pub(super) const ENTER_DELAY: Duration = Duration::from_millis(200);
/// The most bytes that go into a terminal in line mode without a flush. macOS holds 1,024, and
/// Linux 4,095. The kernel drops the rest of a longer line.
const LINE_BYTES: usize = 1000;

/// What a terminal sends for `key`, unless that is Enter.
pub(super) fn sequence(key: Keystroke) -> Option<&'static str> {
    match key {
        Keystroke::Escape => Some("\x1b"),
        Keystroke::Up => Some("\x1b[A"),
        Keystroke::Down => Some("\x1b[B"),
        Keystroke::Right => Some("\x1b[C"),
        Keystroke::Left => Some("\x1b[D"),
        _ => None,
    }
}

/// `text` with its control characters spelled out, since a terminal would take them as keys or as
/// the end of the paste, and with `flush_key` inside each long line.
pub(super) fn encode(text: &str, flush_key: Option<char>) -> String {
    let mut encoded = String::with_capacity(text.len());
    let mut flushed = 0;
    for letter in text.replace("\r\n", "\n").chars() {
        if encoded.len() - flushed >= LINE_BYTES {
            encoded.extend(flush_key);
            flushed = encoded.len();
        }
        if letter.is_control() && !matches!(letter, '\n' | '\t') {
            encoded.extend(letter.escape_default());
        } else {
            encoded.push(letter);
        }
        // At the start of a line, the flush key would end the input.
        if letter == '\n' {
            flushed = encoded.len();
        }
    }
    encoded
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::fuzz::fuzz;

    #[test]
    fn fuzz_messages() {
        let long = "wordé".repeat(165);
        fuzz(300, &["a\r\nb\t\u{1b}[201~\u{4}", &format!("{long} {long}\n{long}\u{9b}")], |text| {
            let (plain, flushed) = (encode(text, None), encode(text, Some('\u{4}')));
            assert!(!plain.contains(|it: char| it.is_control() && !"\n\t".contains(it)));
            assert_eq!(flushed.replace('\u{4}', ""), plain);
            assert!(flushed.split(['\n', '\u{4}']).all(|piece| piece.len() < 1024));
            assert!(flushed.split('\n').all(|line| !line.starts_with('\u{4}')));
            true
        });
    }
}
