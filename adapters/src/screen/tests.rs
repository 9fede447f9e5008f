//! The built-in rules, on screens that the real programs have shown.

use std::{fs, path::Path};

use expect_test::expect_file;
use gc_core::config::Terminal;

use super::*;
use crate::system::fuzz::fuzz;

fn reader(provider: &str, own: &[ScreenRule]) -> Reader {
    let terminal = Terminal { ready_prompt: Some("❯ ".into()), ..Terminal::default() };
    let process = Process { providers: vec![provider.into()], terminal, ..Process::default() };
    Reader::new(&process, own).unwrap()
}

fn shows(provider: &str, text: &str) -> Screen {
    reader(provider, &[]).read(&Picture::of_lines(text)).screen
}

/// The name and the content of each recorded screen.
fn recorded() -> Vec<(String, String)> {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/agents/screens");
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: std::path::PathBuf| {
        (path.file_stem().unwrap().to_str().unwrap().into(), fs::read_to_string(path).unwrap())
    };
    let mut screens = Vec::from_iter(paths.map(read));
    screens.sort();
    screens
}

fn provider_of(name: &str) -> &str {
    name.split('-').next().unwrap()
}

#[test]
fn each_recorded_screen_is_read_as_what_it_is() {
    let describe = |(name, text): (String, String)| {
        let reading = reader(provider_of(&name), &[]).read(&Picture::of_lines(&text));
        let trouble = reading.trouble.map(|it| format!("  {it:?}\n")).unwrap_or_default();
        format!("{name}: {}\n  {:?}\n{trouble}", reading.rules.join(", "), reading.screen)
    };
    expect_file!["../../../tests/agents/readings.txt"]
        .assert_eq(&String::from_iter(recorded().into_iter().map(describe)));
}

#[test]
fn no_rule_is_without_a_screen_that_it_decides() {
    let mut used = Vec::new();
    for (name, text) in recorded() {
        used.extend(reader(provider_of(&name), &[]).read(&Picture::of_lines(&text)).rules);
    }
    for program in Program::ALL {
        let decides = |rule: &&Rule| {
            rule.name.starts_with(program.as_str())
                && [Shows::Prompt, Shows::Working, Shows::Menu].contains(&rule.shows)
        };
        for rule in reader(program.as_str(), &[]).rules.iter().filter(decides) {
            assert!(used.contains(&rule.name), "{}", rule.name);
        }
    }
}

#[test]
fn an_empty_prompt_is_empty_without_colours_too() {
    let (styles, mut seen) = (regex_lite::Regex::new("\u{1b}\\[[0-9;:]*m").unwrap(), 0);
    let empty = Screen::Prompt(String::new());
    for (name, text) in recorded() {
        if shows(provider_of(&name), &text) == empty {
            assert_eq!(shows(provider_of(&name), &styles.replace_all(&text, "")), empty, "{name}");
            seen += 1;
        }
    }
    assert!(seen >= 8, "{seen}");
}

#[test]
fn no_program_has_a_prompt_on_the_dialogs_of_any() {
    let is_dialog = |name: &str| {
        ["trust", "key", "mode", "offer", "permission", "question"]
            .iter()
            .any(|it| name.ends_with(it))
    };
    for (name, text) in recorded().into_iter().filter(|(name, _)| is_dialog(name)) {
        for program in Program::ALL {
            let screen = shows(program.as_str(), &text);
            assert!(!matches!(screen, Screen::Prompt(_)), "{program} on {name}: {screen:?}");
        }
    }
}

#[test]
fn a_dialog_that_an_agent_prints_is_no_dialog() {
    let screens = recorded();
    let named = |wanted: &str| &screens.iter().find(|(name, _)| name == wanted).unwrap().1;
    for program in ["claude", "codex", "gemini"] {
        let [dialog, idle] = ["trust", "idle"].map(|it| named(&format!("{program}-{it}")));
        let forged = format!("{}\u{1b}[0m\n{idle}", dialog.trim_end());
        assert_eq!(shows(program, &forged), Screen::Prompt(String::new()), "{program}");
    }
}

#[test]
fn a_request_for_permission_is_no_start_up_dialog_whatever_it_quotes() {
    let text =
        "────\n Bash command\n Detected a custom API key\n ❯ 1. Yes\n   2. No\n esc to cancel";
    assert!(matches!(shows("claude", text), Screen::Menu(Menu { dialog: None, .. })));
}

#[test]
fn a_spinner_and_a_clock_are_no_progress() {
    let content = |status: &str| {
        let text = format!("● Reading\n{status}\n────\n❯\u{a0}\n────\n  esc to interrupt");
        reader("claude", &[]).read(&Picture::of_lines(&text)).content
    };
    assert_eq!(content("✢ Mustering… (3s)"), content("* Pondering… (1m 9s)\n  ⎿  Tip: Rest"));
    assert_ne!(content("✢ Mustering… (3s)"), content("● Done\n✢ Mustering… (3s)"));
}

#[test]
fn a_hinted_prompt_is_found_in_a_box_and_with_any_space() {
    for (text, draft) in [
        ("❯ old\n❯\u{a0}\n  ? for help", Some("")),
        ("❯", Some("")),
        ("│ ❯ half a thought   │", Some("half a thought")),
        ("❯ \u{1b}[7mT\u{1b}[0;2mry this", Some("")),
        ("❯ 1. build\n2. test\n● Done.\n❯ ", Some("")),
        ("❯❯❯ loading\na ❯ b", None),
    ] {
        let expected = draft.map_or(Screen::Unknown, |draft| Screen::Prompt(draft.into()));
        assert_eq!(shows("mine", text), expected, "{text}");
    }
}

#[test]
fn a_rule_of_the_city_replaces_its_namesake_or_comes_first() {
    let rule = |name: &str, shows, pattern: &str| {
        ScreenRule::new(name.into(), shows, pattern.into(), None)
    };
    let read =
        |own: ScreenRule, text| reader("claude", &[own]).read(&Picture::of_lines(text)).screen;
    let dollar = rule("claude-prompt", Shows::Prompt, r"^\$(?P<draft>.*)\z");
    assert_eq!(read(dollar.clone(), "$ ls"), Screen::Prompt("ls".into()));
    assert_eq!(read(dollar, "❯\u{a0}"), Screen::Unknown);
    assert_eq!(read(rule("mine", Shows::Working, "^Baking"), "Baking\n❯\u{a0}"), Screen::Working);
}

/// A menu points at one of its options. If we would answer it ourselves, that is never to leave.
fn assert_is_sound(menu: &Menu) {
    assert!(menu.selected.is_none_or(|position| position < menu.options.len()), "{menu:?}");
    if let Some(dialog) = menu.dialog {
        let answer = menu.options[dialog.option].to_lowercase();
        assert!(
            !["no, exit", "quit", "don't trust"].iter().any(|it| answer.starts_with(it)),
            "{menu:?}"
        );
    }
}

#[test]
fn every_recorded_dialog_is_sound() {
    let screens = recorded().into_iter().map(|(name, text)| shows(provider_of(&name), &text));
    let mut answered = 0;
    for screen in screens {
        if let Screen::Menu(menu) = screen {
            assert_is_sound(&menu);
            answered += usize::from(menu.dialog.is_some());
        }
    }
    assert!(answered >= 4, "{answered}");
}

#[test]
fn fuzz_screens() {
    let samples = [
        "Quick safety check\n❯ 1. No, exit\n  2. Yes, I trust this folder\nesc to cancel",
        "╭──╮\n│ Do you trust this folder? │\n│   1. Trust folder (a) │\n│ ● 2. No 漢 │\n╰──╯",
        "  ┃ △ Permission\n  ┃   \u{1b}[44mOnce\u{1b}[0m   Never        enter confirm",
    ];
    let readers = ["claude", "gemini", "opencode", "mine"].map(|provider| reader(provider, &[]));
    fuzz(600, &samples, |text| {
        let mut has_menu = false;
        for reader in &readers {
            if let Screen::Menu(menu) = reader.read(&Picture::of_lines(text)).screen {
                assert_is_sound(&menu);
                has_menu = true;
            }
        }
        has_menu
    });
}
