//! Bounds the work of a template. The engine bounds only depth and loop turns, so one that calls
//! itself twice, or doubles a text in a loop, would run for ever without printing anything.
//!
//! Every value is therefore passed through a function that counts it, and that fails at the limit.

use std::{
    mem,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use gotmpl::{
    Template, TemplateError, Value,
    parse::{CommandNode, Expr, ListNode, Node, PipeNode, Pos},
};

/// A value is one step, and a text one more for each [`STEP_BYTES`].
const MAX_STEPS: usize = 1_000_000;
const STEP_BYTES: usize = 16;
/// Each verb of a format can repeat an argument, before anything could count the result.
const MAX_VERBS: usize = 32;

// No template can spell these names.
const COUNT: &str = "count steps";
const CHECK_FORMAT: &str = "check format";

/// The same templates, with one allowance for all their runs together.
pub(super) fn metered(templates: &Template) -> Template {
    let steps = Arc::new(AtomicUsize::new(0));
    let count = move |arguments: &[Value]| {
        let value = arguments.first().cloned().unwrap_or(Value::Nil);
        let cost = 1 + text_bytes(&value) / STEP_BYTES;
        match steps.fetch_add(cost, Ordering::Relaxed) + cost {
            ..=MAX_STEPS => Ok(value),
            _ => Err(TemplateError::Exec(format!("it takes more than {MAX_STEPS} steps"))),
        }
    };
    let check_format = |arguments: &[Value]| match arguments.first() {
        Some(Value::String(format)) if format.matches('%').count() > MAX_VERBS => {
            Err(TemplateError::Exec(format!("a format of `printf` has more than {MAX_VERBS} `%`")))
        }
        format => Ok(format.cloned().unwrap_or(Value::Nil)),
    };
    let mut all = templates.clone().func(COUNT, count).func(CHECK_FORMAT, check_format);
    for name in templates.templates() {
        if let Some(mut tree) = templates.lookup(name).cloned() {
            meter_list(&mut tree);
            all = all.add_parse_tree(name, tree);
        }
    }
    all
}

fn text_bytes(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Map(map) => map.iter().map(|(key, value)| key.len() + text_bytes(value)).sum(),
        _ => 0,
    }
}

fn meter_list(list: &mut ListNode) {
    // Other text counts as output.
    list.nodes.retain(|node| !matches!(node, Node::Text(text) if text.text.is_empty()));
    for node in &mut list.nodes {
        match node {
            Node::List(list) => meter_list(list),
            Node::Action(action) => meter_pipe(&mut action.pipe),
            Node::If(branch) | Node::Range(branch) | Node::With(branch) => {
                meter_pipe(&mut branch.pipe);
                meter_list(&mut branch.body);
                branch.else_body.iter_mut().for_each(meter_list);
            }
            // Without an argument the engine passes the dot.
            Node::Template(call) => meter_pipe(
                call.pipe.get_or_insert_with(|| pipe_of(call.pos, vec![Expr::Dot(call.pos)])),
            ),
            Node::Text(_) | Node::Define(_) | Node::Break(_) | Node::Continue(_) => {}
        }
    }
}

/// Turns `f a | g` into `f (count a) | count | g | count`.
fn meter_pipe(pipe: &mut PipeNode) {
    for mut command in mem::take(&mut pipe.commands) {
        command.args.iter_mut().for_each(meter_inside);
        command.args.iter_mut().skip(1).for_each(|argument| pass_through(COUNT, argument));
        if let [function, format, ..] = &mut command.args[..]
            && is_printf(function)
        {
            pass_through(CHECK_FORMAT, format);
        }
        let pos = command.pos;
        let count = CommandNode { pos, args: vec![Expr::Identifier(pos, COUNT.into())] };
        pipe.commands.extend([command, count]);
    }
}

fn is_printf(function: &Expr) -> bool {
    match function {
        Expr::Identifier(_, name) => name == "printf",
        Expr::Chain(_, inner, _) => is_printf(inner),
        _ => false,
    }
}

fn meter_inside(expression: &mut Expr) {
    match expression {
        Expr::Pipe(_, pipe) => meter_pipe(pipe),
        Expr::Chain(_, inner, _) => meter_inside(inner),
        _ => {}
    }
}

fn pass_through(function: &str, expression: &mut Expr) {
    let pos = expression.pos();
    let call =
        vec![Expr::Identifier(pos, function.into()), mem::replace(expression, Expr::Nil(pos))];
    *expression = Expr::Pipe(pos, pipe_of(pos, call));
}

fn pipe_of(pos: Pos, args: Vec<Expr>) -> PipeNode {
    PipeNode { pos, decl: Vec::new(), commands: vec![CommandNode { pos, args }], is_assign: false }
}
