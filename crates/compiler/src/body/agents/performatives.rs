//! The performatives of a `semantics`, as one port from an act to its meaning.

use colloquy_model::kernel::{Builtin, Expr, Op, Pattern, Reg, RoutineId, Target, Value};
use colloquy_syntax::{Kind, Node};

use super::{UNBOUND, text};
use crate::Compiler;
use crate::agents::Category;
use crate::body::{Body, HERE, Mode, Position, Typed, UNPATCHED};
use crate::classes::class_of;
use crate::types::Ty;

/// The registers of the performative being lowered.
#[derive(Clone, Copy)]
pub(in crate::body) struct Performative {
    parties: [Reg; 2],
    /// What its clauses have said so far.
    meaning: Reg,
}

const PARTS: [&str; 3] = ["pre", "effect", "completion"];

impl Body<'_> {
    /// A meaning that says at most this one thing.
    fn meaning_with(&self, part: &str, claim: Expr) -> Expr {
        let parts = PARTS.map(|own| if own == part { claim.clone() } else { Expr::Const(Value::Bool(true)) });
        self.variant("Meaning", [parts.to_vec(), vec![Expr::apply(Builtin::Set, Vec::new())]].concat())
    }

    /// `pre`, `effect`, `completion` and `means`.
    pub(in crate::body) fn clause(&mut self, node: &Node) {
        let Some(Performative { parties, meaning }) = self.performative.filter(|_| self.sealed_locals == 0)
        else {
            self.error(node, format!("`{}` belongs among the statements of a `performative`", node.word()));
            return;
        };
        let more = if node.word() == "means" {
            let acts = Expr::Apply(
                Builtin::List,
                node.children().map(|act| self.claim(&act, Category::Act)).collect(),
            );
            let arguments = vec![Expr::Reg(parties[0]), Expr::Reg(parties[1]), acts, UNBOUND];
            self.library_call("Semantics", "derive_", Expr::Reg(HERE), arguments).remove(3)
        } else {
            let claim = self.claim(&node.part(0), Category::Fact);
            self.meaning_with(node.word(), claim)
        };
        let sum = self
            .library_call("Semantics", "add_", Expr::Reg(HERE), vec![Expr::Reg(meaning), more, UNBOUND])
            .remove(2);
        self.assign(meaning, sum);
    }

    /// Falls through if the act is another.
    fn performative_case(&mut self, node: &Node, [act, result]: [Reg; 2]) {
        let (name, params) = (node.part(0), self.compiler.params(node, &[]));
        let written = node.listed(Kind::Parties);
        let party =
            |at: usize| (written.get(at).map_or(["sender", "receiver"][at], Node::word).to_owned(), Ty::Term);
        let (parties, fields) = (self.bind_params(&vec![party(0), party(1)]), self.bind_params(&params));
        let variant = self.compiler.word(Category::Act, name.word(), params.len());
        let content = Pattern::Variant(variant, fields.iter().copied().map(Pattern::Bind).collect());
        let pattern = self.variant_with(
            "Sends_",
            vec![Pattern::Bind(parties[0]), content, Pattern::Bind(parties[1]), Pattern::Any],
        );
        self.span = name.span();
        let mut misses =
            vec![self.emit(Op::Match { pattern, value: Expr::Reg(act), otherwise: Some(UNPATCHED) })];
        for (reg, (field, ty)) in
            fields.into_iter().zip(&params).filter(|(_, (_, ty))| !ty.has_error() && *ty != Ty::Term)
        {
            let pattern = self.narrowed(&name, &Ty::Term, ty, Pattern::Any);
            let unfit = self.emit(Op::Match { pattern, value: Expr::Reg(reg), otherwise: Some(UNPATCHED) });
            let fit = self.emit(Op::Jump(UNPATCHED));
            self.land(unfit);
            let is_open =
                Expr::Apply(Builtin::Equal, vec![Expr::Reg(reg), self.variant("Anything_", Vec::new())]);
            misses.push(self.guard(is_open, false, Some(UNPATCHED)));
            self.emit(Op::Fail(text(&format!(
                "the `{field}` of `{}` is not of the type `{}`",
                name.word(),
                self.show(ty)
            ))));
            self.land(fit);
        }
        let meaning = self.store(self.meaning_with("", Expr::UNIT));
        self.performative = Some(Performative { parties: [parties[0], parties[1]], meaning });
        self.block(&node.child(Kind::Block).unwrap_or(node.clone()), Position::Statement);
        self.demand(Pattern::Unify(result), Expr::Reg(meaning));
        self.emit(Op::Return(Expr::tuple(vec![Expr::Reg(act), Expr::Reg(result)])));
        misses.into_iter().for_each(|miss| self.land(miss));
    }

    /// The parent's own version of one of the library's ports.
    pub(super) fn inherited_port(&mut self, class: usize, (owner, port): (&str, &str)) -> Target {
        let parent = self.compiler.header(class).parent.as_ref().and_then(class_of).unwrap_or(class);
        let selector = self.compiler.library_port(owner, port).selector;
        Target::Direct(self.compiler.model[self.compiler.classes[parent].net].routines[&selector])
    }

    pub fn performative_port(compiler: &mut Compiler, class: usize) {
        compiler.check_derivations(class);
        let (members, port) =
            (compiler.classes[class].node.listed(Kind::Members), ("Semantics", "performative_"));
        Body::write_port(compiler, class, port, |body, params| {
            for member in members.iter().filter(|member| member.kind() == Kind::Performative) {
                body.scoped(|body| body.performative_case(member, [params[0], params[1]]));
            }
            let inherited = body.inherited_port(class, port);
            let result =
                body.call(inherited, vec![Expr::Reg(HERE), Expr::Reg(params[0]), Expr::Open(params[1])]);
            body.emit(Op::Return(Expr::Reg(result)));
        });
    }

    /// Gives a system its semantics, if it has one.
    pub(in crate::body) fn adhere(&mut self, system: &Node) {
        if let Some((_, class)) = self.compiler.agents.semantics.filter(|(own, _)| *own == system.span()) {
            let semantics = self.call(Target::Direct(self.compiler.classes[class].create), Vec::new());
            self.library_call("Forum_", "adhere_", Expr::Root, vec![Expr::Reg(semantics)]);
        }
    }

    /// Whether a port of `Forum_` could fire.
    pub fn forum_condition(compiler: &mut Compiler, system: usize, port: &str) -> RoutineId {
        let name = compiler.classes[system].node.part(0);
        let mut body = Body::of_agent(compiler, system, &name);
        body.mode = Mode::Query;
        let Typed { expr, .. } =
            body.test(&name, |body| _ = body.library_call("Forum_", port, Expr::Root, Vec::new()));
        body.emit(Op::Return(expr));
        body.finish_as_new()
    }
}
