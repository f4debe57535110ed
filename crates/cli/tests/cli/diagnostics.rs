//! What is said about source with mistakes.

use crate::Folder;

fn check(text: &str) -> crate::Outcome {
    Folder::with(&[("m.cq", text)]).run(&["check", "m.cq"])
}

#[test]
fn an_error_shows_its_line_and_the_nearest_name() {
    let outcome = check("system Shop {\n  place stock = 1\n  transition { take stok }\n}\n");
    let expected = "error: there is no place `stok`\n --> m.cq:3:21\n  |\n3 |   transition { take stok }\n  |                     ^^^^\n  |\n  = help: did you mean `stock`?\n";
    assert_eq!((outcome.status, outcome.err.as_str()), (2, expected));
}

#[test]
fn a_handler_of_several_acts_is_told_what_to_write() {
    check("protocol P { role A, B; within 1s { B -> A: yes } else { late yes, no {} } }")
        .assert_refused("write one for each, or `late _` for all");
}

#[test]
fn every_mistake_is_reported_once_in_one_pass() {
    let outcome = check(
        "const A = (1 +)
         fn f(x: Itn) -> Int { x + A }
         class C { plase p
           method m { let y = nothing; y.go(y + 1) }
           transition { put }
         }
         system S { c = new C; process { c.n }; property p: AG c.missing }",
    );
    let lines: Vec<&str> = outcome
        .err
        .lines()
        .filter_map(|line| line.trim().strip_prefix("--> m.cq:")?.split(':').next())
        .collect();
    assert_eq!(lines, ["1", "2", "3", "4", "5", "7", "7"], "{}", outcome.err);
}

#[test]
fn each_rule_of_the_language_has_its_message() {
    let in_class = [
        ("place p: Int; transition { put p(\"a\") }", "expected `Int`, found `Str`"),
        (
            "place p: (Int, Int); transition { take p(_, _, _) }",
            "a token of `p` is a `(Int, Int)`, but this has 3 values",
        ),
        ("place p: Int = 3", "for a single token, write `[3]`"),
        ("place p; place p", "`p` is declared twice"),
        ("var v: 0..3 = 4", "4 is outside `0..3`"),
        ("var v = 1; transition { take v }", "`v` is not a place"),
        ("v = 1; transition { v = 2 }", "`v` cannot be assigned"),
        ("var xs = [1]; transition { xs.push(2) }", "values never change"),
        ("var xs = []; transition { xs = [1] }", "give the declaration a type"),
        ("method m {}; port p { m }", "a port, `atomic` or `not` cannot call a method"),
        ("method m -> Int { 1 }; v = m", "an initial value cannot call a method"),
        ("method m -> Int { if true { return 1 } }", "`m` can end without returning a `Int`"),
        ("method m { place p; transition {}; put p }", "either statements, or places and transitions"),
        ("transition { par {} and {} }", "cannot run branches side by side"),
        ("process { var x = 0; par { x = 1 } and { x = 2 } }", "two branches of this `par` assign `x`"),
        ("process { loop { par { break } and {} } }", "there is no loop that `break` can leave"),
        ("process { return }", "there is nothing to return from"),
        ("port p(n: Int) { when n > 0 }; transition { p(_) }", "`C.p` needs a value for `n`"),
        ("place p; method m(other: C) { when other.p }", "`p` is private to `C`"),
        ("process { for c in {self} {} }", "a set or map of objects has no order"),
        (
            "port p { var last = self; let _all = {if true { last = c; 1 } else { 2 } for c in {self}} }",
            "`last` cannot be assigned",
        ),
        (
            "method m -> C { let _all = {if true { return c } else { 2 } for c in {self}}; self }",
            "`return` cannot stand here",
        ),
        ("process { let Some(x) = Some(1) }", "this pattern does not match `None`"),
        (
            "process { match (true, Some(1)) { (true, _) => {}, (_, None) => {} } }",
            "no arm matches `(false, Some(_))`",
        ),
        ("process { super.m }", "`super` needs a class that extends another"),
        ("process { tke p }", "did you mean `take`?"),
        ("a = b + 1; b = 2", "an initial value sees only earlier ones"),
        ("a = self.b; b = 2", "an initial value sees only earlier ones"),
        ("place p: Int; process { if p(y) { put p(y) } }", "a condition binds nothing"),
        ("method m {} method n {}; process { n }", "expected a line break or `;`"),
        ("property p: true", "a property belongs in a system"),
    ];
    let in_file = [
        ("const A = B\nconst B = A", "is defined in terms of itself"),
        ("class A extends B {}\nclass B extends A {}", "is defined in terms of itself"),
        ("const A = 1 / 0", "division by zero"),
        ("type T = 3..1", "the range 3..1 is empty"),
        ("extern fn f -> Int", "say which results to try"),
        ("extern fn f -> Bool\nfn g -> Bool { f }", "a function or a constant cannot call an `extern fn`"),
        ("fn f(x: List) {}", "`List` takes 1 type in `<...>`, not 0"),
        ("fn f(x: Term) -> Int { x }", "find out what it is with `match`"),
        ("use std::lists", "`std` has no module `lists`"),
        ("use absent", "absent.cq: cannot read it"),
        (
            "interface I { method m }\nclass A implements I {}\nsystem S { a = new A }",
            "`A` is abstract: `m` has no body",
        ),
        (
            "class A { method m(x: Int) {} }\nclass B extends A { method m(x: Str) {} }",
            "it must be `method m(x: Int)`",
        ),
        ("class B<T>(x: T) {}\nsystem S { b: B<Term> = new B(1) }", "expected `B<Term>`, found `B<Int>`"),
        ("class A {}\nsystem S { a = A() }", "write `new A()`"),
        ("system S { var n = 1; property p: forall i in 1..n: EF n == i }", "needs values that never change"),
        ("system S { property p: G EF true }", "neither CTL nor LTL"),
        ("system S { process {", "this `{` is never closed"),
        ("const A = 1", "no system"),
    ];
    let in_class = in_class.map(|(members, message)| (format!("class C {{ {members} }}"), message));
    for (text, message) in in_class.into_iter().chain(in_file.map(|(text, message)| (text.into(), message))) {
        let outcome = check(&text);
        assert!(outcome.status == 2 && outcome.err.contains(message), "{text}\n{}", outcome.err);
        assert_eq!(outcome.err.matches("error: ").count(), 1, "{}", outcome.err);
    }
}

#[test]
fn a_name_that_matches_anything_by_accident_draws_a_warning() {
    let outcome =
        check("enum Item { ticket }\nsystem S { place p: Item = [ticket]; process { take p(tiket) } }");
    assert!(
        outcome.status == 0
            && outcome.err.starts_with("warning: `tiket` is a new name")
            && outcome.err.contains("did you mean `ticket`?")
    );
}

#[test]
fn deep_nesting_is_refused() {
    for (open, close) in
        [("if true { ", "}"), ("(", ")"), ("[", "]"), ("!", ""), ("x.", ""), ("if true {} else ", "")]
    {
        let text = format!("system S {{ process {{ {}x{} }} }}", open.repeat(100_000), close.repeat(100_000));
        check(&text).assert_refused("nested more than 256 deep");
    }
}
