//! The order in which a group reconciles its roles.

use std::collections::BTreeMap;

use super::role::Role;
use crate::model::{Notice, Reason, name_some};

/// The length of each role's longest chain of dependencies. The error is why the controller refuses them.
pub fn depths<'a>(roles: impl Iterator<Item = Role<'a>> + Clone) -> Result<BTreeMap<&'a str, usize>, Notice> {
    let mut open = BTreeMap::new();
    for role in roles.clone() {
        if role.name().is_empty() || open.insert(role.name(), role).is_some() {
            return Err(role.refusal("needs a name of its own"));
        }
    }
    for role in roles {
        if let Some(missing) = role.dependencies().find(|name| !open.contains_key(name)) {
            return Err(role.refusal(&format!("depends on {missing:?}, which is no role of the group")));
        }
    }
    let mut depths = BTreeMap::new();
    for depth in 0..open.len() {
        let is_free = |role: &&Role| role.dependencies().all(|name| depths.contains_key(name));
        for name in open.values().filter(is_free).map(|role| role.name()).collect::<Vec<_>>() {
            open.remove(name);
            depths.insert(name, depth);
        }
    }
    let cycle =
        || Notice::new(Reason::InvalidRole, format!("the dependencies of {} form a cycle", name_some(open.keys())));
    if open.is_empty() { Ok(depths) } else { Err(cycle()) }
}
