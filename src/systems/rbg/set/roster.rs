//! Who belongs to a set.

use std::collections::{BTreeMap, BTreeSet};

use super::spec::{Pattern, SetSpec};
use crate::model::{Object, ObjectRef, POD, Result, Snapshot};
use crate::sim::ordinal::ordinal_in;
use crate::systems::rbg::api::Api;
use crate::systems::rbg::instance::{Instance, Templates};

const GENERATED_LENGTH: usize = 5;
const MAX_NAME_LENGTH: usize = 63;

/// Pods by the name of their instance.
type PodsByInstance<'a> = BTreeMap<&'a str, Vec<&'a Object>>;

#[derive(Debug, Default)]
pub struct Roster {
    /// What the set owns, and the orphans that a stateful set counts without owning them.
    pub instances: Vec<Instance>,
    /// Pods that are on their way out, by the name of their instance, which is gone.
    pub leftovers: BTreeMap<String, Vec<Object>>,
    pub unowned: Vec<ObjectRef>,
    /// Ordinals that stay empty because an instance that is no member has the name.
    pub taken: BTreeSet<usize>,
}

impl Roster {
    pub fn read(spec: &SetSpec, snapshot: &Snapshot) -> Result<Self> {
        let (api, set) = (spec.release.api, &spec.object);
        let selector = spec.selector().filter(|_| spec.pattern == Pattern::Stateful);
        let mut pods = pods_by_instance(api, set.namespace(), snapshot, |name| is_named_after(set.name(), name));
        let (mut roster, mut templates) = (Self::default(), Templates::default());
        for object in snapshot.list(&api.instance, set.namespace()) {
            let (owned, orphan) = (object.is_controlled_by(set), object.controller().is_none());
            if !owned && !is_named_after(set.name(), object.name()) {
                continue;
            }
            let slot = ordinal_in(object.name(), set.name()).filter(|_| spec.pattern == Pattern::Stateful);
            let selected = selector.as_ref().is_some_and(|selector| selector.matches(&object.meta().labels));
            let own_pods = match pods.remove(object.name()) {
                Some(labelled) => labelled,
                None => snapshot.children(object, &POD).collect(),
            };
            if if slot.is_some() { selected && (owned || orphan) } else { owned } {
                let find = |name: &str| snapshot.get(&POD, set.namespace(), name);
                let instance = Instance::read(object, &own_pods, find, &mut templates)?;
                roster.unowned.extend(instance.strangers.iter().cloned());
                roster.instances.push(instance);
            } else if let Some(slot) = slot.filter(|_| !object.is_terminating()) {
                roster.taken.insert(slot);
            }
            let holds_place = slot.is_some() || (orphan && object.label(api.member_label).is_some());
            if !owned && holds_place && !object.is_terminating() {
                roster.unowned.push(object.reference());
            }
        }
        for (name, pods) in pods {
            let leaving = pods.into_iter().filter(|pod| pod.controller().is_some() || pod.is_terminating());
            leaving.for_each(|pod| roster.leftovers.entry(name.to_owned()).or_default().push(pod.clone()));
        }
        Ok(roster)
    }
}

fn pods_by_instance<'a>(
    api: &Api,
    namespace: &str,
    snapshot: &'a Snapshot,
    wanted: impl Fn(&str) -> bool,
) -> PodsByInstance<'a> {
    let mut pods = PodsByInstance::new();
    for pod in snapshot.list(&POD, namespace) {
        if let Some(instance) = pod.label(api.instance_label).filter(|name| wanted(name)) {
            pods.entry(instance).or_default().push(pod);
        }
    }
    pods
}

/// Whether a set of either pattern could have given an instance this name.
pub fn is_named_after(set: &str, instance: &str) -> bool {
    let generated = || {
        let (prefix, id) = instance.split_at_checked(instance.len().checked_sub(GENERATED_LENGTH)?)?;
        let cut = instance.len() == MAX_NAME_LENGTH && set.starts_with(prefix.trim_end_matches('-'));
        Some((cut || prefix.strip_suffix('-') == Some(set)) && !id.contains('-'))
    };
    ordinal_in(instance, set).is_some() || generated() == Some(true)
}
