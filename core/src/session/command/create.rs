//! Creates manual sessions. `session new` and provider-create differ only in their surface.

use alloc::{collections::BTreeMap, format, string::String};

use super::{Decided, Decider, session::Reached};
use crate::{
    base::{
        error::{Code, Error},
        names::{AgentId, BeadId, Token},
        phrase::list,
    },
    session::{
        config::ProviderOption,
        records::{
            bead::{Bead, Origin},
            journal::{Event, Reason},
        },
        resolve::surface::{Factory, Surface},
        store::Index,
    },
};

/// The option and value that let an agent act without ever asking for permission.
const UNRESTRICTED: (&str, &str) = ("permission_mode", "unrestricted");

/// A manual session that is asked for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Creation {
    /// Its agent config, or its provider.
    pub template: Token,
    /// Its alias.
    pub alias: Option<String>,
    /// Its own values for its provider's options.
    pub options: BTreeMap<String, String>,
    /// What is typed into it first.
    pub message: Option<String>,
}

impl Creation {
    /// A session with no alias, options or message.
    pub fn of(template: impl Into<Token>) -> Self {
        Self { template: template.into(), alias: None, options: BTreeMap::new(), message: None }
    }
}

impl Decider<'_> {
    pub(super) fn create_session(
        &mut self,
        surface: &Surface<Factory>,
        creation: &Creation,
    ) -> Decided {
        let template = self.template(surface, &creation.template)?;
        let offered = self.txn.config.template(template.as_str());
        let offered = offered.map_or(&[][..], |template| &template.process.options);
        for (key, value) in &creation.options {
            check_option(&template, offered, key, value)?;
        }
        let mut bead = loop {
            let id = BeadId::from_serial(self.txn.next_serial()?);
            let bead = Bead::new(id, template.clone(), Origin::Manual, self.txn.now);
            if self.txn.scan::<Bead>(Index::Claimants(bead.session_name.token()))?.is_empty() {
                break bead;
            }
        };
        bead.request_wake();
        bead.options = creation.options.clone();
        if let Some(alias) = &creation.alias {
            bead.alias = Some(self.free_alias(&bead, alias)?);
        }
        self.txn.note(Event::of_bead(None, &bead, Reason::Created));
        let bead = self.txn.put(bead)?;
        if let Some(message) = &creation.message {
            self.queue_nudge(&Reached::Bead(bead.clone()), message)?;
        }
        self.expect_start(bead)
    }
}

fn check_option(
    template: &AgentId,
    offered: &[ProviderOption],
    key: &str,
    value: &str,
) -> Result<(), Error> {
    let Some(option) = offered.iter().find(|option| option.key == key) else {
        let hint = match offered {
            [] => "leave it out; this agent config's command takes no options".into(),
            _ => format!("its options are {}", list(offered.iter().map(|option| &option.key))),
        };
        let message = format!("`{template}` has no option `{key}`");
        return Err(Error::new(Code::UnknownOption, message, hint));
    };
    if !option.choices.contains_key(value) {
        let message = format!("`{value}` is not a value of the option `{key}`");
        let hint = format!("choose from {}", list(option.choices.keys()));
        Err(Error::new(Code::InvalidOptionValue, message, hint))
    } else if (key, value) == UNRESTRICTED && option.default.as_deref() != Some(value) {
        let message = format!("a request cannot make `{key}` {value}; only the config can");
        let hint = format!("set it in the `option_defaults` of `{template}` or of its provider");
        Err(Error::new(Code::InvalidOptionValue, message, hint))
    } else {
        Ok(())
    }
}
