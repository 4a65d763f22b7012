//! What goes by a pod's labels, and so must not lose the pod when it changes hands.

use serde_json::Value;

use super::adopter::PodPlace;
use super::flow::{Labels, labels_in};
use super::{DISRUPTION_BUDGET, NETWORK_POLICY, SERVICE};
use crate::model::value::{items, text};
use crate::model::{Notice, Object, POD, Problem, Reason, Result, Selector, Snapshot, name_some};

const OF_STATEFUL_SET: [&str; 2] = ["statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"];

/// The Services, disruption budgets and network policies of a namespace, with each selector of pods in them.
pub struct Selectors<'a>(Vec<(&'a Object, Selector)>);

impl<'a> Selectors<'a> {
    pub fn read(namespace: &str, snapshot: &'a Snapshot) -> Self {
        let services = snapshot.list(&SERVICE, namespace);
        let mut all: Vec<_> =
            services.map(|it| (it, Selector::of(labels_in(&it.value()["spec"]["selector"])))).collect();
        for object in [DISRUPTION_BUDGET, NETWORK_POLICY].iter().flat_map(|kind| snapshot.list(kind, namespace)) {
            let spec = &object.value()["spec"];
            let rules = items(&spec["ingress"]).iter().chain(items(&spec["egress"]));
            let peers = rules.flat_map(|rule| items(&rule["from"]).iter().chain(items(&rule["to"])));
            let given = [&spec["selector"], &spec["podSelector"]].into_iter().chain(peers.map(|it| &it["podSelector"]));
            all.extend(given.filter_map(Selector::from_value).map(|selector| (object, selector)));
        }
        all.retain(|(_, selector)| !selector.is_empty());
        Self(all)
    }

    /// Refuses labels with which a member would no longer be selected. `when` completes the sentence.
    pub fn keep(&self, member: &Object, after: &Labels, when: &str) -> Result<()> {
        let before = &member.meta().labels;
        let drops =
            |(_, selector): &&(_, Selector)| member.is(&POD) && selector.matches(before) && !selector.matches(after);
        let Some((object, selector)) = self.0.iter().find(drops) else { return Ok(()) };
        let is_needed = |key: &&String| {
            let mut without = before.clone();
            without.remove(*key);
            after.get(*key) != before.get(*key) && !selector.matches(&without)
        };
        Err(Problem::refused(format!("{member} would drop out of {object}, which selects {selector}{when}"))
            .with_hint(format!("first make that selector do without: {}", name_some(before.keys().filter(is_needed)))))
    }

    /// Refuses a place whose later pods would lack a label that selects this one, or that it reads.
    ///
    /// A label of unknown origin may be set again at run time, as a database's role is, and only gets a warning.
    pub fn keep_successor(&self, pod: &Object, place: &PodPlace) -> Result<Option<Notice>> {
        let mut given = labels_in(&place.template["metadata"]["labels"]);
        given.extend(place.labels.clone());
        let mut successor = pod.meta().labels.clone();
        successor.retain(|key, _| !OF_STATEFUL_SET.contains(&key.as_str()));
        successor.extend(given.clone());
        self.keep(pod, &successor, ", once it is made again")?;
        let doubt = self.keep(pod, &given, ", unless its successor gets its labels again").err();
        let is_lost = |key: &&str| pod.label(key).is_some() && !successor.contains_key(*key);
        match labels_read(&place.template["spec"]).into_iter().find(is_lost) {
            Some(key) => {
                Err(Problem::refused(format!("{pod} reads its label {key}, which it would lack once it is made again"))
                    .with_hint("first have it take that value from another label, or from its name"))
            }
            None => {
                Ok(doubt
                    .map(|it| Notice::new(Reason::Service, it.message).with_hint("select by labels of the template")))
            }
        }
    }
}

/// The labels that a pod's variables and files get through the downward API.
fn labels_read(value: &Value) -> Vec<&str> {
    let own = text(&value["fieldRef"]["fieldPath"]).strip_prefix("metadata.labels[");
    let inner = items(value).iter().chain(value.as_object().into_iter().flat_map(|fields| fields.values()));
    own.map(|key| key.trim_matches([']', '\'', '"'])).into_iter().chain(inner.flat_map(labels_read)).collect()
}

/// Says which of those kinds could not be checked.
pub fn unread(snapshot: &Snapshot) -> Option<Notice> {
    let unread =
        snapshot.unreadable().iter().filter(|(read, _)| [DISRUPTION_BUDGET, NETWORK_POLICY].contains(&read.kind));
    let kinds = name_some(unread.map(|(read, _)| read.kind.resource()));
    let message = format!("{kinds} could not be read, so it is not checked that they still select the pods");
    (!kinds.is_empty()).then(|| Notice::new(Reason::NotRead, message))
}
