//! `gc sling`, with its formulas and its convoy.

use alloc::{format, string::String, sync::Arc};

use super::Board;
use crate::{
    base::{
        error::Error,
        names::{AgentId, RigName, Token, WorkId, qualifier},
        phrase::word,
        time::Timestamp,
    },
    city::CityView,
    session::{
        command::{Command, Decided, Decider, Invocation, invalid},
        records::{bead::Bead, work::Work},
        resolve::{SessionTarget, SlingTarget, TEMPLATE_PREFIX, surface},
        store::transaction::Transaction,
    },
    tracker::{Edit, Link, Tracked},
    workflow::{Casting, MOLECULE_ID, Slinging, WORKFLOW_ID},
};

/// The formula that an agent config which only stands for a provider gets, if the city has it.
const OF_PROVIDERS: &str = "mol-do-work";

/// Who gets something.
#[derive(Clone)]
pub(super) enum Place {
    Session(Arc<Bead>),
    Pool(AgentId),
}

impl Place {
    pub(super) fn template(&self) -> &AgentId {
        match self {
            Self::Session(bead) => &bead.template,
            Self::Pool(template) => template,
        }
    }
}

/// What the caller of a sling must know to read its formula.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Aim {
    /// The rig whose formulas count.
    pub rig: Option<RigName>,
    /// The formula that is put on an item unless the sling says otherwise.
    pub default_formula: Option<String>,
    /// Whether the city may lack that formula, and the item then goes as it is.
    pub is_optional: bool,
}

/// The rig in which the names of `invocation` are read.
pub fn rig_of(
    view: CityView<'_>,
    invocation: &Invocation,
    now: Timestamp,
) -> Result<Option<RigName>, Error> {
    Decider::new(Transaction::begin(view.sessions, now)?, invocation.caller.clone())?
        .ambient_rig(&invocation.rig)
}

/// Where `slinging` would go. Nothing is written.
pub fn aim(
    view: CityView<'_>,
    slinging: &Slinging,
    invocation: &Invocation,
    now: Timestamp,
) -> Result<Aim, Error> {
    let mut desk =
        Decider::new(Transaction::begin(view.sessions, now)?, invocation.caller.clone())?;
    desk.rig = desk.ambient_rig(&invocation.rig)?;
    let mut board = Board::new(&mut desk, view);
    let token = board.target_of(slinging)?;
    let template = match board.desk.sling_target(&token) {
        SlingTarget::Template(token) => board.desk.template(&surface::SLING_TEMPLATE, &token)?,
        SlingTarget::Session(token) => match board.desk.session(&surface::SLING_SESSION, &token)? {
            SessionTarget::Bead(bead) => bead.template.clone(),
            SessionTarget::Name(name) => name.named.template,
        },
    };
    let (config, rig) = (board.desk.txn.config.clone(), board.rig_of(&template));
    let own = config.conventions().sling_formulas.get(&template).cloned();
    let is_optional = own.is_none() && config.template(&template).is_some_and(|it| it.implicit);
    let default_formula = own.or(is_optional.then(|| OF_PROVIDERS.into()));
    let default_formula = default_formula.filter(|_| config.conventions().is_gas_city());
    Ok(Aim { rig, default_formula, is_optional })
}

impl Board<'_, '_> {
    /// Gives the item, or for a formula that is by itself or of version 2, its root.
    pub(super) fn sling(&mut self, slinging: &Slinging) -> Decided<WorkId> {
        let target = self.target_of(slinging)?;
        let place = match self.desk.sling_target(&target) {
            SlingTarget::Template(token) => {
                Place::Pool(self.desk.template(&surface::SLING_TEMPLATE, &token)?)
            }
            SlingTarget::Session(token) => self.session(&token)?,
        };
        if let Some(casting) = slinging.casting.as_ref().filter(|_| slinging.work.is_empty()) {
            return self.pour(casting, Some(&place), None);
        }
        let id = self.slung_item(slinging)?;
        let is_driven = slinging
            .casting
            .as_ref()
            .is_some_and(|it| it.blueprint.is_driven && !it.blueprint.is_wisp);
        let is_taken_away = is_driven || matches!(place, Place::Pool(_));
        if is_taken_away && slinging.is_forced && self.desk.work(&id)?.assignee.is_some() {
            self.desk.run(&Command::Requeue(id.clone()))?;
        }
        self.end_former_workflows(&id, slinging)?;
        if let Some(casting) = slinging.casting.as_ref().filter(|_| is_driven) {
            return self.put_workflow_on(&id, casting, &place);
        }
        let target = match &place {
            Place::Session(bead) => bead.id.token(),
            Place::Pool(template) => format!("{TEMPLATE_PREFIX}{template}").into(),
        };
        // The target has been resolved, and must not be read in a rig again.
        self.in_rig(None, |board| {
            board.desk.run(&Command::Sling { target, work: id.as_str().into() })
        })?;
        if let Some(casting) = &slinging.casting {
            let root = self.pour(casting, Some(&place), Some(&id))?;
            self.edit_card(&id, |card| {
                card.metadata.insert(MOLECULE_ID.into(), root.as_str().into())
            })?;
        }
        let is_wrapped = self.desk.txn.config.conventions().is_gas_city()
            && !slinging.has_no_convoy
            && slinging.casting.is_none()
            && self.view.details.are_writable().map_err(Error::from)?;
        if is_wrapped {
            self.convoy_of(&id)?;
        }
        Ok(id)
    }

    fn target_of(&mut self, slinging: &Slinging) -> Result<Token, Error> {
        if let Some(target) = &slinging.target {
            return Ok(target.clone());
        }
        let work = self.desk.txn.by_id::<Work>(slinging.work.trim().into())?;
        let own_rig = work.as_ref().and_then(|work| work.ambient_rig()).map(RigName::from);
        self.desk.rig = own_rig.or(self.desk.rig.take());
        let (conventions, rig) = (self.desk.txn.config.conventions(), self.desk.rig.as_ref());
        rig.and_then(|rig| conventions.rigs.get(rig)?.sling_target.clone())
            .map(Into::into)
            .ok_or_else(|| {
                let hint =
                    "write `gc sling TARGET WORK`, or set `default_sling_target` on the item's rig";
                invalid("there is no target to sling to", hint)
            })
    }

    /// The bead of a session, which is minted if it is a name that has none.
    pub(super) fn session(&mut self, token: &Token) -> Decided<Place> {
        let target = self.desk.session(&surface::SLING_SESSION, token)?;
        let identity = match &target {
            SessionTarget::Name(name) => Some(name.named.id.clone()),
            SessionTarget::Bead(_) => None,
        };
        let bead = match identity.as_ref().and_then(|identity| self.named.get(identity)) {
            Some(bead) => bead.clone(),
            None => self.desk.reach_bead(target)?,
        };
        self.named.extend(identity.map(|identity| (identity, bead.clone())));
        Ok(Place::Session(bead))
    }

    /// The rig of an agent config, or else the ambient one.
    pub(super) fn rig_of(&self, template: &AgentId) -> Option<RigName> {
        let own = qualifier(template.as_str()).and_then(|rig| self.desk.txn.config.rig(rig));
        own.map(|rig| rig.name.clone()).or_else(|| self.desk.rig.clone())
    }

    pub(super) fn in_rig<T>(
        &mut self,
        rig: Option<RigName>,
        act: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let ambient = core::mem::replace(&mut self.desk.rig, rig);
        let result = act(self);
        self.desk.rig = ambient;
        result
    }

    fn slung_item(&mut self, slinging: &Slinging) -> Decided<WorkId> {
        let work = self.desk.slung_work(&slinging.work)?;
        let id = self.desk.txn.put(work)?.id.clone();
        if self.as_stored(&id)?.is_none() {
            let mut edit = Edit::default();
            edit.description = Some(slinging.description.clone());
            self.update(&id, &edit)?;
        } else if self.card(&id)?.is_never_work() {
            let hint = "sling the items that it stands for";
            return Err(invalid(format!("{id} only stands for other items"), hint).into());
        }
        Ok(id)
    }

    /// The unfinished root that the item's metadata has under `key`.
    pub(super) fn workflow_on(&mut self, id: &WorkId, key: &str) -> Result<Option<WorkId>, Error> {
        let Some(root) = self.card(id)?.text_of(key).map(WorkId::from) else { return Ok(None) };
        let is_live = self.find(&root)?.is_some_and(|root| {
            root.work.is_unfinished() && root.card.part.as_ref().is_some_and(|part| part.is_root())
        });
        Ok(is_live.then_some(root))
    }

    /// An item has one workflow at a time. Nothing drives one of version 1, so that simply gives way.
    fn end_former_workflows(&mut self, id: &WorkId, slinging: &Slinging) -> Result<(), Error> {
        // A step may hand on the item that it is about.
        let is_plain = slinging.casting.is_none();
        if is_plain && (self.desk.caller.is_some() || self.workflow_on(id, WORKFLOW_ID)?.is_none())
        {
            return Ok(());
        }
        if let Some(root) = self.workflow_on(id, WORKFLOW_ID)?.filter(|_| !slinging.is_forced) {
            let hint = format!(
                "`gc workflow show {}` shows it; `--force` cancels it",
                word(root.as_str())
            );
            return Err(invalid(format!("the workflow {root} is under way on {id}"), hint));
        }
        self.end_workflows_on(id)
    }

    /// The item itself is then nobody's work. Its steps find it through its convoy.
    fn put_workflow_on(
        &mut self,
        id: &WorkId,
        casting: &Casting,
        place: &Place,
    ) -> Decided<WorkId> {
        if let Some(owner) = &self.desk.work(id)?.assignee {
            let hint = "add `--force` to take it from that session";
            return Err(invalid(format!("work item {id} is owned by {owner}"), hint).into());
        }
        let mut edit = Edit::default();
        edit.placement.routed_to = Some(None);
        self.update(id, &edit)?;
        let root = self.pour(casting, Some(place), Some(id))?;
        self.edit_card(id, |card| card.metadata.insert(WORKFLOW_ID.into(), root.as_str().into()))?;
        Ok(root)
    }

    /// An open convoy that has nothing but this item. One is made if there is none.
    pub(super) fn convoy_of(&mut self, id: &WorkId) -> Result<WorkId, Error> {
        let mut convoys = self.dependents(id, false)?.into_iter();
        let is_its_own =
            |it: &Tracked| it.card.kind() == "convoy" && it.card.linked_by(Link::Tracks).eq([id]);
        if let Some(convoy) = convoys.find(is_its_own) {
            return Ok(convoy.work.id.clone());
        }
        let work = self.desk.new_work(&format!("sling-{id}"))?;
        let convoy = self.desk.txn.put(work)?.id.clone();
        self.edit_card(&convoy, |card| card.set_kind("convoy"))?;
        self.link(&convoy, id, Link::Tracks)?;
        Ok(convoy)
    }
}
