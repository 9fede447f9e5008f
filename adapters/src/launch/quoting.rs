//! What a shell is in the middle of at some point of a command.

/// A construct that has been opened and not yet closed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Open {
    SingleQuote,
    DoubleQuote,
    /// `\"` inside backquotes that are inside double quotes, where it is a double quote.
    EscapedQuote,
    /// `$(`, inside which quoting begins afresh.
    Substitution,
    /// `(`.
    Parenthesis,
    /// `case`, up to its `esac`. A `)` there ends a pattern, and closes nothing.
    Case,
    /// A backquote, inside which quoting begins afresh.
    Backquote,
    /// `$((`.
    Arithmetic,
    /// A backslash, whose letter is yet to come.
    Escape,
    /// The body of a here-document. It is literal if its end was quoted.
    HereDocument {
        end: String,
        is_literal: bool,
    },
}

/// What is open at the end of `command`, the innermost last.
pub(super) fn open_at_end(command: &str) -> Vec<Open> {
    let (mut open, mut announced) = (Vec::new(), Vec::new());
    let (mut rest, mut previous) = (command, '\n');
    while let Some(letter) = rest.chars().next() {
        if let (Some(Open::HereDocument { end, .. }), '\n') = (open.last(), previous)
            && let Some((line, after)) = rest.split_once('\n')
            && line.trim_start_matches('\t') == end
        {
            open.pop();
            rest = after;
            continue;
        }
        let mut taken = letter.len_utf8();
        let begins_word = ends_word(previous) || previous == '`';
        let is_keyword = |word| {
            begins_word && rest.strip_prefix(word).is_some_and(|it: &str| it.starts_with(ends_word))
        };
        match (open.last(), letter) {
            (Some(Open::EscapedQuote), '\\') if rest.starts_with("\\\"") => {
                open.pop();
                taken = 2;
            }
            (_, '\\')
                if rest.starts_with("\\\"")
                    && open.ends_with(&[Open::DoubleQuote, Open::Backquote]) =>
            {
                open.push(Open::EscapedQuote);
                taken = 2;
            }
            (Some(Open::Escape), _)
            | (Some(Open::SingleQuote), '\'')
            | (Some(Open::DoubleQuote), '"')
            | (Some(Open::Backquote), '`')
            | (Some(Open::Parenthesis | Open::Substitution), ')') => drop(open.pop()),
            (Some(Open::Arithmetic), ')') => {
                open.pop();
                taken += usize::from(rest.starts_with("))"));
            }
            (Some(Open::SingleQuote | Open::HereDocument { is_literal: true, .. }), _) => {}
            (_, '\\') => open.push(Open::Escape),
            (_, '`') => open.push(Open::Backquote),
            (_, '$') if rest.starts_with("$((") => {
                open.push(Open::Arithmetic);
                taken = 3;
            }
            (_, '$') if rest.starts_with("$(") => {
                open.push(Open::Substitution);
                taken = 2;
            }
            (Some(Open::DoubleQuote | Open::EscapedQuote | Open::HereDocument { .. }), _) => {}
            (Some(Open::Case), 'e') if is_keyword("esac") => drop(open.pop()),
            (_, 'c')
                if is_keyword("case") && begins_command(&command[..command.len() - rest.len()]) =>
            {
                open.push(Open::Case);
            }
            (_, '\'') => open.push(Open::SingleQuote),
            (_, '"') => open.push(Open::DoubleQuote),
            (_, '(') => open.push(Open::Parenthesis),
            (_, '#') if ends_word(previous) && previous != ')' => {
                taken = rest.find('\n').unwrap_or(rest.len())
            }
            (_, '<') if rest.starts_with("<<<") => taken = 3,
            (_, '<') if rest.starts_with("<<") && !open.contains(&Open::Arithmetic) => {
                let (document, after) = here_document(&rest[2..]);
                announced.push(document);
                taken = rest.len() - after.len();
            }
            (_, '\n') => open.extend(announced.drain(..).rev()),
            _ => {}
        }
        (rest, previous) = (&rest[taken..], rest[..taken].chars().next_back().unwrap_or(letter));
    }
    open
}

fn ends_word(letter: char) -> bool {
    letter.is_whitespace() || ";&|<>()".contains(letter)
}

/// Whether a word after `text` is the first of a command, as a keyword must be.
fn begins_command(text: &str) -> bool {
    let text = text.trim_end_matches([' ', '\t']);
    let last_word = text.rsplit(ends_word).next().unwrap_or_default();
    last_word.is_empty() || text.ends_with('`') || ["do", "then", "else", "{"].contains(&last_word)
}

/// The here-document that the text after a `<<` announces, and what follows its word.
fn here_document(text: &str) -> (Open, &str) {
    let text = text.trim_start_matches(['-', ' ', '\t']);
    let length = match text.chars().next() {
        Some(quote @ ('\'' | '"')) => text[1..].find(quote).map(|closing| closing + 2),
        Some(_) | None => text.find(ends_word),
    };
    let (word, after) = text.split_at(length.unwrap_or(text.len()));
    let end = word.replace(['\'', '"', '\\'], "");
    (Open::HereDocument { is_literal: end != word, end }, after)
}
