//! Transcripts that the real programs have written, in the conversation of `tests/agents/record.sh`.

use std::{
    fs::{self, File},
    io::Write,
};

use gc_core::{
    config::Money,
    usage::{Query, Source, Spend},
};

use super::*;

fn recorded(name: &str) -> String {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/agents/transcripts");
    fs::read_to_string(dir.join(name)).unwrap()
}

const KEY: &str = "01234567-89ab-4def-8123-456789abcdef";

/// A follower of the recorded transcript of `program`, and the file that this is in.
fn follower(program: Program, dir: &Path) -> (Follower, Clues, PathBuf) {
    let mut clues = Clues { key: KEY.into(), ..Clues::default() };
    let path = dir.join(match program {
        Program::Claude => format!("projects/any/{KEY}.jsonl"),
        Program::Codex => format!("sessions/2026/01/01/rollout-now-{KEY}.jsonl"),
        Program::Gemini => "tmp/any/chats/session-now-01234567.jsonl".into(),
        _ => "opencode.db".into(),
    });
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    if program == Program::OpenCode {
        let database = rusqlite::Connection::open(&path).unwrap();
        database.execute_batch(&recorded("opencode.sql")).unwrap();
        let dir: String =
            database.query_row("SELECT directory FROM session", [], |row| row.get(0)).unwrap();
        (clues.work_dir, clues.heading) = (dir.into(), "ponder".into());
    } else {
        fs::write(&path, recorded(&format!("{program}.jsonl"))).unwrap();
    }
    (Follower::new(program, dir.into()), clues, path)
}

#[test]
fn each_program_says_what_it_heard_and_how_its_turn_ended() {
    for (program, heard, is_limited) in [
        (Program::Claude, 8, true),
        (Program::Codex, 7, true),
        // These two are still trying again.
        (Program::Gemini, 8, false),
        (Program::OpenCode, 8, false),
    ] {
        let dir = tempfile::tempdir().unwrap();
        let (mut follower, clues, _) = follower(program, dir.path());
        let transcript = &follower.read(&clues).unwrap().transcript;
        assert_eq!((transcript.heard, &*transcript.latest[0]), (heard, "ponder 8"), "{program}");
        assert_eq!(&**transcript.latest.last().unwrap(), "second try", "{program}");
        assert!(transcript.key.is_some() && transcript.results > 0, "{program}");
        let ended =
            (matches!(transcript.trouble, Some(Trouble::Limited(_))), transcript.is_in_turn);
        assert_eq!(ended, (is_limited, !is_limited), "{program}");
    }
}

#[test]
fn a_row_counts_once_and_only_when_it_is_whole() {
    let dir = tempfile::tempdir().unwrap();
    let (mut follower, clues, path) = follower(Program::Claude, dir.path());
    let before = follower.read(&clues).unwrap().transcript.heard;
    let mut file = File::options().append(true).open(path).unwrap();
    for (part, added) in
        [(r#"{"type":"user","message":{"con"#, 0), ("tent\":\"hi\"}}\n", 1), ("", 1)]
    {
        file.write_all(part.as_bytes()).unwrap();
        assert_eq!(follower.read(&clues).unwrap().transcript.heard, before + added);
    }
}

#[test]
fn no_data_is_not_an_empty_conversation() {
    let dir = tempfile::tempdir().unwrap();
    let clues = Clues { key: KEY.into(), ..Clues::default() };
    assert_eq!(Follower::new(Program::Claude, dir.path().join("absent")).read(&clues), None);
    assert_eq!(
        Follower::new(Program::Claude, dir.path().into()).read(&clues),
        Some(&Tally::default())
    );
}

#[test]
fn a_conversation_of_opencode_is_not_guessed() {
    let dir = tempfile::tempdir().unwrap();
    let (mut follower, clues, path) = follower(Program::OpenCode, dir.path());
    let twin = "INSERT INTO session SELECT 'twin', directory, NULL, time_created FROM session;
                INSERT INTO message VALUES ('m', 'twin', 0, '{\"role\":\"user\"}');
                INSERT INTO part VALUES ('p', 'twin', 'm', '{\"type\":\"text\",\"text\":\"ponder 1\"}')";
    rusqlite::Connection::open(path).unwrap().execute_batch(twin).unwrap();
    assert_eq!(follower.read(&clues).unwrap().transcript.key, None);
}

fn query_of(program: Program, dir: &Path) -> Query {
    let (mut follower, clues, _) = follower(program, dir);
    let Transcript { key, path, .. } = follower.read(&clues).unwrap().transcript.clone();
    Query::new("gc-1".into(), Source::new(program, key.unwrap(), path))
}

fn spent(ledger: &Ledger, query: &Query) -> gc_core::usage::Cost {
    let mut spend = Spend::default();
    let streams = ledger.read(query).streams.unwrap();
    streams.iter().flat_map(|stream| &stream.charges).for_each(|it| spend.add(&it.spend));
    spend.cost(&[].into())
}

/// The scripted model has counted 100 tokens in and 10 out for each answer.
#[test]
fn each_answer_is_charged_once() {
    for (program, answers, reported) in [
        (Program::Claude, 7, None),
        (Program::Codex, 6, None),
        (Program::Gemini, 7, None),
        (Program::OpenCode, 7, Some(Money(7 * 450))),
    ] {
        let dir = tempfile::tempdir().unwrap();
        let cost = spent(&Ledger::default(), &query_of(program, dir.path()));
        assert_eq!(
            (cost.tokens.input, cost.tokens.total()),
            (answers * 100, answers * 110),
            "{program}"
        );
        assert_eq!(cost.money(), reported, "{program}");
    }
}

#[test]
fn an_answer_that_grows_and_a_subagent_add_only_what_is_new() {
    let dir = tempfile::tempdir().unwrap();
    let (ledger, query) = (Ledger::default(), query_of(Program::Claude, dir.path()));
    let (before, path) =
        (spent(&ledger, &query).tokens, PathBuf::from(query.source.path.as_ref().unwrap()));
    let row = |output| {
        let usage = serde_json::json!({"input_tokens": 5, "output_tokens": output, "cache_read_input_tokens": 70});
        serde_json::json!({"type": "assistant", "message": {"id": "m", "model": "x", "usage": usage}})
    };
    writeln!(
        File::options().append(true).open(&path).unwrap(),
        "{}\n{}\n{}",
        row(1),
        row(9),
        row(9)
    )
    .unwrap();
    let subagents = path.with_extension("").join("subagents");
    fs::create_dir_all(&subagents).unwrap();
    fs::write(subagents.join("agent-a.jsonl"), format!("{}\n", row(2))).unwrap();
    let added = spent(&ledger, &query).tokens.beyond(before);
    assert_eq!([added.input, added.output, added.cache_read], [10, 11, 140]);
}

#[test]
fn usage_that_cannot_be_read_is_not_zero() {
    let dir = tempfile::tempdir().unwrap();
    let query = query_of(Program::Codex, dir.path());
    let path = query.source.path.as_ref().unwrap();
    fs::write(path, recorded("codex.jsonl").replace("token_usage_record", "other")).unwrap();
    assert!(Ledger::default().read(&query).streams.unwrap_err().contains("does not record"));
    fs::remove_file(path).unwrap();
    assert!(Ledger::default().read(&query).streams.unwrap_err().starts_with("cannot read"));
}

#[test]
fn a_logbook_has_each_step_once() {
    for &program in Program::ALL {
        let dir = tempfile::tempdir().unwrap();
        let mut logbook = Logbook::new(query_of(program, dir.path()).source);
        let steps = logbook.read().unwrap();
        let opening =
            Vec::from_iter(steps.iter().take(2).map(|step| (step.deed, step.text.as_str())));
        assert_eq!(
            opening,
            [(Deed::Heard, "ponder 8"), (Deed::Said, "I have pondered.")],
            "{program}"
        );
        let is_touch = |step: &&Step| step.deed == Deed::Called && step.text.contains(": touch ");
        assert_eq!(steps.iter().filter(is_touch).count(), 1, "{program}");
        assert!(steps.iter().any(|step| step.deed == Deed::Got), "{program}");
        assert!(steps.iter().all(|step| step.at.is_some()), "{program}");
        assert_eq!(logbook.read().unwrap(), [], "{program}");
    }
}
