//! What another version, or another definition, does to a set.

use serde_json::{Value, json};

use super::api::label;
use super::catalog::{self, fits};
use super::derive::{Derivation, exchanged};
use super::mutable::same_image;
use super::operator::Operator;
use super::parts::unmodelled;
use super::spec::containers_mut;
use crate::model::diff;
use crate::model::value::{entry, items, named, named_mut, remove, set, text, visit_mut};
use crate::sim::End;

const AGENTS: [&str; 2] = ["kbagent", "kbagent-worker"];
const CONTAINER_LISTS: [&str; 2] = ["initContainers", "containers"];

/// The part of a set's spec, beside its template, that comes from the definition.
pub fn defined_fields(definition: &Value, operator: &Operator) -> Value {
    let actions = if operator.traits.has_stop { "lifecycleActions" } else { "membershipReconfiguration" };
    let mut spec = json!({
        "memberUpdateStrategy": definition["updateStrategy"],
        actions: {"switchover": definition["lifecycleActions"]["switchover"]},
    });
    for field in ["roles", "minReadySeconds", "podManagementPolicy", "podUpdatePolicy", "podUpgradePolicy"] {
        set(&mut spec, &[field], definition[field].clone());
    }
    spec
}

impl Derivation<'_> {
    /// Makes the differences between the two definitions on the set, and leaves all that KubeBlocks has added.
    pub fn definition(&mut self) {
        if self.earlier.name == self.catalog.name || self.basis.is_null() {
            return;
        }
        let (Some(old), Some(new)) = (self.earlier.definition, self.catalog.definition) else {
            let unread = if self.earlier.definition.is_none() { &self.earlier.name } else { &self.catalog.name };
            return self.note(catalog::unknown(format!("componentDef changes, and {unread:?} was not read")));
        };
        let [before, after] = [old, new].map(|definition| defined_fields(definition, self.operator));
        for (field, value) in after.as_object().into_iter().flatten().filter(|(field, value)| before[field] != **value)
        {
            self.put(&[field], value);
        }
        let pod = entry(&mut self.set, &["spec", "template", "spec"]);
        move_fields(pod, &old["runtime"], &new["runtime"]);
        // The agent has its actions in its variables, and every container those that refer to a Secret.
        let (old_extras, extras) = (added_by_operator(old), added_by_operator(new));
        if let Some(first) = pod.pointer_mut("/containers/0").filter(|_| !diff::same(&old_extras, &extras)) {
            let marker = json!({"name": "(actions or variables of the definition)", "value": self.catalog.name});
            first["env"] = exchanged(&first["env"], &[], &[marker]);
        }
        let labels = entry(&mut self.set, &["spec", "template", "metadata", "labels"]);
        set(labels, &[label::DEFINITION], json!(self.catalog.name));
    }

    pub fn version(&mut self) {
        let running = self.set["metadata"]["annotations"][label::SERVICE_VERSION].as_str();
        let running = running.unwrap_or(text(&self.basis["serviceVersion"])).to_owned();
        let (version, is_redefined) = (text(&self.wanted["serviceVersion"]), self.earlier.name != self.catalog.name);
        if version.is_empty() && self.is_changed("serviceVersion") {
            let message = format!(
                "without a serviceVersion the latest one of {} is taken, which is not known",
                self.catalog.name
            );
            return self.note(catalog::unknown(message));
        }
        if version.is_empty() || !(is_redefined || (self.is_due("serviceVersion") && version != running)) {
            return;
        }
        let images = match self.catalog.images(version) {
            Ok(images) => images,
            Err(failure) => return self.note(failure),
        };
        set(&mut self.set, &["metadata", "annotations", label::SERVICE_VERSION], json!(version));
        set(&mut self.set, &["spec", "template", "metadata", "labels", label::SERVICE_VERSION], json!(version));
        let agent = self.catalog.action_image(&images);
        for container in self.set.pointer_mut("/spec/template").into_iter().flat_map(containers_mut) {
            let name = text(&container["name"]);
            let defined = || self.catalog.container(name)?["image"].as_str();
            let image = if AGENTS.contains(&name) { agent } else { images.get(name).copied().or_else(defined) };
            // The operator may rewrite registries, so an image that is the same but for that stays.
            if let Some(image) = image.filter(|image| !same_image(image, text(&container["image"]))) {
                set(container, &["image"], json!(image));
            }
        }
    }

    /// The `images` of an instance template, which may have a version of its own.
    pub fn template_images(&self, wanted: &Value) -> Result<Value, End> {
        let (name, version) = (text(&wanted["name"]), text(&wanted["serviceVersion"]));
        let earlier = named(&self.basis["instances"], name).unwrap_or(&Value::Null);
        let pattern = text(&wanted["compDef"]);
        if earlier["compDef"] != pattern && !fits(pattern, &self.catalog.name) {
            return Err(End::Unknown(unmodelled(&format!("instances[{name}].compDef"))));
        }
        let running =
            named(&self.set["spec"]["instances"], name).filter(|_| text(&earlier["serviceVersion"]) == version);
        if running.is_some() || version.is_empty() {
            return Ok(running.map(|template| template["images"].clone()).unwrap_or_default());
        }
        let pod = &self.set["spec"]["template"]["spec"];
        let containers = || CONTAINER_LISTS.iter().flat_map(|list| items(&pod[list]));
        let mut images = self.catalog.images(version)?;
        images
            .retain(|name, image| containers().any(|it| it["name"] == *name && !same_image(text(&it["image"]), image)));
        // KubeBlocks leaves out an image that equals the definition's, although the set may run another.
        let is_left_out = |(name, image): (&&str, &&str)| {
            self.catalog.container(name).is_none_or(|container| container["image"] == *image)
        };
        if images.iter().any(is_left_out) {
            return Err(End::Unknown(unmodelled(&format!("instances[{name}].serviceVersion"))));
        }
        Ok(json!(images))
    }
}

/// Gives a pod spec or a container each field in which `new` differs from `old`.
fn move_fields(holder: &mut Value, old: &Value, new: &Value) {
    let keys = [old, new].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
    for key in keys.collect::<std::collections::BTreeSet<_>>().into_iter().filter(|key| old[key] != new[key]) {
        let is_named = |list: &Value| items(list).first().is_some_and(|item| item["name"].is_string());
        if CONTAINER_LISTS.contains(&key.as_str()) {
            let without = |list: &Value, others: &Value| -> Vec<_> {
                items(list).iter().filter(|it| named(others, text(&it["name"])).is_none()).cloned().collect()
            };
            let mut list = exchanged(&holder[key], &without(&old[key], &new[key]), &without(&new[key], &old[key]));
            for before in items(&old[key]) {
                let name = text(&before["name"]);
                if let Some((container, after)) = named_mut(&mut list, name).zip(named(&new[key], name)) {
                    move_fields(container, before, after);
                }
            }
            set(holder, &[key], list);
        } else if is_named(&old[key]) || is_named(&new[key]) {
            holder[key] = exchanged(&holder[key], items(&old[key]), items(&new[key]));
        } else if key != "image" {
            holder[key] = new[key].clone();
        }
    }
}

/// What KubeBlocks builds into the pod from a definition, beside its runtime and its images.
fn added_by_operator(definition: &Value) -> Value {
    let mut actions = definition["lifecycleActions"].clone();
    actions
        .as_object_mut()
        .into_iter()
        .flat_map(|all| all.values_mut())
        .for_each(|it| drop(remove(it, &["exec", "image"])));
    let is_secret =
        |variable: &&Value| ["credentialVarRef", "secretKeyRef"].iter().any(|it| variable["valueFrom"][it].is_object());
    let mut secrets: Value = items(&definition["vars"]).iter().filter(is_secret).cloned().collect();
    visit_mut(&mut secrets, "*.valueFrom.credentialVarRef", &mut |reference| drop(remove(reference, &["compDef"])));
    let mounted = ["configs", "scripts"].iter().flat_map(|list| items(&definition[list]));
    let mounted: Value = mounted.map(|it| json!([it["name"], it["volumeName"], it["defaultMode"]])).collect();
    json!([actions, secrets, mounted])
}
