//! Goes through a file with its scopes, and notes what each name means.

use colloquy_model::diagnostic::Span;
use colloquy_syntax::{Kind, Node};

use crate::index::{Index, Occurrence, Sort, SymbolId, Table};

const NEVER_BOUND: [&str; 8] = ["_", "true", "false", "self", "super", "deadlock", "owner", "not_understood"];

struct Resolver<'i> {
    index: &'i mut Index,
    file: usize,
    /// The class or the protocol that it is in.
    owner: Option<SymbolId>,
    scopes: Vec<(Span, Table)>,
    /// Set in a pattern whose names always bind.
    binds: bool,
}

fn opens_scope(kind: Kind) -> bool {
    use Kind::*;
    let members = [
        Method,
        Port,
        Plan,
        Refine,
        Unit,
        Reaction,
        Property,
        Performative,
        Goal,
        Subgoal,
        Expect,
        Action,
        Commitment,
        Law,
        Wire,
    ];
    members.contains(&kind)
        || [Block, Arm, Hear, For, Comprehension, Quantifier, Each, Late, Loop].contains(&kind)
}

impl Resolver<'_> {
    fn note(&mut self, name: &Node, symbol: Option<SymbolId>, declares: bool) {
        self.index.occurrences.extend(symbol.map(|symbol| Occurrence {
            span: name.span(),
            symbol,
            declares,
        }));
    }

    fn bind(&mut self, name: &Node, declaration: &Node) {
        let Some((scope, table)) = self.scopes.last_mut().filter(|_| name.word() != "_") else { return };
        let symbol = self.index.add(name.word(), Sort::Local, declaration);
        self.index.symbols[symbol].scope = Some(Span { start: name.span().start, ..*scope });
        table.insert(name.word().into(), symbol);
        self.note(name, Some(symbol), true);
    }

    fn local(&self, name: &str) -> Option<SymbolId> {
        self.scopes.iter().rev().find_map(|(_, table)| table.get(name)).copied()
    }

    fn lookup(&self, name: &str) -> Option<SymbolId> {
        self.local(name)
            .or_else(|| self.index.member(self.owner?, name))
            .or_else(|| self.index.item(self.file, name))
    }

    /// A member of whatever class has one of that name. If several have, they become one.
    fn any_member(&mut self, name: &str) -> Option<SymbolId> {
        let all = self
            .index
            .symbols
            .iter()
            .filter_map(|owner| Some((owner.declaration.kind(), *owner.members.get(name)?)));
        let all = Vec::from_iter(
            all.filter(|(kind, own)| *kind != Kind::Protocol || self.index.symbols[*own].sort == Sort::Role)
                .map(|(_, own)| own),
        );
        all.iter().for_each(|own| _ = self.index.same.union(all[0], *own));
        all.first().copied()
    }

    fn field(&mut self, object: &Node, name: &str) -> Option<SymbolId> {
        let owner = match object.simple_name().as_deref() {
            Some("self" | "super") => self.owner,
            Some(object) => self.lookup(object).and_then(|own| self.index.owner_behind(own)),
            None => None,
        };
        owner.and_then(|owner| self.index.member(owner, name)).or_else(|| self.any_member(name))
    }

    /// An argument's label is a parameter, a field or a role of what is called.
    fn label(&mut self, labelled: &Node, name: &str) -> Option<SymbolId> {
        let call = labelled.parent()?.parent()?;
        if matches!(call.kind(), Kind::Message | Kind::Event | Kind::Wire) {
            return self.index.member(self.owner?, name);
        }
        let callee = call.part(0);
        let last = callee
            .descendants()
            .filter(|own| own.kind() == Kind::Name)
            .last()
            .filter(|_| matches!(callee.kind(), Kind::Field | Kind::Path));
        let called = last
            .and_then(|last| self.index.occurrences.iter().rfind(|own| own.span == last.span()))
            .map(|own| own.symbol);
        let Some(called) =
            called.or_else(|| self.index.named_by(&callee).filter(|_| callee.kind() != Kind::Field))
        else {
            return self.any_member(name);
        };
        let params = self.index.symbols[called].declaration.listed(Kind::Params);
        self.index.member(called, name).or_else(|| {
            let param = params.iter().find(|own| own.part(0).word() == name)?;
            Some(self.parameter(param))
        })
    }

    /// It may be named by a call before its own function has been gone through.
    fn parameter(&mut self, param: &Node) -> SymbolId {
        let name = param.part(0);
        let symbol = self
            .index
            .declared
            .get(&name.span())
            .copied()
            .unwrap_or_else(|| self.index.add(name.word(), Sort::Local, param));
        *self.index.declared.entry(name.span()).or_insert(symbol)
    }

    fn name(&mut self, name: &Node, parent: &Node) {
        let (word, act) = (name.word(), self.index.acts.get(name.word()).copied());
        let is_first = parent.child(Kind::Name).is_some_and(|first| first.span() == name.span());
        let declared = if parent.kind() == Kind::Param {
            Some(self.parameter(parent))
        } else {
            self.index.declared.get(&name.span()).copied()
        };
        if let Some((symbol, (scope, table))) =
            declared.filter(|own| self.index.symbols[*own].sort == Sort::Local).zip(self.scopes.last_mut())
        {
            self.index.symbols[symbol].scope = Some(*scope);
            table.insert(word.into(), symbol);
        }
        let is_about_the_mind = || {
            parent.parent().is_some_and(|own| {
                matches!(own.kind(), Kind::Achieve | Kind::Revise)
                    || ["for", "add", "remove"].iter().any(|word| own.has_token(word))
            })
        };
        let symbol = match parent.kind() {
            Kind::Message
                if let Some(parameter) = self
                    .local(word)
                    .filter(|own| self.index.symbols[*own].declaration.kind() == Kind::ActParam) =>
            {
                Some(parameter)
            }
            _ if declared.is_some() => return self.note(name, declared, true),
            Kind::Late | Kind::Event | Kind::Program if is_first => act.or_else(|| self.lookup(word)),
            Kind::Generics
            | Kind::ActParam
            | Kind::Typed
            | Kind::Var
            | Kind::Place
            | Kind::Queue
            | Kind::Loop
            | Kind::Each
            | Kind::Late
            | Kind::Parties
            | Kind::Transition => {
                return self.bind(name, parent);
            }
            Kind::Phrase if is_about_the_mind() => {
                self.owner.and_then(|owner| self.index.member(owner, word)).or_else(|| self.any_member(word))
            }
            Kind::Phrase => act,
            Kind::Field => self.field(&parent.part(0), word),
            Kind::RoleOf => {
                self.index.named_by(parent).and_then(|protocol| self.index.member(protocol, word))
            }
            Kind::Labelled => self.label(parent, word),
            Kind::Channels | Kind::Via => None,
            _ => self.lookup(word),
        };
        self.note(name, symbol, false);
    }

    fn path(&mut self, path: &Node, parent: &Node) {
        let names = path.all(Kind::Name);
        let Some((last, word)) = names.last().map(|last| (last, last.word())) else { return };
        let is_callee = parent.kind() == Kind::Call && parent.part(0).span() == path.span();
        let is_type = matches!(parent.kind(), Kind::NamedType | Kind::RoleOf | Kind::Start | Kind::Cue);
        let may_bind =
            !is_callee && !is_type && !NEVER_BOUND.contains(&word) && !word.starts_with(char::is_uppercase);
        let is_claimed = || {
            std::iter::successors(Some(parent.clone()), Node::parent)
                .take(3)
                .any(|own| matches!(own.kind(), Kind::Attitude | Kind::That))
        };
        let is_item = |own: SymbolId| matches!(self.index.symbols[own].sort, Sort::Variant);
        let symbol = match self.lookup(word) {
            _ if parent.kind() == Kind::Use => {
                self.index.modules[self.file].uses.get(word).copied().map(|file| {
                    let root = self.index.modules[file].root.clone();
                    self.index.add(word, Sort::Module, &root)
                })
            }
            _ if names.len() > 1 => {
                self.note(&names[0], self.index.item(self.file, names[0].word()), false);
                self.index.named_by(path)
            }
            _ if parent.kind() == Kind::Via && parent.parent().is_some_and(|own| own.kind() == Kind::Cue) => {
                return self.bind(last, parent);
            }
            found if is_type => self.local(word).or(self.index.item(self.file, word)).or(found).or(self
                .index
                .acts
                .get(word)
                .copied()),
            found if self.binds && may_bind && !found.is_some_and(is_item) => return self.bind(last, parent),
            None if let Some(act) = self.index.acts.get(word).filter(|_| is_callee || is_claimed()) => {
                Some(*act)
            }
            None if let Some(member) = is_claimed().then(|| self.any_member(word)).flatten() => Some(member),
            // A name that is not in scope is bound where it first stands.
            None if may_bind => return self.bind(last, parent),
            found => found,
        };
        self.note(last, symbol, false);
    }

    /// A role that a nested call leaves out is played by the caller's role of that name, so they are one.
    fn tie_roles(&mut self, call: &Node) -> Option<()> {
        let (callee, arguments) = (self.index.named_by(call)?, call.listed(Kind::Args));
        let members = self.index.symbols[callee].members.clone();
        let roles = Vec::from_iter(
            members.into_iter().filter(|(_, own)| self.index.symbols[*own].sort == Sort::Role),
        );
        for (position, (name, role)) in roles.into_iter().enumerate() {
            let is_given = |(at, own): (usize, &Node)| match own.kind() {
                Kind::Labelled => own.part(0).word() == name,
                _ => at == position,
            };
            if let Some(player) = self.lookup(&name).filter(|_| !arguments.iter().enumerate().any(is_given)) {
                self.index.same.union(role, player);
            }
        }
        Some(())
    }

    fn visit(&mut self, node: &Node, parent: &Node) {
        let (mut parts, is_scope) =
            (Vec::from_iter(node.children()), opens_scope(node.kind()) || parent.kind() == Kind::File);
        let pattern = match node.kind() {
            Kind::Name => return self.name(node, parent),
            Kind::Path => return self.path(node, parent),
            Kind::Do => (self.tie_roles(node), None).1,
            Kind::Let | Kind::Pick | Kind::For | Kind::Quantifier if parts.len() > 1 => {
                (parts.swap(0, 1), Some(1)).1
            }
            Kind::Comprehension if parts.len() > 2 => (parts.swap(0, 2), Some(1)).1,
            Kind::Var if !parts.is_empty() => (parts.rotate_left(1), None).1,
            _ => None,
        };
        self.scopes.extend(is_scope.then(|| (node.span(), Table::new())));
        let binds = self.binds;
        for (at, part) in parts.iter().enumerate() {
            self.binds = pattern == Some(at)
                || binds
                    && matches!(
                        node.kind(),
                        Kind::Tuple | Kind::List | Kind::Call | Kind::Args | Kind::Labelled
                    );
            self.visit(part, node);
        }
        self.binds = binds;
        self.scopes.truncate(self.scopes.len() - usize::from(is_scope));
    }
}

impl Index {
    pub(crate) fn resolve(&mut self, file: usize) {
        let root = self.modules[file].root.clone();
        // A property at the top of a file speaks of the system's members.
        let declared =
            |index: &Self, item: &Node| index.declared.get(&item.child(Kind::Name)?.span()).copied();
        for item in root.children() {
            let owner =
                if item.kind() == Kind::Property { root.child(Kind::System) } else { Some(item.clone()) };
            let owner = owner.and_then(|own| declared(self, &own));
            Resolver { index: self, file, owner, scopes: Vec::new(), binds: false }.visit(&item, &root);
        }
    }
}
