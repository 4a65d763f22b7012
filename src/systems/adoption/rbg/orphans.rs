//! Orphaned instances: the template that they stand for, and how a set takes one.

use serde_json::Value;

use super::set::{Sets, is_stateless};
use crate::model::value::{items, remove, text, visit_mut};
use crate::model::{Object, Problem, Result, Selector, Snapshot, diff};
use crate::systems::adoption::adopter::Place;
use crate::systems::adoption::flow::{Flow, Labels, labels};
use crate::systems::adoption::steps::Adoption;
use crate::systems::adoption::{REVISION_LABEL, pods};
use crate::systems::rbg::api::IDENTITY_LABELS;
use crate::systems::rbg::set_spec::short_hash;

impl Sets {
    pub(super) fn agrees(&self, instance: &Object, template: &Value) -> bool {
        diff::same(&as_template(&instance.value()["spec"]), &as_template(template))
    }

    pub(super) fn common_template(&self, instances: &[Object]) -> Result<Value> {
        let Some((first, others)) = instances.split_first() else { return Ok(Value::Null) };
        let template = as_template(&first.value()["spec"]);
        match others.iter().find(|other| !self.agrees(other, &template)) {
            Some(other) => {
                let differences = diff::changes("spec", &template, &as_template(&other.value()["spec"]));
                Err(pods::no_one_spec(first, other, &differences)
                    .with_hint("choose the alike ones with --member, or give all one spec first"))
            }
            None => Ok(template),
        }
    }

    /// A new instance copies its set's labels.
    pub(super) fn common_labels(&self, instances: &[Object]) -> Labels {
        let own = [REVISION_LABEL, self.0.member_label, self.0.lifecycle_label, self.0.delete_label];
        let is_own = |key: &str| own.contains(&key) || IDENTITY_LABELS.contains(&key) || key.ends_with("instance-id");
        let mut common = instances.first().map(|first| first.meta().labels.clone()).unwrap_or_default();
        common.retain(|key, value| !is_own(key) && instances.iter().all(|instance| instance.label(key) == Some(value)));
        common
    }

    pub(super) fn check_selection(&self, adoption: &Adoption) -> Result<()> {
        let (set, spec) = (&adoption.blueprint.desired, &adoption.blueprint.desired.value()["spec"]);
        if adoption.blueprint.before.as_ref().is_some_and(|before| is_stateless(before) != is_stateless(set)) {
            return Err(Problem::refused(format!("{set} changes its pattern, which replaces every instance"))
                .with_hint("keep the pattern"));
        }
        let selector = Selector::from_value(&spec["selector"]);
        let selects = |labels: &Labels| {
            is_stateless(set)
                || selector.as_ref().is_some_and(|selector| !selector.is_empty() && selector.matches(labels))
        };
        let unselected = |what: String| {
            Problem::refused(format!("the selector of {set} does not select {what}"))
                .with_hint("give it spec.selector.matchLabels, and the same labels in its metadata")
        };
        if adoption.blueprint.before.is_none() && !selects(&set.meta().labels) {
            return Err(unselected("the instances that it makes".to_owned()));
        }
        for (instance, added) in adoption.placed().filter(|(member, _)| member.is(&self.0.instance)) {
            if !selects(&instance.meta().labels.clone().into_iter().chain(added.clone()).collect()) {
                return Err(unselected(instance.to_string()));
            }
            let is_victim = items(&spec["scaleStrategy"][self.0.victims]).iter().any(|name| name == instance.name());
            if is_stateless(set) && (is_victim || instance.label(self.0.delete_label).is_some()) {
                return Err(Problem::refused(format!(
                    "{instance} is marked for deletion, which {set} would carry out"
                ))
                .with_hint(format!("remove the label {} or its entry in spec.scaleStrategy", self.0.delete_label)));
            }
        }
        Ok(())
    }

    /// It gets the set's revision only if it has the set's template; otherwise it keeps its own.
    pub(super) fn take_instance(
        &self,
        instance: &Object,
        place: &Place,
        adoption: &Adoption,
        set: &Object,
        snapshot: &Snapshot,
    ) -> Flow {
        let mut wanted = place.labels.clone();
        if is_stateless(set) {
            wanted.extend(labels([(self.0.member_label, set.uid())]));
        }
        let newest = text(&set.value()["status"]["updateRevision"]);
        let own = instance.label(REVISION_LABEL).map_or("", short_hash);
        let agrees = self.agrees(instance, self.template(set));
        let revision = if agrees { newest.to_owned() } else { format!("{}-{own}", set.name()) };
        super::take_revision(&revision, set, &wanted, adoption, snapshot)?;
        if agrees {
            wanted.extend(labels([(REVISION_LABEL, if is_stateless(set) { short_hash(newest) } else { newest })]));
        } else if own == short_hash(newest) {
            wanted.extend(labels([(REVISION_LABEL, "drifted")]));
        }
        adoption.enrol(instance, &wanted, Some(set))
    }
}

/// An instance's spec without what its set and the API server add to the template.
fn as_template(spec: &Value) -> Value {
    let mut template = spec.clone();
    visit_mut(&mut template, "components.*.template", &mut |pod| {
        IDENTITY_LABELS.iter().for_each(|key| drop(remove(pod, &["metadata", "labels", key])));
    });
    pods::retain(&mut template, "readinessGates", |gate| {
        !text(&gate["conditionType"]).ends_with("InstanceInPlaceUpdateReady")
    });
    if template["readyPolicy"] == "AllPodReady" {
        remove(&mut template, &["readyPolicy"]);
    }
    template
}
