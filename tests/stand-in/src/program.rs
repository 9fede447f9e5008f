//! The stand-in itself. `lib.rs` describes it. It may use nothing but the standard library.

use std::{
    env,
    fs::{self, File},
    io::{self, IsTerminal, Read, Write},
    path::PathBuf,
    process::{self, Command},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

const TICK: Duration = Duration::from_millis(20);
const PASTE_BEGINS: &[u8] = b"\x1b[200~";
const PASTE_ENDS: &[u8] = b"\x1b[201~";
/// How much of a message or a draft is shown.
const SHOWN: usize = 70;

struct Program {
    home: PathBuf,
    records: PathBuf,
    input: Receiver<u8>,
    on_terminal: bool,
    drawn: Vec<String>,
    began: Instant,
}

fn main() {
    let mut program = Program::begin();
    program.reject_resume_on_cue();
    while program.cue("loading").is_some() {
        program.draw(vec![format!("Loading ({}s)", program.began.elapsed().as_secs())]);
        program.byte();
    }
    program.cue("dialogs").unwrap_or_default().split_whitespace().for_each(|it| program.ask(it));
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
        let program =
            Self { home, records, input, on_terminal, drawn: Vec::new(), began: Instant::now() };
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
        if lines != self.drawn {
            let (clear, end) = if self.on_terminal { ("\x1b[H", "\x1b[K\r\n") } else { ("", "\n") };
            let rest = if self.on_terminal { "\x1b[J" } else { "" };
            print!("{clear}{}{end}{rest}", lines.join(end));
            io::stdout().flush().unwrap();
            self.drawn = lines;
        }
    }

    fn ask(&mut self, dialog: &str) {
        let (question, options, mut selected) = match dialog {
            "Trust" => ("Quick safety check", ["1. Yes, I trust this folder", "2. No, exit"], 0),
            "Bypass" => ("Bypass Permissions mode", ["1. No, exit", "2. Yes, I accept"], 0),
            "ApiKey" => ("Detected a custom API key", ["Yes", "No (recommended)"], 1),
            "Limit" => ("Usage limit reached", ["1. Keep trying", "2. Stop"], 0),
            _ => ("Do you want to proceed?", ["1. Yes", "2. No"], 0),
        };
        let mut keys = Vec::new();
        while keys.last() != Some(&b'\r') {
            let marker = |index| if index == selected { '❯' } else { ' ' };
            let menu = [0, 1].map(|index| format!(" {} {}", marker(index), options[index]));
            self.draw([question.into(), String::new()].into_iter().chain(menu).collect());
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
    }

    fn converse(&mut self) {
        let enter = if self.on_terminal { b'\r' } else { b'\n' };
        let (mut draft, mut pasting, mut heard) = (Vec::new(), false, String::new());
        loop {
            let seconds = self.began.elapsed().as_secs();
            let busy = self.cue("busy").map(|_| format!("Working ({seconds}s, esc to interrupt)"));
            let prompt = format!("❯\u{a0}{}", shown(&draft));
            self.draw(vec![heard.clone(), busy.unwrap_or_default(), prompt]);
            while let Some(byte) = self.byte() {
                if byte == enter && !pasting {
                    self.record("messages", &draft);
                    if draft == b"/exit" {
                        return;
                    }
                    heard = format!("Heard: {}", shown(&std::mem::take(&mut draft)));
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
