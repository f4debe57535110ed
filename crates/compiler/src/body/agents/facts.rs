//! The ports through which an agent's `belief`s are part of its mind.

use colloquy_model::kernel::{Builtin, CellRef, Expr, Op, Pattern, Reg};

use super::beliefs::Change;
use crate::Compiler;
use crate::agents::{Category, fields_of};
use crate::body::{Body, HERE};
use crate::types::Ty;

pub(super) struct Belief {
    pub name: String,
    pub cell: CellRef,
    pub ty: Ty,
}

impl Body<'_> {
    /// The claim that says what a token does.
    pub(super) fn fact(&mut self, belief: &Belief, token: Expr) -> Expr {
        let fields = match fields_of(&belief.ty).len() as u32 {
            1 => vec![token],
            count => (0..count).map(|at| Expr::Apply(Builtin::Field(at), vec![token.clone()])).collect(),
        };
        Expr::Apply(Builtin::Variant(self.compiler.word(Category::Fact, &belief.name, fields.len())), fields)
    }

    /// Goes on only if the belief can hold the claim, and gives the token.
    fn token_for(&mut self, belief: &Belief, claim: Reg) -> Expr {
        let types = fields_of(&belief.ty);
        let regs: Vec<Reg> = types.iter().map(|_| self.temporary()).collect();
        // A value of a type that cannot be tested for is kept as a claim.
        let field = |(reg, ty): (&Reg, &Ty)| {
            let shape = self.compiler.shape(&Ty::Term, ty, &mut Vec::new());
            shape
                .map_or(Pattern::List(Vec::new()), |shape| Pattern::Shaped(shape, Pattern::Bind(*reg).into()))
        };
        let fields = regs.iter().zip(&types).map(field).collect();
        let variant = self.compiler.word(Category::Fact, &belief.name, types.len());
        self.demand(Pattern::Variant(variant, fields), Expr::Reg(claim));
        self.settled(Expr::tuple(regs.into_iter().map(Expr::Reg).collect()))
    }

    /// Gathers the beliefs as the step has left them so far.
    fn list_facts(&mut self, beliefs: &[Belief], result: Reg) {
        let all = self.store(Expr::apply(Builtin::List, Vec::new()));
        for belief in beliefs {
            let found = self.temporary();
            self.emit(Op::Remaining { cell: belief.cell, pattern: Pattern::Any, to: found });
            for is_withdrawn in [false, true] {
                self.for_each(
                    Expr::Apply(Builtin::Field(is_withdrawn.into()), vec![Expr::Reg(found)]),
                    |body, token| {
                        if is_withdrawn {
                            body.put_one(HERE, belief.cell.place, token.clone());
                        }
                        let value = body.fact(belief, token);
                        body.emit(Op::Append { to: all, value });
                    },
                );
            }
        }
        self.demand(Pattern::Unify(result), Expr::Apply(Builtin::ToSet, vec![Expr::Reg(all)]));
    }

    pub fn fact_ports(compiler: &mut Compiler, class: usize) {
        let fields = compiler.classes[class]
            .fields
            .iter()
            .filter(|(_, field)| compiler.agents.beliefs.contains(&field.place));
        let beliefs: Vec<Belief> = fields
            .map(|(name, field)| Belief {
                name: name.clone(),
                cell: CellRef { owner: HERE, place: field.place },
                ty: field.ty.clone(),
            })
            .collect();
        Body::write_port(compiler, class, ("Thinker_", "facts_"), |body, params| {
            body.list_facts(&beliefs, params[0])
        });
        Body::write_port(compiler, class, ("Thinker_", "keep_"), |body, params| {
            body.any_of(&beliefs, |body, belief| {
                let (token, alone) =
                    (body.token_for(belief, params[0]), body.compiler.is_replaced(class, &belief.name));
                body.change_belief(
                    Expr::Reg(HERE),
                    belief,
                    if alone { Change::Set(token) } else { Change::Add(token) },
                );
            })
        });
        Body::write_port(compiler, class, ("Thinker_", "shed_"), |body, params| {
            body.any_of(&beliefs, |body, belief| {
                let token = body.token_for(belief, params[0]);
                body.change_belief(Expr::Reg(HERE), belief, Change::Remove(Pattern::Equal(token)));
            })
        });
    }
}
