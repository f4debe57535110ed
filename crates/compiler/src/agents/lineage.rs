//! Inheritance among agents (Xu and Shatz, section 2.3): the order in which classes are searched, the members that
//! an agent ends up with, and the conflicts among them.

use colloquy_model::kernel::PlaceKind;
use colloquy_syntax::{Kind, Node};
use indexmap::IndexSet;

use crate::Compiler;
use crate::classes::class_of;

const OWN_MEMBERS: [Kind; 9] = [
    Kind::Belief,
    Kind::Assumed,
    Kind::Goal,
    Kind::Subgoal,
    Kind::Plan,
    Kind::Unit,
    Kind::Refine,
    Kind::Planner,
    Kind::Without,
];

#[derive(Clone)]
pub struct Member {
    /// The position of its class in the lineage.
    pub level: usize,
    pub class: usize,
    pub node: Node,
}

/// What `without` calls a member, and what a subclass must repeat to replace it.
fn identity(member: &Node) -> (String, String) {
    let name = member
        .child(Kind::Name)
        .or(member.inside(Kind::Phrase))
        .map_or(String::new(), |name| name.word().into());

    match member.kind() {
        Kind::Plan => (format!("plan {name}"), String::new()),
        Kind::Goal | Kind::Subgoal => (format!("goal {name}"), member.word().into()),
        Kind::Without => (format!("{} {name}", member.tokens().nth(1).unwrap_or_default()), String::new()),
        Kind::Unit => {
            (format!("{} {name}", member.word()), member.part(0).listed(Kind::Args).len().to_string())
        }
        // The first that fits is taken, so none need replace another.
        Kind::Refine => (format!("refine {name}"), format!("{:?}", member.span())),
        _ => (format!("{} {name}", member.word()), String::new()),
    }
}

fn plain_text(node: Option<Node>) -> Option<String> {
    let node = node?;
    let parts = Vec::from_iter(node.children().filter_map(|part| plain_text(Some(part))));
    Some(format!("{}({})", Vec::from_iter(node.tokens()).join(" "), parts.join(" ")))
}

impl Compiler {
    /// The class, and then its ancestors breadth first, except that none comes before one of its heirs.
    pub fn lineage(&mut self, class: usize) -> Vec<usize> {
        let mut parents = |class| self.header(class).bases.iter().filter_map(class_of).collect::<Vec<_>>();
        let (mut found, mut edges) = (IndexSet::from([class]), Vec::new());
        while let Some(&next) = found.get_index(edges.len()) {
            edges.push(parents(next));
            found.extend(&edges[edges.len() - 1]);
        }
        let (mut left, mut order): (Vec<_>, _) = (found.into_iter().zip(edges).collect(), Vec::new());
        while let Some(at) =
            left.iter().position(|(own, _)| left.iter().all(|(_, parents)| !parents.contains(own)))
        {
            order.push(left.remove(at).0);
        }
        order
    }

    fn declared(&mut self, class: usize) -> Vec<Member> {
        let lineage = self.lineage(class).into_iter().enumerate();
        let own = |(level, class): (usize, usize)| {
            self.classes[class].node.listed(Kind::Members).into_iter().map(move |node| Member {
                level,
                class,
                node,
            })
        };
        lineage.flat_map(own).collect()
    }

    fn inherits(&mut self, heir: usize, ancestor: usize) -> bool {
        heir != ancestor && self.lineage(heir).contains(&ancestor)
    }

    /// Those that are neither replaced nor taken away, in the order of the search.
    pub fn members(&mut self, class: usize, kind: Kind) -> Vec<Member> {
        let mut all = self.declared(class);
        all.retain(|member| member.node.kind() == kind || member.node.kind() == Kind::Without);
        let named: Vec<_> = all.iter().map(|member| (member, identity(&member.node))).collect();
        let (withouts, mut left): (Vec<_>, Vec<_>) =
            named.iter().partition(|(member, _)| member.node.kind() != kind);
        left.retain(|(member, own)| {
            !withouts.iter().any(|(other, name)| name.0 == own.0 && self.inherits(other.class, member.class))
        });
        let kept = left.iter().filter(|(member, own)| {
            !left.iter().take_while(|(other, _)| other.level < member.level).any(|(_, name)| name == own)
        });
        kept.map(|(member, _)| Member::clone(member)).collect()
    }

    /// Whether the belief has one value at a time, in the class or in an heir.
    pub fn is_replaced(&mut self, class: usize, belief: &str) -> bool {
        let mut sets = self.in_agents(Kind::Revise);
        sets.retain(|node| {
            node.word() == "set" && node.inside(Kind::Phrase).is_some_and(|name| name.word() == belief)
        });
        let owners = Vec::from_iter(
            sets.iter()
                .flat_map(|own| std::iter::successors(own.parent(), Node::parent))
                .map(|own| own.span()),
        );
        let agents = (0..self.classes.len())
            .filter(|own| !sets.is_empty() && self.classes[*own].node.kind() == Kind::Agent);
        Vec::from_iter(agents).into_iter().any(|heir| {
            let lineage = self.lineage(heir);
            lineage.contains(&class)
                && lineage.iter().any(|own| owners.contains(&self.classes[*own].node.span()))
        })
    }

    /// Whether two members' texts are equal, and each name in them stands for the same in both.
    fn read_alike(&self, members: [&Member; 2], [text, other]: [&Node; 2]) -> bool {
        let member = |own: &Node| {
            (own.kind() == Kind::Field && own.part(0).is_keyword("self"))
                .then(|| own.part(1).word().to_owned())
        };
        let mut names = text.descendants().filter_map(|path| member(&path).or(path.simple_name()));
        plain_text(Some(text.clone())) == plain_text(Some(other.clone()))
            && names.all(|name| {
                let [own, other] = members.map(|member| {
                    let field = self.classes[member.class].fields.get(&name).map(|field| field.place);
                    field.ok_or_else(|| self.find_name(member.node.span().file, &name))
                });
                own == other
            })
    }

    /// What two classes say of one name, if an heir of both cannot have it both ways.
    fn conflict(&mut self, first: &Member, second: &Member) -> Option<&'static str> {
        let (name, kinds) = (first.node.child(Kind::Name)?, [first.node.kind(), second.node.kind()]);
        if let [Kind::Goal, Kind::Goal] | [Kind::Subgoal, Kind::Subgoal] = kinds {
            return (!self.read_alike([first, second], [&first.node, &second.node])).then_some("goal");
        }
        let is_field =
            |kind| matches!(kind, Kind::Belief | Kind::Var | Kind::Place | Kind::Queue | Kind::Fixed);
        if kinds.into_iter().any(is_field)
            && kinds.iter().any(|kind| matches!(kind, Kind::Port | Kind::Method))
        {
            return Some("meaning");
        }
        let [own, other] =
            [first, second].map(|member| Some(self.classes[member.class].fields.get(name.word())?.place));
        let (own, other) = own.zip(other).filter(|_| kinds.into_iter().all(is_field))?;
        let [value, rival] = [first, second].map(|member| member.node.child(Kind::Initial));
        let is_constant = |value: &Node| {
            let mut names = value.descendants().filter_map(|path| path.simple_name());
            names.all(|name| {
                [first, second].iter().all(|member| !self.classes[member.class].fields.contains_key(&name))
            })
        };
        let both = value.as_ref().zip(rival.as_ref());
        let differ = both.is_some_and(|(value, rival)| {
            !(self.read_alike([first, second], [value, rival]) && is_constant(value))
        });
        let is_single = self.model[own].kind == PlaceKind::Var || self.is_replaced(first.class, name.word());
        match own == other {
            false => Some("meaning"),
            true => (is_single && differ).then_some("first value"),
        }
    }

    pub fn check_conflicts(&mut self, class: usize) {
        let name = |member: &Member| member.node.child(Kind::Name).map(|name| name.word().to_owned());
        let all: Vec<_> =
            self.declared(class).into_iter().filter_map(|member| Some((name(&member)?, member))).collect();
        for (at, (name, first)) in all.iter().enumerate() {
            let namesakes = |members: &[(String, Member)]| -> Vec<Member> {
                members.iter().filter(|(other, _)| other == name).map(|(_, member)| member.clone()).collect()
            };
            for second in namesakes(&all[at + 1..]) {
                let Some(what) = self.conflict(first, &second) else { continue };
                let settles = |compiler: &mut Self, heir: &Member| {
                    (heir.class == second.class || compiler.inherits(heir.class, second.class))
                        && (what != "first value" || heir.node.child(Kind::Initial).is_some())
                };
                if !namesakes(&all[..=at]).iter().any(|heir| settles(self, heir)) {
                    let [own, one, other] =
                        [class, first.class, second.class].map(|class| &self.classes[class].name);
                    let message = format!("`{one}` and `{other}` each give `{name}` a different {what}");
                    let help = if what == "meaning" {
                        "rename one".into()
                    } else {
                        format!(
                            "declare `{name}` in `{own}`{}",
                            if what == "goal" { "" } else { ", with a value" }
                        )
                    };
                    self.error_with_help(self.classes[class].node.part(0).span(), message, help);
                }
            }
        }
    }

    /// Reports the members that this kind of declaration cannot have.
    pub fn check_member_kinds(&mut self, class: usize) {
        let (node, mut seen, mut has_semantics) = (self.classes[class].node.clone(), Vec::new(), false);
        for member in node.listed(Kind::Members) {
            let message = match (node.kind(), member.kind()) {
                (Kind::System, Kind::Channels) if self.agents.is_loaded() => continue,
                (_, Kind::Channels) => "`channels` belongs in a protocol, or in a system of agents".into(),
                (Kind::System, Kind::Adheres) => {
                    self.stated_semantics(&member);
                    if !std::mem::replace(&mut has_semantics, true) {
                        continue;
                    }
                    "`semantics` is given twice".into()
                }
                (_, Kind::Adheres) => "only a `system` can name its `semantics`".into(),
                (Kind::Semantics, Kind::Performative) => {
                    let own =
                        (member.part(0).word().to_owned(), member.listed(Kind::Params).len().to_string());
                    if !seen.contains(&own) {
                        seen.push(own);
                        continue;
                    }
                    format!("`{}` is declared twice", own.0)
                }
                (Kind::Semantics, kind) if !matches!(kind, Kind::Port | Kind::Fixed | Kind::Error) => {
                    "a `semantics` has only performatives, ports and fixed values".into()
                }
                (_, Kind::Performative) => "only a `semantics` can have a `performative`".into(),
                (kind, Kind::Reaction) if kind != Kind::Tier => {
                    "only a `tier` can have a rule; an agent writes `plan name on ...`".into()
                }
                (kind, _) if kind != Kind::Tier && member.has_token("visible") => {
                    "only a `tier` can have a `visible` member".into()
                }
                (Kind::Agent, Kind::Transition | Kind::Process) => {
                    "an agent acts through its planner; write a `plan`".into()
                }
                (Kind::Agent, Kind::Without) => {
                    let (wanted, all) = (identity(&member).0, self.declared(class));
                    let mut inherited =
                        all.iter().filter(|other| other.level > 0 && other.node.kind() != Kind::Without);
                    if inherited.any(|other| identity(&other.node).0 == wanted) {
                        continue;
                    }
                    format!("`{}` inherits no `{wanted}`", node.part(0).word())
                }
                (Kind::Agent, Kind::Plan | Kind::Unit | Kind::Subgoal | Kind::Planner | Kind::Method) => {
                    let own = match member.kind() {
                        Kind::Method => (format!("plan {}", member.part(0).word()), String::new()),
                        _ => identity(&member),
                    };
                    if !seen.contains(&own) {
                        seen.push(own);
                        continue;
                    }
                    format!("`{}` is declared twice", own.0.trim_start_matches("plan ").trim())
                }
                (Kind::Agent, _) => continue,
                (_, kind) if OWN_MEMBERS.contains(&kind) => {
                    format!("only an `agent` can have `{}`", member.word())
                }
                _ => continue,
            };
            self.error(member.children().next().unwrap_or(member).span(), message);
        }
    }
}
