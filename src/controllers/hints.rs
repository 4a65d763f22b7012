//! The commands that controllers suggest most.

use crate::model::Object;
use crate::model::hint::{self, Command};

pub fn command(verb: &str, object: &Object) -> Command {
    hint::plugin(verb, &object.reference())
}

pub fn restart(object: &Object, member: &str) -> Command {
    command("rollout restart", object).flag("--instance", member)
}
