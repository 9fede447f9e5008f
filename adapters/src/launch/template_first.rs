//! `templateFirst DATA NAME…`, which renders the first of the named templates that is defined.

use std::{
    collections::BTreeSet,
    sync::{
        Arc, Mutex, OnceLock, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
};

use gotmpl::{Template, TemplateError, Value};

use super::template;

pub(super) const NAME: &str = "templateFirst";
/// Each call has its own allowance of steps and of stack, so the calls are counted too.
const MOST_CALLS: usize = 256;
const MOST_NESTED: usize = 3;

/// The function, for the rendering of one prompt.
#[derive(Default)]
pub(super) struct TemplateFirst(Arc<Shared>);

#[derive(Default)]
struct Shared {
    templates: OnceLock<Template>,
    calls: AtomicUsize,
    depth: AtomicUsize,
    /// The variables that any part of the prompt has used, and that do not exist.
    unknown: Mutex<BTreeSet<String>>,
}

impl TemplateFirst {
    pub(super) fn add_to(&self, template: Template) -> Template {
        // The templates hold the function, which must therefore not hold them.
        let shared = Arc::downgrade(&self.0);
        template.func(NAME, move |arguments: &[Value]| {
            let text = shared.upgrade().map_or(Ok(String::new()), |it| Self(it).call(arguments));
            text.map(|text| Value::String(text.into())).map_err(TemplateError::Exec)
        })
    }

    pub(super) fn look_among(&self, templates: &Template) {
        self.0.templates.get_or_init(|| templates.clone());
    }

    pub(super) fn note_unknown(&self, name: &str) {
        self.0.unknown.lock().unwrap_or_else(PoisonError::into_inner).insert(name.into());
    }

    pub(super) fn unknown(&self) -> BTreeSet<String> {
        self.0.unknown.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn call(&self, arguments: &[Value]) -> Result<String, String> {
        let Shared { templates, calls, depth, .. } = &*self.0;
        let (Some(templates), [Value::Map(data), names @ ..]) = (templates.get(), arguments) else {
            return Err(format!("`{NAME}` takes `.`, and then the names of templates"));
        };
        let mut names = names.iter().filter_map(|name| match name {
            Value::String(name) => Some(&**name),
            _ => None,
        });
        let Some(name) = names.find(|name| templates.lookup(name).is_some()) else {
            return Ok(String::new());
        };
        let is_too_deep = depth.fetch_add(1, Ordering::Relaxed) >= MOST_NESTED;
        if is_too_deep || calls.fetch_add(1, Ordering::Relaxed) >= MOST_CALLS {
            return Err(format!(
                "`{NAME}` is called over {MOST_CALLS} times, or {MOST_NESTED} deep"
            ));
        }
        let value_of = |key: &str| match data.get(key) {
            Some(Value::String(text)) => Some(text.to_string()),
            _ => {
                self.note_unknown(key);
                Some(String::new())
            }
        };
        let at_hand = Vec::from_iter(data.keys().map(|key| &**key));
        let text = template::render(templates, name, &at_hand, value_of);
        depth.fetch_sub(1, Ordering::Relaxed);
        text
    }
}
