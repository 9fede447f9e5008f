//! A person's answer to an agent's question.

use alloc::{format, string::String, vec::Vec};

use super::{AgentRecord, Answer, Question};
use crate::{
    base::{
        error::{Code, Error},
        phrase::word,
    },
    session::records::bead::Bead,
};

impl AgentRecord {
    /// The record of `bead` with `choice` as the answer to its open question, and the option that
    /// this is. If `meant` names a question, the open one must be that one.
    pub(crate) fn with_answer(
        record: Option<&Self>,
        bead: &Bead,
        choice: &str,
        meant: Option<&str>,
    ) -> Result<(Self, String), Error> {
        let name = bead.handle();
        let show = format!("`gc session show {}` shows what it is doing", word(name));
        let current = record.filter(|record| record.is_current(bead) && bead.is_up());
        let Some((record, question)) = current.and_then(|it| Some((it, it.open_question()?)))
        else {
            let message = format!("session {name} has no question that waits for an answer");
            return Err(Error::new(Code::InvalidInput, message, show));
        };
        let id = question.id(&bead.id);
        if let Some(meant) = meant.filter(|meant| *meant != id) {
            let message = format!("question {meant} is not open; session {name} now asks {id}");
            return Err(Error::new(Code::InvalidInput, message, show));
        }
        let (position, option) = question.option(choice)?;
        let question = Question { answer: Some(Answer::Chosen(position)), ..question.clone() };
        Ok((Self { question: Some(question), ..record.clone() }, option))
    }
}

impl Question {
    /// The option that has this number, these words, or words that begin like no other's.
    fn option(&self, choice: &str) -> Result<(usize, String), Error> {
        let choice = choice.trim().to_lowercase();
        let options = Vec::from_iter(self.options.iter().map(|option| option.to_lowercase()));
        let numbered = choice.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        let begins = |position: &usize| options[*position].starts_with(&choice);
        let begun = match Vec::from_iter((0..options.len()).filter(begins))[..] {
            [only] if !choice.is_empty() => Some(only),
            _ => None,
        };
        let position = numbered.or(options.iter().position(|option| *option == choice)).or(begun);
        let found = position.and_then(|at| Some((at, self.options.get(at)?.clone())));
        found.ok_or_else(|| {
            let message = format!("{choice:?} does not name exactly one of the options");
            Error::new(Code::InvalidInput, message, format!("give a number: {}", self.menu()))
        })
    }

    /// Its options on one line, each with its number.
    pub fn menu(&self) -> String {
        let numbered = self.options.iter().zip(1..).map(|(option, at)| format!("{at}. {option}"));
        Vec::from_iter(numbered).join("; ")
    }
}
