//! The commands of `bd` that write.

use gc_adapters::objects::bd;
use gc_core::{
    error::{Code, Error},
    tracker::{Edit, Link},
    workflow::Change,
};
use serde_json::{Value, json};

use super::{Call, Edge, read::row};
use crate::output::{Ran, line};

impl Call<'_> {
    fn unless_quiet(&self, text: String) -> String {
        if self.is_quiet { String::new() } else { text }
    }

    pub(super) fn create(&self, id: Option<String>, mut edit: Edit, is_silent: bool) -> Ran {
        edit.actor.clone_from(&self.actor);
        let (object, work) =
            self.context.track(Change::Create(id.map(Into::into), edit), |view, item| {
                Ok((bd::plain(view, item)?, item.work.clone()))
            })?;
        self.context.out.answer(&object, || match is_silent {
            true => work.id.to_string(),
            false => {
                self.unless_quiet(line(format_args!("Created issue: {} - {}", work.id, work.title)))
            }
        })
    }

    pub(super) fn update(&self, ids: &[String], mut edit: Edit) -> Ran {
        edit.actor.clone_from(&self.actor);
        self.for_each(ids, |id| {
            self.context.track(Change::Update(id.into(), edit.clone()), |view, item| {
                Ok((bd::plain(view, item)?, self.unless_quiet(row(view, item)?)))
            })
        })
    }

    pub(super) fn delete(&self, ids: &[String], is_meant: bool) -> Ran {
        if !is_meant {
            let message = format!("this would delete {} for good", ids.join(", "));
            return Err(Error::new(Code::InvalidInput, message, "add `--force` if you mean that"));
        }
        self.for_each(ids, |id| {
            self.context.track(Change::Delete(id.into()), |_, _| Ok(()))?;
            Ok((json!({"deleted": id}), self.unless_quiet(line(format_args!("Deleted {id}")))))
        })
    }

    pub(super) fn comment(&self, id: &str, text: String) -> Ran {
        let mut edit = Edit::default();
        (edit.comment, edit.actor) = (Some(text.clone()), self.actor.clone());
        let card =
            self.context.track(Change::Update(id.into(), edit), |_, it| Ok(it.card.clone()))?;
        let at = card.comments.iter().rposition(|comment| comment.text == text);
        let object = at.map_or(Value::Null, |at| bd::comment(&card.id, at + 1, &card.comments[at]));
        self.context
            .out
            .answer(&object, || self.unless_quiet(line(format_args!("Comment added to {id}"))))
    }

    /// Adds a dependency of this type, or else removes whichever there is.
    pub(super) fn relink(&self, Edge { id, target }: &Edge, link: Option<Link>) -> Ran {
        let mut edit = Edit::default();
        let mut object = json!({"issue_id": id, "depends_on_id": target, "status": "removed"});
        match link {
            Some(link) => {
                edit.added_links.push((target.as_str().into(), link));
                (object["status"], object["type"]) = (json!("added"), json!(link));
            }
            None => edit.removed_links.push(target.as_str().into()),
        }
        self.context.track(Change::Update(id.as_str().into(), edit), |_, _| Ok(()))?;
        let verb = if link.is_some() { "now depends" } else { "no longer depends" };
        self.context
            .out
            .answer(&object, || self.unless_quiet(line(format_args!("{id} {verb} on {target}"))))
    }
}
