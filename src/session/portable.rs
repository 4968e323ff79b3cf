//! Writes that are data, so that another writer can decide them.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::writing::Writing;
use crate::ledger::{Change, Transaction, read_strictly};
use crate::model::Result;

pub trait Portable: Serialize + DeserializeOwned {
    /// Tells its requests from those of other commands.
    const NAME: &'static str;
    type Answer;

    /// It may use nothing but itself and the ledger, so that it does the same wherever it runs.
    fn decide(&self, w: &mut Writing) -> Result<Change<Self::Answer>>;

    /// False if it needs something from its worktree that it does not serialize.
    fn can_travel(&self) -> bool {
        true
    }

    fn as_request(&self) -> Option<Value> {
        let arguments = serde_json::to_value(self).ok().filter(|_| self.can_travel())?;
        Some(serde_json::json!({ Self::NAME: arguments }))
    }

    /// None if the request is another command's, or has anything that we do not understand.
    fn carry(request: &Value, tx: &mut Transaction) -> Option<Result<Change<()>>> {
        let arguments = request.as_object().filter(|keys| keys.len() == 1)?.get(Self::NAME)?;
        let portable: Self = read_strictly(arguments)?;
        Some(Writing::attempt(tx, |w| portable.decide(w)).map(|change| change.map(drop)))
    }
}
