//! Warnings for slips that are valid in the language, but would make a rule hold for no reason.

use colloquy_model::diagnostic::{Diagnostic, suggest, unknown_name};
use colloquy_model::kernel::Value;
use colloquy_model::meaning::{Party, Pattern, is_called};
use colloquy_model::protocol::RoleId;
use colloquy_syntax::{Kind, Node};

use super::Author;
use super::wires::SOURCES;

/// How to write the value that a bare name may have been meant as.
fn as_value(name: &str) -> String {
    match name.to_lowercase().as_str() {
        truth @ ("true" | "false") => format!("for the Boolean, write `{truth}`"),
        _ => format!("for the text, write \"{name}\""),
    }
}

const RPC_KEYS: [&str; 5] = ["id", "method", "params", "result", "error"];

impl Author<'_, '_> {
    pub(super) fn warn(&mut self, node: &Node, message: String, help: impl Into<String>) {
        self.lowering.compiler.diagnostics.push(Diagnostic::warning(node.span(), message).help(help.into()));
    }

    /// A log may have more than the protocol declares, so these are no errors.
    fn undeclared(&self, pattern: &Pattern) -> Vec<String> {
        let meaning = &self.meaning;
        let act = &meaning.acts[pattern.act];
        if !self.signatures.contains_key(&pattern.act) {
            let known = meaning.routes.iter().map(|(own, _)| meaning.acts[*own].as_str());
            return vec![unknown_name("message", act, known)];
        }
        let declared = Vec::from_iter(self.declared_fields(pattern.act));
        let names = || declared.iter().map(|own| meaning.fields[*own].as_str());
        let unknown = pattern.fields.iter().filter(|(own, _)| !declared.contains(own));
        let mut doubts = Vec::from_iter(unknown.map(|(own, _)| {
            unknown_name(&format!("field of `{act}` called"), &meaning.fields[*own], names())
        }));
        let fits = |(end, role): (&&Party, &RoleId)| match end {
            Party::Named(name) if meaning.roles.contains(name) => *name == meaning.roles[role.index()],
            _ => true,
        };
        let ends = [&pattern.from, &pattern.to];
        if !meaning.routes.iter().any(|(own, roles)| *own == pattern.act && ends.iter().zip(roles).all(fits))
        {
            doubts.push(format!("`{act}` goes between other roles"));
        }
        doubts
    }

    pub(super) fn doubt_names(&mut self, event: &Node, pattern: &Pattern) {
        let is_declared = !self.meaning.routes.is_empty() && self.meaning.wiring.is_empty();
        for message in if is_declared { self.undeclared(pattern) } else { Vec::new() } {
            self.warn(event, message, "`check` never meets this event; only a log can have it");
        }
        for party in [&pattern.from, &pattern.to] {
            let known = || self.meaning.roles.iter().map(String::as_str);
            if let Party::Named(name) = party
                && !known().any(|role| is_called(name, role))
                && suggest(name, known()).is_some()
            {
                let message = unknown_name("role", name, known());
                self.warn(event, message, "it is taken for an agent's name, which only a log can have");
            }
        }
    }

    /// A field's own name finds it anywhere, so a misspelt one would quietly take another field.
    pub(super) fn doubt_position(&mut self, event: &Node, act: usize, position: usize, name: &str) {
        let fields =
            Vec::from_iter(self.signatures[&act].iter().map(|own| self.meaning.fields[*own].as_str()));
        let (written, taken) = (event.listed(Kind::Args), fields[position]);
        let help = match suggest(name, fields.iter().copied()).filter(|near| *near != taken) {
            Some(near) if name.len() > 2 => format!("did you mean `{near}`?"),
            _ if written.len() < fields.len() => format!("name the field, as in `{taken} = {name}`"),
            _ => return,
        };
        self.warn(
            &written[position],
            format!("`{name}` is no field, so it stands for `{taken}`, by its position"),
            help,
        );
    }

    /// A constant is worked out as anywhere in the language, though a quotient of a message's values is not rounded.
    pub(super) fn doubt_quotients(&mut self, constant: &Node) {
        let node = &constant.unwrapped();
        if !matches!(node.kind(), Kind::Binary | Kind::Unary) || !node.text().contains('/') {
            return;
        }
        if node.has_token("/") {
            let known = self.lowering.compiler.diagnostics.len();
            let rounds = match Vec::from_iter(node.children().map(|part| self.value(&part)))[..] {
                [Some(Value::Int(left)), Some(Value::Int(right))] => {
                    left.checked_rem(right).is_some_and(|rest| rest != 0)
                }
                _ => matches!(self.value(node), Some(Value::Int(_))),
            };
            // An operand that `&&` or `||` skips may have no value.
            self.lowering.compiler.diagnostics.truncate(known);
            if rounds {
                let help = "for a fraction, write `1.0 / 2.0`; for the whole number, name it as a `const`";
                self.warn(node, "this quotient of constants is rounded".into(), help);
            }
        }
        node.children().for_each(|part| self.doubt_quotients(&part));
    }

    /// An earlier event can stand for several of a trigger's, so only a guard can tell three alike apart.
    pub(super) fn doubt_counting(&mut self, trigger: &Node, body: &[Pattern]) {
        let is_repeated = |own: &Pattern| {
            let alike = |other: &&Pattern| {
                (other.act, &other.from, &other.to, &other.guard) == (own.act, &own.from, &own.to, &None)
            };
            body.iter().filter(alike).count() > 1
        };
        if body.len() > 2 && trigger.child(Kind::Guard).is_none() && body.iter().any(is_repeated) {
            let help = "tell them apart with `when`, or count them with facts";
            self.warn(trigger, "one message can stand for two of these events".into(), help);
        }
    }

    /// With the quotes forgotten, `status = ok` would match every status.
    pub(super) fn doubt_lone_names(&mut self, rule: &Node) {
        let names = Vec::from_iter(rule.descendants().filter(|own| own.kind() == Kind::Name));
        let is_lone =
            |name: &String| name != "_" && names.iter().filter(|own| own.word() == name).count() == 1;
        for argument in rule.descendants().filter(|own| own.kind() == Kind::Labelled) {
            if let Some(name) = self.variable(&argument.part(1), &[]).filter(is_lone) {
                let message =
                    format!("`{name}` is a new name that nothing else uses, so it matches any value");
                self.warn(&argument, message, as_value(&name));
            }
        }
    }

    /// A part that is misspelt is always missing, which turns its wire off.
    pub(super) fn doubt_first_key(&mut self, node: &Node, path: &[String]) {
        let known =
            RPC_KEYS.into_iter().chain(["jsonrpc"]).chain(SOURCES.map(|(name, _)| name)).chain(["this"]);
        let extends_std = self.meaning.wiring.layers.iter().flatten().any(|wire| !wire.is_users);
        let key = path
            .iter()
            .find(|step| *step != "request")
            .filter(|key| extends_std && known.clone().all(|own| own != *key));
        if let Some(key) = key {
            let help = self.lowering.compiler.suggestion(key, known);
            self.warn(
                node,
                format!("a JSON-RPC message has no `{key}`"),
                help.unwrap_or(format!("for such a part, write `this.{key}`")),
            );
        }
    }

    /// With the quotes forgotten, `params.name == pay` would look for a key `pay`. Those of JSON-RPC are meant as keys.
    pub(super) fn doubt_bare_keys(&mut self, wire: &Node) {
        for test in
            wire.descendants().filter(|own| own.kind() == Kind::Binary && matches!(own.word(), "==" | "!="))
        {
            if let Some(name) = test.part(1).simple_name().filter(|_| self.is_plain_key(&test.part(1)))
                && test.part(0).kind() != Kind::Literal
                && !RPC_KEYS.contains(&&*name)
            {
                let help = format!("{}; for the part, `this.{name}`", as_value(&name));
                self.warn(&test.part(1), format!("`{name}` is read as a part of the message"), help);
            }
        }
    }
}
