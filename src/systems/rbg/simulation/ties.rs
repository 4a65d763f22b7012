//! Members of a stateless set among which the controller picks freely.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::member::Member;
use super::world::World;
use crate::model::Step;

/// The names of each group of equals. Marked members go in no order at all.
pub fn find(members: Vec<&Member>, world: &World) -> Vec<Vec<String>> {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for member in members {
        let rank = member.mark.is_none().then(|| member.rank());
        alike.entry((world.is_updated(member), rank)).or_default().extend(member.name.clone());
    }
    alike.into_values().filter(|names| names.len() > 1).collect()
}

/// Which of several equals meets which fate is open, unless they all meet the same.
pub fn mark(waves: &mut [Vec<Step>], ties: &[Vec<String>]) {
    let mut fates = HashMap::new();
    for (wave, steps) in waves.iter().enumerate().rev() {
        fates.extend(steps.iter().filter_map(|step| Some((step.instance.clone()?, (wave, step.action)))));
    }
    let differ = |names: &&Vec<String>| names.windows(2).any(|pair| fates.get(&pair[0]) != fates.get(&pair[1]));
    let open: BTreeSet<_> = ties.iter().filter(differ).flatten().collect();
    for step in waves.iter_mut().flatten() {
        step.certain &= step.instance.as_ref().is_none_or(|name| !open.contains(name));
    }
}
