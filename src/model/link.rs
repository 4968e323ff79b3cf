//! Links between artifacts. A link is kept in the header of its source.

use serde::{Deserialize, Serialize};

use super::{Id, MaybeKnown};

keywords! {
    /// What the source of a link is to its target.
    pub enum Relation("relation") {
        Informs = "informs",
        BasedOn = "based_on",
        Supersedes = "supersedes",
        Contradicts = "contradicts",
        Refines = "refines",
        Supports = "supports",
    }
}

impl Relation {
    /// Whether the source has to wait for the target.
    pub fn is_blocking(self) -> bool {
        !matches!(self, Self::Informs | Self::Supports)
    }
}

impl MaybeKnown<Relation> {
    /// Whether the source has to wait for the target. An unknown relation blocks, since waiting in
    /// vain does less harm than starting early.
    pub fn is_blocking(&self) -> bool {
        self.known().is_none_or(Relation::is_blocking)
    }
}

/// A link to another artifact, from the artifact whose header has it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    pub target: Id,
    pub relation: MaybeKnown<Relation>,
}

impl Link {
    pub fn new(relation: Relation, target: &Id) -> Self {
        Self { target: target.clone(), relation: relation.into() }
    }
}
