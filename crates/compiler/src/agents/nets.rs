//! Builds the nets of an agent, its plans and its processing units.

use colloquy_model::diagnostic::Diagnostic;
use colloquy_model::kernel::{NetId, PlaceKind};
use colloquy_syntax::{Kind, Node};

use super::library::USUAL_PLANNER;
use crate::Compiler;
use crate::body::Body;
use crate::classes::{Field, class_of};
use crate::items::{Item, Signature};
use crate::protocol::Utterance;
use crate::types::{Fit, Head, Ty};

impl Compiler {
    /// Gives a net the places and ports of one of the library's classes, under names that no user can write.
    pub fn graft(&mut self, net: NetId, base: &str) {
        let base = self.model[self.classes[self.library_class(base)].net].clone();
        let own = &mut self.model[net];
        own.places.extend(base.places);
        own.routines.extend(base.routines);
        own.rest = own.rest.or(base.rest);
    }

    /// What a class has before its own fields are declared.
    pub fn prepare_for_agents(&mut self, class: usize) {
        self.check_member_kinds(class);
        let (net, span) = (self.classes[class].net, self.classes[class].node.span());
        if self.agents.is_loaded() && class == self.library_class("Mind") {
            let place = self.add_place("planner".into(), PlaceKind::Fixed, true, span);
            let field = Field { place, ty: self.library_type("Planner") };
            self.classes[class].fields.insert("planner".into(), field);
            self.model[net].places.push(place);
        }
        self.model[net].is_agent = self.agents.is_loaded()
            && self.as_ancestor(&self.own_type(class), self.library_class("Agent")).is_some();
        if self.is_agent(class) {
            for ancestor in self.lineage(class).into_iter().skip(1).rev() {
                let (fields, places) = (
                    self.classes[ancestor].fields.clone(),
                    self.model[self.classes[ancestor].net].places.clone(),
                );
                self.classes[class].fields.extend(fields);
                self.model[net].places.extend(places);
            }
        }
    }

    /// `None` after an error.
    pub fn planner_of(&mut self, class: usize) -> Option<usize> {
        let Some(written) = self.members(class, Kind::Planner).first().map(|member| member.node.part(0))
        else {
            let usual = self.loaded(USUAL_PLANNER).map(|file| self.modules[file.index()].names["Bdi"]);
            let Some(Item::Class(usual)) = usual else { unreachable!("`Bdi` is a class") };
            return Some(usual);
        };
        let ty = self.type_of(&written, &[]);
        let is_one = self.fit(&ty, &self.library_type("Planner")) == Fit::Always && ty.parts().is_empty();
        let planner = class_of(&ty).filter(|own| is_one && self.classes[*own].node.kind() == Kind::Class);
        let Some(planner) = planner else {
            let help = "a planner is a class that implements `Planner` of `std::agents`, as `Gnet` of `std::gnet` does";
            self.diagnostics.extend((!ty.has_error()).then(|| {
                Diagnostic::error(written.span(), format!("`{}` is not a planner", written.text()))
                    .help(help.to_owned())
            }));
            return None;
        };
        self.check_concrete(&written, planner);
        let given = [
            ("agent", self.library_type("Mind")),
            ("goals", Ty::of(Head::List, [Ty::Term])),
            ("classes", Ty::of(Head::List, [Ty::Str])),
        ];
        if self.header(planner).params.iter().all(|(name, ty)| given.contains(&(name.as_str(), ty.clone()))) {
            return Some(planner);
        }
        let help = "it may have `agent: Mind`, `goals: List<Term>` and `classes: List<Str>`".to_owned();
        self.error_with_help(
            written.span(),
            format!("`{}` has a parameter that no planner is given", written.text()),
            help,
        );
        None
    }

    pub fn runs_plans(&mut self, planner: usize) -> bool {
        self.as_ancestor(&self.own_type(planner), self.library_class("Executive")).is_some()
    }

    fn build_plan(&mut self, class: usize, node: &Node) {
        let (applicable, params) = Body::applicability(self, class, node);
        let (signature, start) = (Signature { params, result: Ty::Unit }, self.reserve_routine(node.span()));
        let net = self.build_method(class, node, node.part(0).word(), &signature, start);
        self.graft(net, "Plan");
        Body::plan_ports(self, class, node, &signature.params, net);
        let instantiate = Body::instantiation(self, class, node, signature.params.len(), start);
        self.agents.routines.insert(node.span(), vec![applicable, instantiate]);
    }

    fn build_unit(&mut self, class: usize, node: &Node) {
        let signature =
            Signature { params: vec![(String::new(), self.library_type("Message"))], result: Ty::Unit };
        let (fits, start) = (Body::unit_test(self, class, node), self.reserve_routine(node.span()));
        self.build_method(
            class,
            node,
            &format!("{} {}", node.word(), node.part(0).part(0).word()),
            &signature,
            start,
        );
        self.agents.routines.insert(node.span(), vec![fits, start]);
    }

    pub fn build_agent(&mut self, class: usize) {
        let (node, net) = (self.classes[class].node.clone(), self.classes[class].net);
        self.check_conflicts(class);
        self.graft(net, self.mind());
        let places: indexmap::IndexSet<_> = self.model[net].places.drain(..).collect();
        self.model[net].places.extend(places);
        for member in node.listed(Kind::Members) {
            match member.kind() {
                Kind::Plan => self.build_plan(class, &member),
                Kind::Unit => self.build_unit(class, &member),
                Kind::Refine => {
                    let test = Body::refinement_test(self, class, &member);
                    let routines = vec![test, Body::refinement(self, class, &member)];
                    self.agents.routines.insert(member.span(), routines);
                }
                _ => {}
            }
        }
        Body::mind_ports(self, class);
        if self.has_attitudes() {
            Body::fact_ports(self, class);
        }
    }

    fn check_planner(&mut self, class: usize, planner: usize) {
        let (name, runs_plans) = (self.classes[planner].name.clone(), self.runs_plans(planner));
        if let Some(plan) = self.members(class, Kind::Plan).first().filter(|_| !runs_plans) {
            let help = "write a `refine` for one of its transitions, or use the usual planner".to_owned();
            self.error_with_help(
                plan.node.part(0).span(),
                format!("the planner `{name}` runs no plans"),
                help,
            );
        }
        if self.members(class, Kind::Refine).is_empty() {
            return;
        }
        let own = self.lineage_nodes(planner);
        let literals = own.iter().flat_map(Node::descendants).filter(|call| call.kind() == Kind::Call);
        let asked = literals
            .filter(|call| call.part(0).text().ends_with(".refined"))
            .filter_map(|call| call.inside(Kind::Args));
        let known: indexmap::IndexSet<String> =
            asked.map(|name| name.text().trim_matches('"').to_owned()).collect();
        for written in self.members(class, Kind::Refine).iter().map(|member| member.node.part(0)) {
            if !known.contains(written.word()) {
                let help = match known.is_empty() {
                    true => "refinements are for `planner Gnet`, of `std::gnet`".into(),
                    false => format!("it has `{}`", Vec::from_iter(known.iter().cloned()).join("`, `")),
                };
                self.error_with_help(
                    written.span(),
                    format!("`{name}` has no abstract transition `{}`", written.word()),
                    help,
                );
            }
        }
    }

    pub(super) fn lineage_nodes(&mut self, class: usize) -> Vec<Node> {
        let ancestors = self.ancestors(&self.own_type(class));
        ancestors.iter().filter_map(class_of).map(|class| self.classes[class].node.clone()).collect()
    }

    fn warn_of_deafness(&mut self, class: usize) {
        let mut handled = self.acts_handled(class);
        let units = self.members(class, Kind::Unit).into_iter().filter(|unit| unit.node.word() == "incoming");
        handled.extend(
            units
                .map(|unit| unit.node.part(0))
                .map(|own| (own.part(0).word().into(), own.listed(Kind::Args).len())),
        );
        for role in self.roles_played(class) {
            let told = self
                .utterances(role, false)
                .filter(|own| !handled.contains(&(own.name.clone(), own.types.len())));
            let described = |own: &Utterance| match handled.iter().any(|(name, _)| *name == own.name) {
                true => format!("{}({})", own.name, own.fields.join(", ")),
                false => own.name.clone(),
            };
            let missed: indexmap::IndexSet<String> = told.map(described).collect();
            if !missed.is_empty() {
                let (name, acts) = (self.classes[class].node.part(0), Vec::from_iter(missed).join("`, `"));
                let message = format!(
                    "`{}` has nothing for `{acts}`, which `{}` may be told",
                    name.word(),
                    self.role_name(role)
                );
                self.diagnostics.push(Diagnostic::warning(name.span(), message));
            }
        }
    }

    /// Once every class is built.
    pub fn finish_agents(&mut self) {
        self.check_mentions();
        for class in 0..self.classes.len() * usize::from(self.agents.is_loaded()) {
            let node = self.classes[class].node.clone();
            match node.kind() {
                Kind::System => self.graft(self.classes[class].net, self.platform()),
                Kind::Agent if !node.has_token("abstract") => {
                    self.check_concrete(&node.part(0), class);
                    self.planner_of(class).into_iter().for_each(|planner| self.check_planner(class, planner));
                    self.warn_of_deafness(class);
                }
                _ => {}
            }
        }
    }
}
