//! The objects that a workload's pods use, and the pods that keep the old values of one.

use std::collections::HashSet;

use serde_json::Value;

use super::Planned;
use crate::model::value::{items, text};
use crate::model::{Action, Notice, Object, Other, Reason, Result, hint, name_some};
use crate::sim::Context;

/// A field that names an object, with the object's kind. Every system spells these as a pod does.
const REFERENCES: [(&str, &str); 12] = [
    ("configMap", "ConfigMap"),
    ("configMapRef", "ConfigMap"),
    ("configMapKeyRef", "ConfigMap"),
    ("secret", "Secret"),
    ("secretRef", "Secret"),
    ("secretKeyRef", "Secret"),
    ("imagePullSecrets", "Secret"),
    ("persistentVolumeClaim", "PersistentVolumeClaim"),
    ("serviceAccountName", "ServiceAccount"),
    ("priorityClassName", "PriorityClass"),
    ("runtimeClassName", "RuntimeClass"),
    ("resourceClaimTemplateName", "ResourceClaimTemplate"),
];

pub struct Use {
    pub kind: &'static str,
    pub name: String,
    /// Empty where it takes them all.
    keys: Vec<String>,
    /// Whether a running container has read it.
    is_read: bool,
    /// The names of the list items around it, among which is its role or component.
    within: Vec<String>,
}

pub fn uses(workload: &Value) -> Vec<Use> {
    let mut found = Vec::new();
    find(&workload["spec"], &mut Vec::new(), &mut found);
    found
}

fn find(value: &Value, within: &mut Vec<String>, found: &mut Vec<Use>) {
    for item in items(value) {
        within.push(text(&item["name"]).to_owned());
        find(item, within, found);
        within.pop();
    }
    for (key, inner) in value.as_object().into_iter().flatten() {
        let Some(&(_, kind)) = REFERENCES.iter().find(|(field, _)| field == key) else {
            find(inner, within, found);
            continue;
        };
        for source in inner.as_array().map_or(std::slice::from_ref(inner), Vec::as_slice) {
            let name = [source, &source["name"], &source["secretName"], &source["claimName"]].map(Value::as_str);
            let keys = items(&source["items"]).iter().chain([source]).filter_map(|it| it["key"].as_str());
            let (keys, is_read) = (keys.map(str::to_owned).collect(), key != "imagePullSecrets");
            let name = name.into_iter().flatten().next().unwrap_or_default().to_owned();
            found.push(Use { kind, name, keys, is_read, within: within.clone() });
        }
    }
}

/// Names the instances that have read a changed key of `config`, and that the plan does not start again.
pub fn stale(config: &Other, live: &Object, planned: &Planned, cx: Context) -> Result<Option<Notice>> {
    let is_hit = |it: &Use| {
        (it.kind, &it.name, it.is_read) == (&config.object.kind, &config.object.name, true)
            && (it.keys.is_empty() || it.keys.iter().any(|key| config.keys.contains(key)))
    };
    let hits: Vec<_> = uses(live.value()).into_iter().filter(is_hit).collect();
    if hits.is_empty() || config.keys.is_empty() {
        return Ok(None);
    }
    let views = cx.registry.require(live)?.observe(live, cx)?;
    let is_in = |it: &Use, role: &Option<String>| role.as_ref().is_some_and(|role| it.within.contains(role));
    let reaches = |it: &Use, role| is_in(it, role) || !views.iter().any(|view| is_in(it, &view.role));
    let (mut names, mut roles) = (Vec::new(), Vec::new());
    for view in views.iter().filter(|view| hits.iter().any(|hit| reaches(hit, &view.role))) {
        let renewed = planned.plan.steps().filter(|step| step.set == view.set.name && step.action >= Action::Restart);
        let (named, unnamed): (Vec<_>, Vec<_>) = renewed.map(|step| step.instance.as_ref()).partition(Option::is_some);
        let named: HashSet<_> = named.into_iter().flatten().collect();
        let left = view.instances.iter().filter(|instance| !named.contains(&instance.name));
        let left: Vec<_> = left.skip(if live.is_manifest() { unnamed.len() } else { 0 }).collect();
        roles.extend((!left.is_empty()).then_some(view.role.as_deref()));
        names.extend(left.into_iter().map(|instance| &instance.name));
    }
    roles.dedup();
    let (object, keys) = (&config.object, name_some(&config.keys));
    let message = format!("{object} changes {keys}, and these go on with the old values: {}", name_some(&names));
    let restart = hint::on("rollout restart", live).part(roles.pop().flatten().filter(|_| roles.is_empty()));
    Ok((!names.is_empty()).then(|| Notice::new(Reason::StaleConfig, message).with_hint(restart)))
}
