//! Commands on external conversations. A binding leads to one exact bead, and ends when that closes.

use alloc::{format, string::String, sync::Arc, vec::Vec};

use super::{
    Decided, Decider, Outcome, checked_key, checked_text,
    session::{Reached, existing},
};
use crate::{
    base::{
        error::{Code, Error},
        limits::MAX_DEDUP_KEYS,
        names::{Conversation, Token},
    },
    session::{
        records::{bead::Bead, delivery::Binding, journal::Reason},
        resolve::surface,
        store::Key,
    },
};

impl Decider<'_> {
    fn binding(&mut self, conversation: &Conversation) -> Result<Option<Arc<Binding>>, Error> {
        self.txn.get(Key::Binding(conversation.clone()))
    }

    pub(super) fn bind(&mut self, conversation: &Conversation, target: &Token) -> Decided {
        checked_key("conversation", conversation.as_str())?;
        let target = self.session(&surface::BIND, target)?;
        let bead = self.reach_bead(target)?;
        let binding = match self.binding(conversation)? {
            Some(binding) if binding.bead == bead.id => binding,
            Some(binding) => {
                let message =
                    format!("conversation `{conversation}` is bound to session {}", binding.bead);
                return Err(Error::new(
                    Code::AlreadyBound,
                    message,
                    "unbind it from that session first",
                )
                .into());
            }
            None => self.txn.put(Binding {
                conversation: conversation.clone(),
                bead: bead.id.clone(),
                seen: Vec::new(),
            })?,
        };
        self.txn.edit_bead(&bead, Some(Reason::Bound), |bead| {
            bead.bindings.extend([conversation.clone()])
        })?;
        Ok(Outcome::Bindings([binding].into()))
    }

    pub(super) fn unbind(&mut self, target: &Token, only: Option<&Conversation>) -> Decided {
        let bead = existing(self.session(&surface::UNBIND, target)?)?;
        let ends = |conversation: &Conversation| only.is_none_or(|only| only == conversation);
        let mut ended = Vec::new();
        for conversation in bead.bindings.iter().filter(|conversation| ends(conversation)) {
            ended.extend(self.binding(conversation)?);
            self.txn.delete(Key::Binding(conversation.clone()))?;
        }
        self.txn.edit_bead(&bead, Some(Reason::Unbound), |bead| {
            bead.bindings.retain(|conversation| !ends(conversation))
        })?;
        Ok(Outcome::Bindings(ended))
    }

    pub(super) fn inbound(
        &mut self,
        conversation: &Conversation,
        text: &str,
        dedup_key: Option<&String>,
    ) -> Decided {
        checked_text("message", text)?;
        dedup_key.map(|key| checked_key("deduplication key", key)).transpose()?;
        let Some(binding) = self.binding(conversation)? else { return Ok(Outcome::Done) };
        let Some(bead) = self.txn.by_id::<Bead>(binding.bead.token())? else {
            return Ok(Outcome::Done);
        };
        bead.check_receptive()?;
        if dedup_key.is_none_or(|key| !binding.seen.contains(key)) {
            let mut binding = Arc::unwrap_or_clone(binding);
            binding.seen.extend(dedup_key.cloned());
            binding.seen.drain(..binding.seen.len().saturating_sub(MAX_DEDUP_KEYS));
            self.txn.put(binding)?;
            let reached = Reached::Bead(bead.clone());
            self.queue_nudge(&reached, text)?;
            self.rouse(&reached)?;
        }
        Ok(Outcome::Session(self.txn.by_id(bead.id.token())?.unwrap_or(bead)))
    }
}
