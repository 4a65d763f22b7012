//! Sets an image in every layer of a role's template that decides it.

use serde_json::{Value, json};

use super::role::Role;
use crate::model::value::{entry, items, items_mut, named, named_mut, set, text};
use crate::pod::merge::strategic_merge;
use crate::pod::template::set_image;
use crate::systems::rbg::template::{Naming, set_images};

pub struct NewImage<'a> {
    pub container: &'a str,
    pub image: &'a str,
    /// The name of every container that was met.
    pub seen: Vec<String>,
    pub matched: usize,
}

impl NewImage<'_> {
    /// With `alone`, a shared template stays as it is and the role's patch takes the image.
    pub fn set(&mut self, spec: &mut Value, role: Role, alone: bool) {
        let Some(form) = role.form() else { return };
        if let Some((component, container)) =
            self.container.split_once('/').filter(|_| form.naming == Naming::LeaderWorker)
        {
            let patch = [("leader", form.leader_patch), ("worker", form.worker_patch)]
                .into_iter()
                .find(|(name, _)| *name == component);
            let target = spec.get_mut("roles").and_then(|roles| named_mut(roles, role.name()));
            if let (Some((_, patch)), Some(target), Ok(base)) = (patch, target, role.pod_template(&form)) {
                self.add_to_patch(container, &strategic_merge(&base, role.at(patch)), patch, target);
            }
            return;
        }
        let shared = role.shared_name().filter(|_| !alone);
        if let Some(shared) = shared.and_then(|shared| named_mut(spec.get_mut("roleTemplates")?, shared)) {
            self.set_in(shared, "template");
        }
        let Some(target) = spec.get_mut("roles").and_then(|roles| named_mut(roles, role.name())) else { return };
        self.set_in(target, form.template);
        if let Some(components) = at_mut(target, form.components) {
            self.matched += set_images(components, self.container, self.image, &mut self.seen);
        }
        for patch in [form.patch, form.leader_patch, form.worker_patch] {
            at_mut(target, patch).into_iter().for_each(|patch| self.set_where_given(patch));
        }
        if let Some(old) = role.pod_template(&form).ok().filter(|_| alone && role.shared_name().is_some()) {
            self.add_to_patch(self.container, &old, form.patch, target);
        }
    }

    fn set_in(&mut self, holder: &mut Value, path: &str) {
        if let Some(template) = at_mut(holder, path) {
            self.matched += set_image(template, self.container, self.image, &mut self.seen);
        }
    }

    /// A patch that gives no image leaves it to the template below.
    fn set_where_given(&mut self, patch: &mut Value) {
        for list in ["/spec/containers", "/spec/initContainers"] {
            for container in patch.pointer_mut(list).map(items_mut).unwrap_or_default() {
                let is_meant = self.container == "*" || container["name"] == self.container;
                if let Some(image) = container.get_mut("image").filter(|_| is_meant) {
                    *image = json!(self.image);
                    self.matched += 1;
                }
            }
        }
    }

    /// `old` is the template that the patch at `patch` now leads to.
    fn add_to_patch(&mut self, container: &str, old: &Value, patch: &str, target: &mut Value) {
        let mut new = old.clone();
        self.matched += set_image(&mut new, container, self.image, &mut self.seen);
        for list in ["containers", "initContainers"] {
            let resolved = items(&new["spec"][list]);
            for (changed, _) in resolved.iter().zip(items(&old["spec"][list])).filter(|(new, old)| new != old) {
                let path: Vec<_> = patch.split('.').chain(["spec", list]).collect();
                let (name, patched) = (text(&changed["name"]), entry(target, &path));
                let mut entries = items(patched).to_vec();
                entries.extend(named(patched, name).is_none().then(|| json!({"name": name})));
                // A patch's order becomes that of the containers, and a new order would recreate the pods.
                entries.sort_by_key(|entry| resolved.iter().position(|each| each["name"] == entry["name"]));
                *patched = entries.into();
                named_mut(patched, name).into_iter().for_each(|entry| set(entry, &["image"], json!(self.image)));
            }
        }
    }
}

/// The value at a dotted path, if it is there.
fn at_mut<'a>(root: &'a mut Value, path: &str) -> Option<&'a mut Value> {
    path.split('.').try_fold(root, |parent, key| parent.get_mut(key)).filter(|value| !value.is_null())
}
