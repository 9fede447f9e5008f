//! Only `transition.rs` changes a bead's state, its run or a mark.

use std::path::Path;

use syn::{BinOp, Expr, Member, Pat, Type, visit::Visit};

use crate::{parse, sources};

const HOME: &str = "core/src/session/records/transition.rs";

const FIELDS: [&str; 12] = [
    "state",
    "epoch",
    "run",
    "eligible",
    "wake_pending",
    "held",
    "pinned",
    "closing",
    "stopping",
    "drain_at",
    "woken_at",
    "finished_work",
];
const MUTATORS: [&str; 8] = [
    "as_mut",
    "get_or_insert",
    "get_or_insert_with",
    "insert",
    "iter_mut",
    "replace",
    "take",
    "take_if",
];

/// Collects the guarded fields that a file writes.
#[derive(Default)]
struct Writes {
    fields: Vec<String>,
    is_in_guarded_impl: bool,
}

fn is_guarded(name: &syn::Path) -> bool {
    name.is_ident("Bead") || name.is_ident("Run")
}

impl Writes {
    fn note_member(&mut self, member: &Member) {
        if let Member::Named(name) = member
            && FIELDS.iter().any(|field| name == field)
        {
            self.fields.push(name.to_string());
        }
    }

    fn note_place(&mut self, place: &Expr) {
        match place {
            Expr::Field(field) => self.note_member(&field.member),
            Expr::Tuple(tuple) => tuple.elems.iter().for_each(|place| self.note_place(place)),
            _ => {}
        }
    }
}

impl Visit<'_> for Writes {
    fn visit_item_impl(&mut self, block: &syn::ItemImpl) {
        self.is_in_guarded_impl = matches!(&*block.self_ty, Type::Path(it) if is_guarded(&it.path));
        syn::visit::visit_item_impl(self, block);
        self.is_in_guarded_impl = false;
    }

    fn visit_local(&mut self, binding: &syn::Local) {
        if let (Pat::Struct(pattern), Some(init)) = (&binding.pat, &binding.init)
            && matches!(&*init.expr, Expr::Reference(borrow) if borrow.mutability.is_some())
        {
            pattern.fields.iter().for_each(|field| self.note_member(&field.member));
        }
        syn::visit::visit_local(self, binding);
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Assign(assign) => self.note_place(&assign.left),
            Expr::Binary(binary)
                if matches!(
                    binary.op,
                    BinOp::AddAssign(_)
                        | BinOp::BitAndAssign(_)
                        | BinOp::BitOrAssign(_)
                        | BinOp::BitXorAssign(_)
                ) =>
            {
                self.note_place(&binary.left);
            }
            Expr::Reference(borrow) if borrow.mutability.is_some() => self.note_place(&borrow.expr),
            Expr::MethodCall(call) if MUTATORS.iter().any(|name| call.method == name) => {
                self.note_place(&call.receiver);
            }
            // A `Self` with no `..` is a constructor.
            Expr::Struct(literal)
                if is_guarded(&literal.path)
                    || (self.is_in_guarded_impl && literal.rest.is_some()) =>
            {
                literal.fields.iter().for_each(|field| self.note_member(&field.member));
            }
            _ => {}
        }
        syn::visit::visit_expr(self, expr);
    }
}

fn writes(syntax: &syn::File) -> Vec<String> {
    let mut writes = Writes::default();
    writes.visit_file(syntax);
    writes.fields
}

#[test]
fn only_the_transitions_assign_a_state_a_run_or_a_mark() {
    let files = sources("core/src");
    let writers = files.iter().filter(|file| !writes(&parse(file)).is_empty());
    assert_eq!(Vec::from_iter(writers.map(|file| file.to_str().unwrap())), [HOME]);
}

#[test]
fn each_way_to_write_a_field_is_found() {
    let source = "fn f() { a.state = x; (a.held, a.other) = y; a.closing |= z; take(&mut a.pinned);
        a.run.as_mut(); Bead { eligible: false, ..a }; a.stopping.is_some(); Event { state };
        a.epoch += 1; let Bead { wake_pending, .. } = &mut a; }
        impl Run { fn f() { Self { stopping, ..b }; Self { drain_at } } }";
    let found = writes(&syn::parse_file(source).unwrap());
    let expected = "state held closing pinned run eligible epoch wake_pending stopping";
    assert_eq!(found.join(" "), expected);
}

#[test]
fn only_the_gate_makes_what_a_run_begins_with() {
    struct MakesAttempt(bool);
    impl Visit<'_> for MakesAttempt {
        fn visit_expr_struct(&mut self, literal: &syn::ExprStruct) {
            self.0 |= literal.path.segments.last().is_some_and(|it| it.ident == "Attempt");
            syn::visit::visit_expr_struct(self, literal);
        }
    }
    let makers = sources("core/src/session").into_iter().filter(|file| {
        let mut search = MakesAttempt(false);
        search.visit_file(&parse(file));
        search.0
    });
    assert_eq!(Vec::from_iter(makers), [Path::new("core/src/session/rules/gate.rs")]);
}
