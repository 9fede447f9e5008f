//! Finds the named session that an alias would hide.

use alloc::vec::Vec;

use crate::base::names::{NamedId, base_name, qualifier};

/// Each named session under its bare name, and under its short name if that differs.
pub(crate) struct ShortNames<'a>(Vec<(&'a str, &'a NamedId)>);

impl<'a> ShortNames<'a> {
    pub(super) fn of(identities: impl Iterator<Item = &'a NamedId>) -> Self {
        let mut names = Vec::new();
        for identity in identities {
            let bare = base_name(identity.as_str());
            names.push((bare, identity));
            names.extend(bare.split_once('.').map(|(_, short)| (short, identity)));
        }
        names.sort();
        Self(names)
    }

    /// The named session that could no longer be reached by its bare or its short name, in some
    /// rig or in the city, if another session had `alias`.
    pub(crate) fn hidden_by(&self, alias: &str) -> Option<&'a NamedId> {
        let (scope, name) = (qualifier(alias), base_name(alias));
        let first = self.0.partition_point(|(other, _)| *other < name);
        let alike = self.0[first..].iter().take_while(|(other, _)| *other == name);
        alike.map(|(_, identity)| *identity).find(|identity| {
            let own_scope = qualifier(identity.as_str());
            let is_in_sight = scope == own_scope || scope.is_none() || own_scope.is_none();
            identity.as_str() != alias && is_in_sight
        })
    }
}
