//! The stand-in itself. `lib.rs` describes it. It may use nothing but the standard library.

use std::{
    env,
    fs::{self, File},
    io::{self, IsTerminal, Read, Write},
    path::PathBuf,
    process::{self, Command},
    sync::{
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

const TICK: Duration = Duration::from_millis(20);
const PASTE_BEGINS: &[u8] = b"\x1b[200~";
const PASTE_ENDS: &[u8] = b"\x1b[201~";
const ERASE_LINE: u8 = 0x15;
/// How much of a message or a draft is shown.
const SHOWN: usize = 150;
const RULE: &str = "────────────────────";

/// The same number on Linux and macOS.
const SIGWINCH: i32 = 28;

static RESIZED: AtomicBool = AtomicBool::new(false);

#[allow(unsafe_code, reason = "the standard library cannot catch a signal")]
unsafe extern "C" {
    safe fn signal(number: i32, handler: extern "C" fn(i32)) -> usize;
}

extern "C" fn note_resize(_: i32) {
    RESIZED.store(true, Ordering::Relaxed);
}

struct Program {
    home: PathBuf,
    records: PathBuf,
    input: Receiver<u8>,
    on_terminal: bool,
    drawn: Vec<String>,
    began: Instant,
    /// Where Claude Code would keep this conversation, if it is given a key and a directory.
    transcript: Option<PathBuf>,
}

fn main() {
    signal(SIGWINCH, note_resize);
    let mut program = Program::begin();
    program.reject_resume_on_cue();
    while program.cue("loading").is_some() {
        program.draw(vec![format!("Loading ({}s)", program.began.elapsed().as_secs())]);
        program.byte();
    }
    program.cue("dialogs").unwrap_or_default().split_whitespace().for_each(|it| program.ask(it));
    let arguments = Vec::from_iter(env::args());
    if let [.., flag, _, prompt] = &arguments[..]
        && flag == "--session-id"
        && program.cue("lose-prompt").is_none()
    {
        program.transcribe(prompt);
    }
    program.converse();
}

impl Program {
    fn begin() -> Self {
        let variable = |name| env::var_os(name).unwrap_or_else(|| panic!("{name} is not set"));
        let home = PathBuf::from(variable("GC_CITY")).join("stand-in");
        let session = home.join("sessions").join(variable("GC_SESSION_NAME"));
        fs::create_dir_all(&session).unwrap();
        let records = session.join((fs::read_dir(&session).unwrap().count() + 1).to_string());
        fs::create_dir(&records).unwrap();
        let on_terminal = io::stdin().is_terminal();
        if on_terminal {
            assert!(Command::new("/bin/stty").args(["raw", "-echo"]).status().unwrap().success());
            print!("\x1b[?2004h");
        }
        let (sender, input) = mpsc::channel();
        let bytes = || io::stdin().lock().bytes().map_while(Result::ok);
        thread::spawn(move || bytes().try_for_each(|byte| sender.send(byte)));
        let (drawn, began, transcript) = (Vec::new(), Instant::now(), transcript());
        let program = Self { home, records, input, on_terminal, drawn, began, transcript };
        env::args().skip(1).for_each(|argument| program.record("args", argument));
        for (name, value) in env::vars_os() {
            program.record("env", format!("{}={}", name.display(), value.display()));
        }
        program.record("pid", process::id().to_string());
        program
    }

    fn record(&self, file: &str, entry: impl AsRef<[u8]>) {
        let file = File::options().append(true).create(true).open(self.records.join(file));
        file.unwrap().write_all(&[entry.as_ref(), b"\0"].concat()).unwrap();
    }

    fn transcribe(&self, message: &str) {
        let escape = |letter: char| match letter {
            '"' | '\\' | '\0'..' ' => format!("\\u{:04x}", u32::from(letter)),
            _ => letter.into(),
        };
        self.add_row(&format!("\"{}\"", String::from_iter(message.chars().map(escape))));
    }

    fn add_row(&self, content: &str) {
        if let Some(path) = &self.transcript {
            let row = format!("{{\"type\":\"user\",\"message\":{{\"content\":{content}}}}}\n");
            let file = File::options().append(true).create(true).open(path);
            file.unwrap().write_all(row.as_bytes()).unwrap();
        }
    }

    fn cue(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.home.join(name)).ok()
    }

    fn reject_resume_on_cue(&self) {
        let Some(times) = self.cue("reject-resume") else { return };
        let left = times.parse::<usize>().ok();
        if env::args().any(|argument| argument == "--resume") && left != Some(0) {
            if let Some(left) = left {
                fs::write(self.home.join("reject-resume"), (left - 1).to_string()).unwrap();
            }
            println!("No conversation has that ID.");
            process::exit(1);
        }
    }

    /// The next byte of input, unless a tick passes first.
    fn byte(&self) -> Option<u8> {
        match self.input.recv_timeout(TICK) {
            Err(RecvTimeoutError::Disconnected) => process::exit(0),
            byte => byte.ok(),
        }
    }

    /// Writes only when something has changed, so that an idle program shows no activity.
    fn draw(&mut self, lines: Vec<String>) {
        if lines != self.drawn || RESIZED.swap(false, Ordering::Relaxed) {
            let (clear, end) = if self.on_terminal { ("\x1b[H", "\x1b[K\r\n") } else { ("", "\n") };
            let rest = if self.on_terminal { "\x1b[J" } else { "" };
            print!("{clear}{}{end}{rest}", lines.join(end));
            io::stdout().flush().unwrap();
            self.drawn = lines;
        }
    }

    fn ask(&mut self, dialog: &str) {
        let (question, options, mut selected) = match dialog {
            "Trust" => ("Trust this folder?", ["No, exit", "Yes, I trust this folder"], 0),
            "Bypass" => ("Bypass Permissions mode", ["No, exit", "Yes, I accept"], 0),
            "ApiKey" => ("Detected a custom API key", ["Yes", "No (recommended)"], 1),
            "Limit" => ("Usage limit reached", ["1. Keep trying", "2. Stop"], 0),
            _ => ("Do you want to proceed?", ["1. Yes", "2. No"], 0),
        };
        let mut keys = Vec::new();
        while keys.last() != Some(&b'\r') {
            let marker = |index| if index == selected { '❯' } else { ' ' };
            let menu = [0, 1].map(|index| format!(" {} {}", marker(index), options[index]));
            let footer = " enter to confirm · esc to cancel".into();
            self.draw([&[RULE.into(), format!(" {question}")][..], &menu, &[footer]].concat());
            keys.extend(self.byte());
            match keys[..] {
                [.., 0x1b, b'[', b'A'] => selected = 0,
                [.., 0x1b, b'[', b'B'] => selected = 1,
                _ => {}
            }
        }
        self.record("answers", options[selected]);
        if options[selected].ends_with("No, exit") {
            process::exit(1);
        }
        if dialog == "Permission" {
            self.add_row(r#"[{"type":"tool_result"}]"#);
        }
    }

    fn converse(&mut self) {
        let enter = if self.on_terminal { b'\r' } else { b'\n' };
        let (mut draft, mut pasting, mut heard) = (Vec::new(), false, String::new());
        loop {
            if let Some(dialogs) = self.cue("interruption") {
                fs::remove_file(self.home.join("interruption")).unwrap();
                dialogs.split_whitespace().for_each(|dialog| self.ask(dialog));
            }
            let seconds = self.began.elapsed().as_secs();
            let (spinner, footer) = match self.cue("busy") {
                Some(_) => (format!("✻ Working… ({seconds}s)"), "  esc to interrupt"),
                None => (String::new(), "  ? for shortcuts"),
            };
            let prompt = format!("❯\u{a0}{}", shown_draft(&draft));
            self.draw(vec![
                heard.clone(),
                spinner,
                RULE.into(),
                prompt,
                RULE.into(),
                footer.into(),
            ]);
            while let Some(byte) = self.byte() {
                if byte == enter && !pasting {
                    self.record("messages", &draft);
                    if draft == b"/exit" {
                        return;
                    }
                    self.transcribe(&String::from_utf8_lossy(&draft));
                    heard = format!("Heard: {}", shown(&std::mem::take(&mut draft)));
                    continue;
                }
                if byte == ERASE_LINE {
                    draft.clear();
                    continue;
                }
                draft.push(byte);
                let bracket = if pasting { PASTE_ENDS } else { PASTE_BEGINS };
                if draft.ends_with(bracket) {
                    draft.truncate(draft.len() - bracket.len());
                    pasting = !pasting;
                }
            }
        }
    }
}

fn shown(text: &[u8]) -> String {
    String::from_utf8_lossy(text).chars().filter(|it| !it.is_control()).take(SHOWN).collect()
}

fn shown_draft(draft: &[u8]) -> String {
    let is_long = draft.len() > SHOWN || draft.contains(&b'\n');
    if is_long { "[Pasted text #1]".into() } else { shown(draft) }
}

fn transcript() -> Option<PathBuf> {
    let key = env::args().skip_while(|it| it != "--session-id" && it != "--resume").nth(1)?;
    let dir = PathBuf::from(env::var_os("CLAUDE_CONFIG_DIR")?).join("projects/city");
    fs::create_dir_all(&dir).unwrap();
    Some(dir.join(key + ".jsonl"))
}
