//! Places in config files, and messages about them.

use std::{
    fmt,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use gc_core::error::{Code, Error};

/// A file's text, under the path by which messages name it.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct SourceFile(Arc<Contents>);

#[derive(PartialEq, Eq)]
struct Contents {
    path: PathBuf,
    text: String,
    line_ends: Vec<usize>,
}

impl SourceFile {
    /// Drops what Windows editors add. TOML would keep a CR inside a multi-line command.
    pub(crate) fn new(path: &Path, text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
        Self(Arc::new(Contents { path: path.into(), text, line_ends }))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0.path
    }

    pub(crate) fn text(&self) -> &str {
        &self.0.text
    }

    pub(crate) fn at(&self, span: Range<usize>) -> Place {
        Place { file: self.clone(), span }
    }
}

impl fmt::Debug for SourceFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().fmt(f)
    }
}

/// A stretch of a file, or a file or directory as a whole. It displays as `path:line`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    file: SourceFile,
    span: Range<usize>,
}

impl Place {
    pub(crate) fn whole(path: &Path) -> Self {
        SourceFile::new(path, "").at(0..0)
    }

    pub(crate) fn report(&self, message: impl AsRef<str>, hint: impl AsRef<str>) -> Diagnostic {
        let (message, hint) = (printable(message.as_ref()), printable(hint.as_ref()));
        Diagnostic { message, hint, place: self.clone() }
    }

    pub(crate) fn file(&self) -> &Path {
        self.file.path()
    }

    /// The line, from 1, unless it is a file as a whole.
    pub(crate) fn line(&self) -> Option<usize> {
        let before = self.file.0.line_ends.partition_point(|end| *end < self.span.start);
        (!self.file.text().is_empty()).then_some(before + 1)
    }

    fn path(&self) -> String {
        printable(&self.file.path().to_string_lossy())
    }

    fn excerpt(&self) -> Option<Excerpt> {
        let text = Some(self.file.text()).filter(|text| !text.is_empty())?;
        let (before, rest) = text.split_at_checked(text.floor_char_boundary(self.span.start))?;
        let rest = rest.split('\n').next()?;
        let (marked, after) = rest.split_at_checked(rest.ceil_char_boundary(self.span.len()))?;
        let shown = |part: &str| printable(&part.replace('\t', " "));
        let [lead, marked, after] = [before.rsplit('\n').next()?, marked, after].map(shown);
        let mark = lead.len()..lead.len() + marked.len();
        let line = Some([lead, marked, after].concat()).filter(|line| !may_hold_password(line))?;
        Some(Excerpt { number: self.line()?, mark, line })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line() {
            Some(line) => write!(f, "{}:{line}", self.path()),
            None => f.write_str(&self.path()),
        }
    }
}

/// The line on which a place starts, fit for a terminal.
struct Excerpt {
    number: usize,
    line: String,
    mark: Range<usize>,
}

/// An error or a warning about a config file.
///
/// It displays as the message with the source line below. The hint is left to the caller to print.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub hint: String,
    place: Place,
}

impl Diagnostic {
    /// The file or directory concerned: relative to the city, unless the config names it otherwise.
    pub fn file(&self) -> &Path {
        self.place.file()
    }

    /// The line, from 1, unless the file as a whole is concerned.
    pub fn line(&self) -> Option<usize> {
        self.place.line()
    }

    /// One line, such as `city.toml:12: cause`.
    pub fn summary(&self) -> String {
        format!("{}: {}", self.place, self.message)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Excerpt { number, line, mark }) = self.place.excerpt() else {
            return f.write_str(&self.summary());
        };
        let snippet = Snippet::source(line)
            .line_start(number)
            .path(self.place.path())
            .annotation(AnnotationKind::Primary.span(mark));
        let report = [Group::with_level(Level::ERROR).element(snippet)];
        write!(f, "{}\n{}", self.message, Renderer::plain().render(&report))
    }
}

impl From<Diagnostic> for Error {
    fn from(fault: Diagnostic) -> Self {
        Self::new(Code::InvalidConfig, fault.to_string(), fault.hint)
    }
}

/// A URL with credentials, or a connection string, whether or not it is well formed.
fn may_hold_password(line: &str) -> bool {
    let lower = line.to_lowercase();
    let has_credentials =
        |word: &str| word.rsplit_once('@').is_some_and(|(user, _)| user.contains(':'));
    ["password", "postgres:", "postgresql:"].iter().any(|sign| lower.contains(sign))
        || lower.split_whitespace().any(has_credentials)
}

/// `text` with escapes in place of whatever a terminal would act on.
fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        let reorders = matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if letter.is_control() || reorders {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    shown
}
