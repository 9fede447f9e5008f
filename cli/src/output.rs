//! Everything that `gc` prints. Text from users, agents and files never reaches a terminal as an escape.

use std::{
    fmt::Display,
    io::{self, Write},
    os::fd::AsFd,
    process::ExitCode,
    sync::atomic::{AtomicBool, Ordering},
};

use anstyle::{AnsiColor, Style};
use gc_core::error::{Code, Error};
use serde::Serialize;
use serde_json::json;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::progress;

/// How a command ends.
pub(crate) type Ran = Result<ExitCode, Error>;

const ERROR: Style = AnsiColor::Red.on_default().bold();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();
const HINT: Style = AnsiColor::Cyan.on_default().bold();

static UNREAD: AtomicBool = AtomicBool::new(false);

/// Standard output and error, for people or for programs.
#[derive(Clone, Copy)]
pub(crate) struct Output {
    pub(crate) json: bool,
}

impl Output {
    pub(crate) fn new(json: bool) -> Self {
        Self { json }
    }

    /// Prints a command's answer: `value` for programs, else `text`.
    pub(crate) fn answer<T: Display>(
        self,
        value: &impl Serialize,
        text: impl FnOnce() -> T,
    ) -> Ran {
        if self.json {
            json(&serde_json::to_string_pretty(value).map_err(cannot_print)?)?;
        } else {
            let text = text().to_string();
            if !text.is_empty() {
                print(text.trim_end())?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    /// The same, for a command whose exit status says whether it found anything.
    pub(crate) fn verdict<T: Display>(
        self,
        yes: bool,
        value: &impl Serialize,
        text: impl FnOnce() -> T,
    ) -> Ran {
        self.answer(value, text)?;
        Ok(if yes { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    pub(crate) fn warning(self, message: impl Display, hint: &str) {
        diagnose(WARNING, "warning", &message.to_string(), hint);
    }

    pub(crate) fn failure(self, error: &Error) {
        diagnose(ERROR, &format!("error[{}]", error.code), &error.message, &error.hint);
        let _ = self.answer(&json!({"error": error}), || "");
    }

    /// Tells of bad arguments. They are quoted in the error, which may therefore not print itself.
    pub(crate) fn misuse(self, error: &clap::Error, hint: Option<String>, is_bd: bool) {
        let rendered = error.to_string();
        match rendered.strip_prefix("error: ") {
            Some(message) => diagnose(ERROR, "error", message, hint.as_deref().unwrap_or("")),
            // It is the help of a command that was given no arguments.
            None => drop(error.print()),
        }
        let cause = rendered.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        let message = Vec::from_iter(cause.split_whitespace()).join(" ");
        let hint = hint.as_deref().unwrap_or("see `gc help`");
        let object = match is_bd {
            true => json!({"error": message, "code": "usage", "hint": hint}),
            false => json!({"error": {"code": "usage", "message": message, "hint": hint}}),
        };
        let _ = self.answer(&object, || "");
    }
}

/// For a command that a provider's hook runs, and that must therefore not fail.
pub(crate) fn tell_of_hook_failure(error: &Error) {
    diagnose(WARNING, "warning", &error.message, &error.hint);
}

/// If standard error is broken too, there is nobody left to tell.
fn diagnose(style: Style, label: &str, message: &str, hint: &str) {
    let _paused = progress::pause();
    let mut stderr = anstream::stderr().lock();
    let _ = writeln!(stderr, "{style}{label}{style:#}: {}", inert(message.trim_end(), "\n\t"));
    if !hint.is_empty() {
        let _ = writeln!(stderr, "{HINT}hint{HINT:#}: {}", line(hint));
    }
}

/// Prints lines for people.
pub(crate) fn print(text: &str) -> Result<(), Error> {
    raw(&inert(text, "\n\t"))
}

/// Prints a JSON document. Its encoder has escaped only the controls that JSON forbids.
pub(crate) fn json(document: &str) -> Result<(), Error> {
    let mut safe = String::with_capacity(document.len());
    for letter in document.chars() {
        if letter != '\n' && acts_on_terminals(letter) {
            safe.push_str(&format!("\\u{:04x}", u32::from(letter)));
        } else {
            safe.push(letter);
        }
    }
    raw(&safe)
}

/// A closed pipe is no error.
fn raw(text: &str) -> Result<(), Error> {
    let _paused = progress::pause();
    match writeln!(io::stdout().lock(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            UNREAD.store(true, Ordering::Relaxed);
            Ok(())
        }
        written => written.map_err(cannot_print),
    }
}

/// Whether standard output has turned out to be a closed pipe.
pub(crate) fn is_unread() -> bool {
    UNREAD.load(Ordering::Relaxed)
}

/// The room on a terminal.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub(crate) columns: usize,
    pub(crate) rows: usize,
}

impl Size {
    /// The size of `stream`, if it is a terminal that knows its own.
    pub(crate) fn of(stream: impl AsFd) -> Option<Self> {
        let size = rustix::termios::tcgetwinsize(stream).ok()?;
        let size = Self { columns: size.ws_col.into(), rows: size.ws_row.into() };
        (size.columns > 0 && size.rows > 0).then_some(size)
    }
}

/// As much of a line as fits in `columns`, with a mark where it was cut.
pub(crate) fn cut(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.into();
    }
    let mut used = 1;
    let fits = |letter: &char| {
        used += letter.width().unwrap_or(0);
        used <= columns
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

pub(crate) fn cannot_print(cause: impl Display) -> Error {
    Error::new(
        Code::RuntimeFailed,
        format!("cannot write the output: {cause}"),
        "check where the output goes",
    )
}

/// Control characters, and those that reverse the direction of the text after them.
fn acts_on_terminals(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with its control characters spelled out, apart from those in `kept`.
fn inert(text: &str, kept: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for letter in text.chars() {
        if acts_on_terminals(letter) && !kept.contains(letter) {
            safe.extend(letter.escape_default());
        } else {
            safe.push(letter);
        }
    }
    safe
}

/// `text`, made fit for one line.
pub(crate) fn line(text: impl Display) -> String {
    inert(&text.to_string(), "")
}

/// A program's output, without its colours and cursor movements.
pub(crate) fn screen(text: &str) -> String {
    let plain = anstream::adapter::strip_str(text).to_string();
    // A line that was written over, as by a progress bar, shows as it was last.
    let lines = plain.split('\n').map(|line| line.rsplit('\r').find(|part| !part.is_empty()));
    Vec::from_iter(lines.map(Option::unwrap_or_default)).join("\n")
}

/// Aligned columns, or `empty` if there are no rows.
pub(crate) fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    empty: &str,
) -> String {
    /// A wider cell pushes the rest of its own row aside. Padding every row to it could make the
    /// output thousands of times longer.
    const WIDEST: usize = 120;
    let mut all = vec![headings.map(String::from)];
    all.extend(rows.into_iter().map(|row| row.map(line)));
    if all.len() == 1 {
        return empty.into();
    }
    let widths: [usize; N] = std::array::from_fn(|column| {
        all.iter().map(|row| row[column].width()).filter(|it| *it <= WIDEST).max().unwrap_or(0)
    });
    let align = |row: &[String; N]| {
        let pad = |(cell, width): (&String, usize)| {
            cell.clone() + &" ".repeat(width.saturating_sub(cell.width()) + 2)
        };
        String::from_iter(row.iter().zip(widths).map(pad)).trim_end().to_owned()
    };
    Vec::from_iter(all.iter().map(align)).join("\n")
}

/// A value, or a dash for none.
pub(crate) fn cell(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

/// Values between commas, or a dash for none.
pub(crate) fn cells(values: impl IntoIterator<Item = impl Display>) -> String {
    let values = Vec::from_iter(values.into_iter().map(|value| value.to_string()));
    cell((!values.is_empty()).then(|| values.join(", ")))
}

/// One `label: value` line for each value that there is.
pub(crate) fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, Option<String>)>) -> String {
    let present = fields.into_iter().filter_map(|(label, value)| {
        Some(format!("{:<16}{}\n", format!("{label}:"), line(value?)))
    });
    present.collect()
}
