//! Makes the items of a workflow, all in one commit.

use alloc::{collections::BTreeMap, format, string::String, vec::Vec};

use super::{Board, sling::Place};
use crate::{
    base::{
        error::{Code, Error},
        names::{RigName, Token, WorkId, base_name},
    },
    session::{
        command::{Decided, Halt, Placement, invalid},
        resolve::{SlingTarget, surface},
        store::Key,
    },
    tracker::{Edit, Link, Part, Repetition, Role},
    workflow::{Blueprint, Casting, Conduct, ITEM_VARIABLES, ROOT_ID, RUN_TARGET, Step},
};

impl Board<'_, '_> {
    /// Makes the workflow of `casting` for `place`, about the item `source`, and gives its root.
    pub(super) fn pour(
        &mut self,
        casting: &Casting,
        place: Option<&Place>,
        source: Option<&WorkId>,
    ) -> Decided<WorkId> {
        let rig =
            place.map_or_else(|| self.desk.rig.clone(), |place| self.rig_of(place.template()));
        self.in_rig(rig, |board| {
            let values = board.values(casting, place, source)?;
            let formula = casting.blueprint.filled(&values)?;
            let is_root_only = casting.is_root_only || formula.is_wisp;
            let root = board.pour_root(casting, &formula, is_root_only, source)?;
            let is_driven = formula.is_driven && !is_root_only;
            match place.filter(|_| !is_driven && source.is_none()) {
                Some(Place::Pool(pool)) if !is_root_only => {
                    let message = format!("the steps of `{}` are for one session, and {pool} is a pool", formula.name);
                    let hint = "sling it to a session, put it on an item with `--on`, or make it of version 2";
                    return Err(invalid(message, hint).into());
                }
                Some(place) => board.give(&root, place)?,
                None => {}
            }
            // Nothing is done about an item before what it waits for.
            let source = source.filter(|_| is_driven).map(|id| board.desk.work(id)).transpose()?;
            let blockers = Vec::from_iter(source.iter().flat_map(|it| it.open_blockers().cloned()));
            for (step, position) in formula.steps.iter().filter(|_| !is_root_only).zip(0..) {
                let part = Part { root: root.clone(), name: step.id.clone(), position, is_driven, role: Role::Task };
                let after = if step.needs.is_empty() { &blockers[..] } else { &[] };
                board.pour_step(step, part, place, after, casting.is_ephemeral).map_err(|halt| at_step(step, halt))?;
            }
            if !is_root_only {
                board.wholes.insert(root.clone());
            }
            Ok(root)
        })
    }

    /// Starts the formula of an order, for the agent config `pool` as `rig` reads that.
    pub(in crate::city) fn pour_for(
        &mut self,
        casting: &Casting,
        pool: Option<&str>,
        rig: Option<RigName>,
    ) -> Decided<WorkId> {
        self.in_rig(rig, |board| {
            let pool = pool.map(|pool| board.desk.template(&surface::WORKFLOW_ROUTE, &pool.into()));
            let place = pool.transpose()?.map(Place::Pool);
            if place.is_none() && (casting.blueprint.is_wisp || !casting.blueprint.is_driven) {
                return Err(
                    invalid("its formula is routed to nothing", "set `pool` in the order").into()
                );
            }
            // A pool cannot take the root of version 1 with its steps, so its worker reads those.
            let mut casting = casting.clone();
            casting.is_root_only = !casting.blueprint.is_driven;
            board.pour(&casting, place.as_ref(), None)
        })
    }

    /// What a sling knows, then the rig's values, then those that are given. A later one wins.
    fn values(
        &mut self,
        casting: &Casting,
        place: Option<&Place>,
        source: Option<&WorkId>,
    ) -> Result<BTreeMap<String, String>, Error> {
        let (blueprint, rig) = (&casting.blueprint, self.desk.rig.clone());
        let mut values = BTreeMap::<&str, String>::new();
        values.insert("rig_name", rig.as_ref().map_or("", RigName::as_str).into());
        if let Some(place) = place {
            let binding = base_name(place.template().as_str()).rsplit_once('.').map(|it| it.0);
            values.insert("binding_name", binding.unwrap_or_default().into());
            values.insert("binding_prefix", binding.map(|it| format!("{it}.")).unwrap_or_default());
        }
        let mut branch = blueprint.default_branch.clone();
        if let Some(source) = source {
            branch = self.target_branch(source)?.or(branch);
            values.insert("issue", source.as_str().into());
            if blueprint.is_driven {
                values.insert("convoy_id", self.convoy_of(source)?.as_str().into());
            }
        } else if let Some(name) = ITEM_VARIABLES.iter().find(|name| {
            blueprint.is_driven
                && !casting.is_root_only
                && !casting.vars.contains_key(**name)
                && blueprint.uses(name)
        }) {
            let message = format!(
                "the formula `{}` uses `{name}`, so it must be put on an item",
                blueprint.name
            );
            return Err(invalid(
                message,
                format!("write `gc sling TARGET ITEM --on {}`", blueprint.name),
            ));
        }
        values.extend(Blueprint::branch_variable(&blueprint.name).zip(branch));
        let of_rig = rig.and_then(|rig| self.desk.txn.config.conventions().rigs.get(&rig));
        let known = values.into_iter().map(|(name, value)| (name.into(), value));
        Ok(known
            .chain(of_rig.into_iter().flat_map(|it| it.formula_vars.clone()))
            .chain(casting.vars.clone())
            .collect())
    }

    /// The item's own `target`, or else that of one of its convoys.
    fn target_branch(&mut self, id: &WorkId) -> Result<Option<String>, Error> {
        let mut cards = Vec::from([self.card(id)?]);
        let convoys = self.dependents(id, false)?.into_iter().map(|item| item.card);
        cards.extend(convoys.filter(|card| card.links.get(id) == Some(&Link::Tracks)));
        Ok(cards.iter().find_map(|card| card.text_of("target").filter(|it| !it.is_empty())))
    }

    fn pour_root(
        &mut self,
        casting: &Casting,
        formula: &Blueprint,
        is_root_only: bool,
        source: Option<&WorkId>,
    ) -> Decided<WorkId> {
        let work = self.desk.new_work(casting.title.as_ref().unwrap_or(&formula.name))?;
        let root = self.desk.txn.put(work)?.id.clone();
        let (mut edit, is_driven) = (Edit::default(), formula.is_driven && !is_root_only);
        let pointer = (is_root_only && !formula.steps.is_empty())
            .then(|| format!("\n\nRead its steps with: gc formula show {}", formula.name));
        edit.description =
            Some(format!("{}{}", formula.description.trim_end(), pointer.unwrap_or_default()));
        edit.is_ephemeral = Some(casting.is_ephemeral || is_root_only);
        // A wisp that is put on an item is that item's instructions, and no work of its own.
        edit.kind = (!is_driven && (!is_root_only || source.is_some())).then(|| "molecule".into());
        edit.set_metadata("gc.formula_name", Some(formula.name.as_str().into()));
        edit.set_metadata("gc.kind", is_driven.then(|| "workflow".into()));
        edit.set_metadata("gc.source_bead_id", source.map(|id| id.as_str().into()));
        self.update(&root, &edit)?;
        let role = Role::Root(source.cloned());
        let part =
            Part { root: root.clone(), name: formula.name.clone(), position: 0, is_driven, role };
        self.edit_card(&root, |card| card.part = Some(part))?;
        Ok(root)
    }

    fn pour_step(
        &mut self,
        step: &Step,
        mut part: Part,
        default: Option<&Place>,
        after: &[WorkId],
        is_ephemeral: bool,
    ) -> Decided<()> {
        let item_of = |step: &str| WorkId::from(format!("{}.{step}", part.root));
        let (id, mut edit) = (item_of(&step.id), Edit::default());
        if self.desk.txn.record(Key::Id(id.token()))?.is_some() {
            return Err(invalid(format!("the ID {id} is taken"), "rename the step").into());
        }
        self.store_new(
            id.clone(),
            if step.title.trim().is_empty() { &step.id } else { &step.title },
        )?;
        (edit.description, edit.notes) = (Some(step.description.clone()), Some(step.notes.clone()));
        (edit.priority, edit.added_labels) = (step.priority, step.labels.clone());
        edit.is_ephemeral = Some(is_ephemeral);
        edit.kind = if part.is_driven { step.kind.clone() } else { Some("step".into()) };
        edit.parent = (!part.is_driven).then(|| Some(part.root.clone()));
        edit.added_links.extend(step.needs.iter().map(|need| (item_of(need), Link::Blocks)));
        edit.added_links.extend(after.iter().map(|blocker| (blocker.clone(), Link::Blocks)));
        step.metadata.iter().for_each(|(key, value)| edit.set_metadata(key, Some(value.clone())));
        edit.set_metadata(ROOT_ID, Some(part.root.as_str().into()));
        edit.set_metadata("gc.step_id", Some(step.id.as_str().into()));
        let route = core::mem::take(&mut edit.placement).routed_to.flatten();
        self.update(&id, &edit)?;

        let place = self.place_of(step, route, part.is_driven, default)?;
        part.role = match &step.conduct {
            Conduct::Once => Role::Task,
            Conduct::Join => Role::Join,
            Conduct::Land => Role::Land,
            Conduct::Repeated(judge, most) => {
                let (assignee, route) = match &place {
                    Some(Place::Session(bead)) => {
                        (Some(bead.identity().map_or(bead.id.token(), |it| it.token())), None)
                    }
                    Some(Place::Pool(template)) => (None, Some(template.clone())),
                    None => (None, None),
                };
                let (judge, most, attempts) = (judge.clone(), *most, Vec::new());
                Role::Repeat(Repetition { judge, most, attempts, assignee, route, obstacle: None })
            }
        };
        self.new_steps.entry(part.root.clone()).or_default().insert(id.clone());
        let is_repeated = part.repetition().is_some();
        self.edit_card(&id, |card| card.part = Some(part))?;
        let given = if is_repeated { self.add_attempt(&id, None)? } else { id };
        place.iter().try_for_each(|place| self.give(&given, place))
    }

    /// The step's own session or agent config, or else in version 2 the sling's.
    fn place_of(
        &mut self,
        step: &Step,
        route: Option<Token>,
        is_driven: bool,
        default: Option<&Place>,
    ) -> Decided<Option<Place>> {
        let written = |text: &str| (!text.trim().is_empty()).then(|| Token::from(text));
        if !step.is_work() {
            return Ok(None);
        }
        if let Some(assignee) = step.assignee.as_deref().and_then(written) {
            return self.session(&assignee).map(Some);
        }
        let target = step.metadata.get(RUN_TARGET).and_then(|it| written(it.as_str()?)).or(route);
        let (config, rig) = (self.desk.txn.config.clone(), self.desk.rig.clone());
        let is_named = |token: &Token| {
            config.conventions().is_gas_city()
                && SlingTarget::named(&config, token.as_str(), rig.as_ref().map(RigName::as_str))
                    .is_some()
        };
        match (target, default) {
            _ if !is_driven => Ok(None),
            (Some(token), _) if is_named(&token) => self.session(&token).map(Some),
            (Some(token), _) => {
                Ok(Some(Place::Pool(self.desk.template(&surface::WORKFLOW_ROUTE, &token)?)))
            }
            (None, Some(place)) => Ok(Some(place.clone())),
            (None, None) => {
                let hint = format!(
                    "give it `{RUN_TARGET}` in its metadata, or sling the formula to a target"
                );
                Err(invalid("it is routed to nothing", hint).into())
            }
        }
    }

    fn give(&mut self, id: &WorkId, place: &Place) -> Decided<()> {
        let mut placement = Placement::default();
        match place {
            Place::Session(bead) => placement.assignee = Some(Some(bead.id.token())),
            Place::Pool(template) => placement.routed_to = Some(Some(template.token())),
        }
        self.in_rig(None, |board| board.place(id, &placement))
    }
}

/// Says which step a refusal is about.
fn at_step(step: &Step, halt: Halt) -> Halt {
    match halt {
        Halt::Refused(error) if error.code != Code::StoreFailed => {
            let message = format!("{}: step `{}`: {}", step.site, step.id, error.message);
            Error { message, ..error }.into()
        }
        other => other,
    }
}
