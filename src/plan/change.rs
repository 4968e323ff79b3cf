//! Which commits make up a submission, and what they are built on.

use crate::model::CommitId;

/// A commit's place in the code's history.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub id: CommitId,
    pub parents: Vec<CommitId>,
}
