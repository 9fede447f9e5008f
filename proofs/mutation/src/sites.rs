//! Finds the small changes that can be made to one file without changing any type.

use std::ops::Range;

use syn::{
    BinOp, Expr, Stmt, UnOp,
    spanned::Spanned,
    visit::{self, Visit},
};

/// Methods that can stand in for each other.
const SWAPS: [(&str, &str); 5] = [
    ("min", "max"),
    ("any", "all"),
    ("is_some", "is_none"),
    ("is_some_and", "is_none_or"),
    ("saturating_add", "saturating_sub"),
];

/// What a mutant does to its piece of code.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Change {
    Force(bool),
    Negate,
    Skip,
    /// Evaluates this expression instead.
    Replace(String),
}

/// One possible mutant.
#[derive(Clone, Debug)]
pub(crate) struct Site {
    pub(crate) bytes: Range<usize>,
    pub(crate) line: usize,
    pub(crate) change: Change,
}

impl Site {
    /// The texts to put before and after the code, so that it changes only while `switch` is true.
    pub(crate) fn wrapping(&self, switch: &str) -> (String, &'static str) {
        match &self.change {
            Change::Force(true) => (format!("({switch} || ("), "))"),
            Change::Force(false) => (format!("(!{switch} && ("), "))"),
            Change::Negate => (format!("({switch} ^ ("), "))"),
            Change::Skip => (format!("if !{switch} {{ "), " }"),
            Change::Replace(other) => (format!("(if {switch} {{ {other} }} else {{ "), " })"),
        }
    }
}

/// Every site of `source`, outside of tests, constants and macros.
pub(crate) fn find(source: &str) -> syn::Result<Vec<Site>> {
    let mut finder = Finder { source, sites: Vec::new() };
    finder.visit_file(&syn::parse_file(source)?);
    Ok(finder.sites)
}

struct Finder<'a> {
    source: &'a str,
    sites: Vec<Site>,
}

/// A condition with a `let` in it cannot be put in parentheses.
fn binds(condition: &Expr) -> bool {
    match condition {
        Expr::Let(_) => true,
        Expr::Binary(both) => binds(&both.left) || binds(&both.right),
        _ => false,
    }
}

impl Finder<'_> {
    fn add(&mut self, code: &impl Spanned, change: Change) {
        let span = code.span();
        self.sites.push(Site { bytes: span.byte_range(), line: span.start().line, change });
    }

    fn force(&mut self, condition: &Expr, value: bool) {
        if !binds(condition) {
            self.add(condition, Change::Force(value));
        }
    }

    fn swap(&mut self, whole: &Expr, part: &impl Spanned, other: &str) {
        let (outer, inner) = (whole.span().byte_range(), part.span().byte_range());
        let (before, after) = (outer.start..inner.start, inner.end..outer.end);
        let text = format!("{}{other}{}", &self.source[before], &self.source[after]);
        self.add(whole, Change::Replace(text));
    }

    fn binary(&mut self, whole: &Expr, binary: &syn::ExprBinary) {
        match binary.op {
            BinOp::And(_) | BinOp::Or(_) => {
                let neutral = matches!(binary.op, BinOp::And(_));
                self.force(&binary.left, neutral);
                self.force(&binary.right, neutral);
            }
            BinOp::Eq(_) | BinOp::Ne(_) => self.add(whole, Change::Negate),
            BinOp::Lt(_) => self.swap(whole, &binary.op, "<="),
            BinOp::Le(_) => self.swap(whole, &binary.op, "<"),
            BinOp::Gt(_) => self.swap(whole, &binary.op, ">="),
            BinOp::Ge(_) => self.swap(whole, &binary.op, ">"),
            _ => {}
        }
    }

    fn call(&mut self, whole: &Expr, call: &syn::ExprMethodCall) {
        for (one, other) in SWAPS.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]) {
            if call.method == one {
                self.swap(whole, &call.method, other);
            }
        }
        if (call.method == "filter" || call.method == "retain")
            && let Some(Expr::Closure(test)) = call.args.first()
        {
            self.force(&test.body, true);
        }
    }
}

impl Visit<'_> for Finder<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::If(choice) => {
                self.force(&choice.cond, true);
                self.force(&choice.cond, false);
            }
            Expr::Unary(unary) if matches!(unary.op, UnOp::Not(_)) => {
                self.add(expr, Change::Negate);
            }
            Expr::Binary(binary) => self.binary(expr, binary),
            Expr::MethodCall(call) => self.call(expr, call),
            _ => {}
        }
        visit::visit_expr(self, expr);
    }

    fn visit_arm(&mut self, arm: &syn::Arm) {
        if let Some((_, guard)) = &arm.guard {
            self.force(guard, true);
            self.force(guard, false);
        }
        visit::visit_arm(self, arm);
    }

    fn visit_stmt(&mut self, statement: &Stmt) {
        if let Stmt::Expr(
            Expr::MethodCall(_) | Expr::Call(_) | Expr::Try(_) | Expr::Assign(_) | Expr::Binary(_),
            Some(_),
        ) = statement
        {
            self.add(statement, Change::Skip);
        }
        visit::visit_stmt(self, statement);
    }

    fn visit_item(&mut self, item: &syn::Item) {
        match item {
            syn::Item::Const(_) | syn::Item::Static(_) => {}
            syn::Item::Mod(module) if module.ident == "tests" => {}
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_impl_item(&mut self, item: &syn::ImplItem) {
        if matches!(item, syn::ImplItem::Fn(function) if function.sig.constness.is_none()) {
            visit::visit_impl_item(self, item);
        }
    }
}

#[test]
fn a_condition_that_binds_is_changed_only_in_its_plain_operands() {
    let source = "fn f() { if let Some(x) = y && x < 2 { g(); } } const C: bool = !true;";
    let found = find(source).unwrap().into_iter().map(|site| (&source[site.bytes], site.change));
    let expected = [
        ("x < 2", Change::Force(true)),
        ("x < 2", Change::Replace("x <= 2".into())),
        ("g();", Change::Skip),
    ];
    assert_eq!(Vec::from_iter(found), expected);
}
