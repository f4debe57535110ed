//! Acts, goals and beliefs as values, and the types of their fields.
//!
//! They need no declaration of their own: each name, with its number of fields, becomes a variant when it is met.

use colloquy_model::kernel::{Variant, VariantId};
use colloquy_syntax::{Kind, Node};

use super::Role;
use crate::Compiler;
use crate::types::Ty;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Category {
    Act,
    Goal,
    /// In an event, with its token as its one field.
    Belief,
    /// A belief in a claim, with a field for each of its token's.
    Fact,
}

fn cue_phrase(member: &Node, keyword: &str) -> Option<Node> {
    member.child(Kind::Cue).filter(|cue| cue.has_token(keyword))?.child(Kind::Phrase)
}

impl Compiler {
    pub fn word(&mut self, category: Category, name: &str, fields: usize) -> VariantId {
        if (category, name, fields) == (Category::Act, "not_understood", 0) {
            return self.library_variant(name);
        }
        // A claim does not say whether it names a belief or the goal of that name.
        let kind = if category == Category::Goal { Category::Fact } else { category };
        *self.agents.words.entry((kind, name.into(), fields)).or_insert_with(|| {
            self.model.variants.push(Variant { name: name.into(), family: format!("{category:?}") });
            VariantId::new(self.model.variants.len() - 1)
        })
    }

    /// Types that hold the fields of all the signatures with so many fields, or with as many as the first.
    fn common(&mut self, signatures: Vec<Vec<Ty>>, fields: Option<usize>) -> Option<Vec<Ty>> {
        let fields = fields.or(signatures.first().map(Vec::len))?;
        signatures.into_iter().filter(|types| types.len() == fields).reduce(|all, types| {
            all.iter().zip(&types).map(|(left, right)| self.join(left, right).unwrap_or(Ty::Term)).collect()
        })
    }

    /// The fields of an act that one of the roles says, or else is told.
    pub fn act_types(
        &mut self,
        roles: &[Role],
        is_said: bool,
        name: &str,
        fields: Option<usize>,
    ) -> Option<Vec<Ty>> {
        let all = roles.iter().flat_map(|role| self.utterances(*role, is_said));
        let signatures =
            all.filter(|utterance| utterance.name == name).map(|utterance| utterance.types.clone()).collect();
        self.common(signatures, fields)
    }

    /// The types that a pattern states, if it states them all.
    pub fn stated_types(&mut self, phrase: &Node) -> Option<Vec<Ty>> {
        let stated = |field: &Node| (field.kind() == Kind::Typed).then(|| self.type_of(&field.part(1), &[]));
        phrase.listed(Kind::Args).iter().map(stated).collect()
    }

    /// The fields of a goal, as a declaration or a plan of the class states them.
    pub fn goal_types(&mut self, class: usize, name: &str, fields: Option<usize>) -> Option<Vec<Ty>> {
        let lineage = self.lineage(class).into_iter();
        let members: Vec<Node> =
            lineage.flat_map(|class| self.classes[class].node.listed(Kind::Members)).collect();
        let mut stated = |kind: Kind| {
            let mut signatures = Vec::new();
            for member in members.iter().filter(|member| member.kind() == kind) {
                let own = if kind == Kind::Plan { cue_phrase(member, "for") } else { Some(member.clone()) };
                signatures.extend(own.filter(|own| own.part(0).word() == name).and_then(|own| match kind {
                    Kind::Subgoal => Some(self.params(&own, &[]).into_iter().map(|(_, ty)| ty).collect()),
                    Kind::Goal => self.agents.goals.get(&own.span()).map(|(_, types)| types.clone()),
                    _ => self.stated_types(&own),
                }));
            }
            self.common(signatures, fields)
        };
        [Kind::Subgoal, Kind::Plan, Kind::Goal].into_iter().find_map(&mut stated)
    }

    /// The goals that some agent has a plan or a refinement for, or else those that some agent can have.
    pub fn known_goals(&self, are_served: bool) -> Vec<(String, usize)> {
        let nodes = match are_served {
            true => [Kind::Plan, Kind::Refine]
                .map(|kind| self.in_agents(kind))
                .concat()
                .iter()
                .filter_map(|own| cue_phrase(own, "for"))
                .collect(),
            false => [
                self.in_agents(Kind::Goal),
                self.in_agents(Kind::Achieve).iter().map(|own| own.part(0)).collect(),
            ]
            .concat(),
        };
        let declared =
            self.in_agents(Kind::Subgoal).into_iter().map(|own| (own.listed(Kind::Params).len(), own));
        let all = nodes.into_iter().map(|own: Node| (own.listed(Kind::Args).len(), own)).chain(declared);
        all.map(|(fields, own)| (own.part(0).word().to_owned(), fields)).collect()
    }

    /// Whether anything reacts to this change of the belief.
    pub fn is_noticed(&self, change: &str, belief: &str) -> bool {
        let is_it = |cue: &Node| {
            cue.has_token(change) && cue.inside(Kind::Phrase).is_some_and(|name| name.word() == belief)
        };
        self.in_agents(Kind::Cue).iter().any(is_it)
    }

    /// The acts that the class has a `receive`, a plan or a refinement for.
    pub fn acts_handled(&mut self, class: usize) -> Vec<(String, usize)> {
        let mut members: Vec<Node> = [Kind::Plan, Kind::Refine, Kind::Unit]
            .into_iter()
            .flat_map(|kind| self.members(class, kind))
            .map(|member| member.node)
            .collect();
        let all =
            self.lineage(class).into_iter().flat_map(|class| self.classes[class].node.listed(Kind::Members));
        members.extend(all.filter(|member| matches!(member.kind(), Kind::Method | Kind::Port)));
        let is_about_messages = |node: &Node| {
            node.kind() == Kind::Hear
                || node.kind() == Kind::Cue
                    && !["for", "add", "remove", "percept"].iter().any(|word| node.has_token(word))
        };
        let phrases = members
            .iter()
            .flat_map(Node::descendants)
            .filter(is_about_messages)
            .filter_map(|node| node.child(Kind::Phrase));
        phrases.map(|phrase| (phrase.part(0).word().to_owned(), phrase.listed(Kind::Args).len())).collect()
    }
}
