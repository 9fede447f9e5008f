//! `gc screen`.

use std::{
    fs::File,
    io::{self, Read},
    path::PathBuf,
};

use clap::Args;
use gc_adapters::screen::{Picture, Reader, Reading};
use gc_core::{
    agent::{Screen, Trouble},
    error::{Code, Error},
    resolve::surface,
};
use serde_json::json;

use crate::{
    context::Context,
    output::{Ran, cells, fields, screen},
};

/// Far more than any screen has, with all of its colours.
const MAX_BYTES: u64 = 4 << 20;

#[derive(Args)]
pub(crate) struct Explain {
    /// The agent config or provider whose rules apply
    config: String,
    /// A saved screen, with or without colours, or - for standard input
    file: PathBuf,
}

impl Explain {
    pub(super) fn run(self, context: &Context) -> Ran {
        let (config, template) = context.find_template(&surface::SCREEN, &self.config)?;
        let process = config.template(&template).map(|it| it.process.clone()).unwrap_or_default();
        let reader = Reader::new(&process, config.screen_rules(&process))
            .map_err(|fault| Error::new(Code::InvalidConfig, fault, "correct that rule"))?;
        let reading = reader.read(&Picture::of_lines(&self.text()?));
        report(context, &reading)
    }

    fn text(&self) -> Result<String, Error> {
        let text = match self.file.as_os_str() == "-" {
            true => io::read_to_string(io::stdin().take(MAX_BYTES)),
            false => {
                File::open(&self.file).and_then(|file| io::read_to_string(file.take(MAX_BYTES)))
            }
        };
        let text = text.map_err(|error| {
            let message = format!("cannot read {}: {error}", self.file.display());
            let hint = "name a readable file that is saved as UTF-8, such as the output of `gc session peek`";
            Error::new(Code::InvalidInput, message, hint)
        })?;
        Ok(text.trim_start_matches('\u{feff}').into())
    }
}

fn report(context: &Context, reading: &Reading) -> Ran {
    let (shows, draft, menu) = match &reading.screen {
        Screen::Prompt(draft) => ("prompt", Some(draft), None),
        Screen::Working => ("working", None, None),
        Screen::Menu(menu) => ("menu", None, Some(menu)),
        _ => ("unknown", None, None),
    };
    let (limited, failing) = match &reading.trouble {
        Some(Trouble::Limited(text)) => (Some(text), None),
        Some(Trouble::Failing(text)) => (None, Some(text)),
        _ => (None, None),
    };
    let selected = menu.and_then(|menu| menu.options.get(menu.selected?));
    let object = json!({
        "shows": shows, "rules": reading.rules, "draft": draft,
        "question": menu.map(|menu| json!({"text": menu.text, "options": menu.options, "selected": selected})),
        "limited": limited, "failing": failing, "text": reading.text,
    });
    context.out.verdict(reading.screen != Screen::Unknown, &object, || {
        let known = fields([
            ("shows", Some(shows.into())),
            ("rules", Some(cells(&reading.rules))),
            ("draft", draft.filter(|draft| !draft.is_empty()).cloned()),
            ("asks", menu.map(|menu| menu.text.clone())),
            ("options", menu.map(|menu| menu.options.join("; "))),
            ("selected", selected.cloned()),
            ("limited", limited.cloned()),
            ("failing", failing.cloned()),
        ]);
        if reading.screen != Screen::Unknown {
            return known;
        }
        let text = screen(&reading.text);
        let lines = String::from_iter(text.lines().map(|line| format!("| {line}\n")));
        format!("{known}\nThe rules were matched against this:\n{lines}")
    })
}
