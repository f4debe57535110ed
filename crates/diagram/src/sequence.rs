//! A sequence diagram, before it is laid out.

pub struct Sequence {
    pub title: String,
    pub lanes: Vec<Lane>,
    pub items: Vec<Item>,
}

pub struct Lane {
    pub title: String,
    /// Agent UML underlines an agent, and not a role.
    pub is_agent: bool,
    pub is_set: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Asynchronous,
    Synchronous,
    Delayed,
    /// Lost on the way, or never taken.
    Undelivered,
}

/// Agent UML's connectors, and the frames around nested protocols.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Connector {
    Xor,
    And,
    Or,
    Loop,
    Frame,
}

/// Where a row comes from. A trace shows the step's number and its source beside it.
#[derive(Clone, Default)]
pub struct Margin {
    pub number: String,
    pub source: String,
    pub lines: crate::Lines,
}

pub enum Item {
    Arrow {
        from: usize,
        to: usize,
        label: String,
        style: Style,
        creates: bool,
        margin: Margin,
    },
    Note {
        lane: usize,
        text: String,
        margin: Margin,
    },
    /// An agent's life ends.
    End(usize),
    /// Each branch has its guard or its heading.
    Block {
        connector: Connector,
        branches: Vec<(String, Vec<Item>)>,
    },
}

impl Item {
    /// This item and all inside it, in reading order.
    pub fn flattened(&self) -> Vec<&Item> {
        let inner = if let Self::Block { branches, .. } = self { &branches[..] } else { &[] };
        [self]
            .into_iter()
            .chain(inner.iter().flat_map(|(_, items)| items).flat_map(Self::flattened))
            .collect()
    }
}
