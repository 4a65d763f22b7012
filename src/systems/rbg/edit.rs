//! Requests, spelt in the fields of roles and their adapters.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::api::{Api, GROUP_SET};
use super::coordination::{holder, rules};
use super::history;
use super::parts::{Group, adapter, is_webhook_on, presumed_adapter};
use super::role::Role;
use super::set::{fit, name_condemned, pause_by_flag, pause_by_partition, refuse_inner_ordinals};
use super::set_spec::Pattern;
use super::template::{Naming, set_in_components};
use crate::model::hint::{self, Command};
use crate::model::stored::Record;
use crate::model::value::{count, entry, items, items_mut, named, named_mut, set, text};
use crate::model::{Draft, Edit, Notice, Object, POD, Problem, Reason, Result, Setting, name_some};
use crate::pod::merge::strategic_merge;
use crate::pod::template::{no_such_container, set_containers};
use crate::sim::Context;
use crate::sim::hold::{Controls, HalfRemoved, Holding};
use crate::sim::ordinal::ordinal_in;

/// The roles of a group, or of the template of a set of groups.
pub struct Roles<'a> {
    /// The object that is written.
    pub holder: &'a Object,
    /// The keys down to the spec that has the roles.
    pub root: &'static [&'static str],
    /// The groups that run those roles.
    pub groups: Vec<&'a Object>,
    pub part: Option<&'a str>,
    pub cx: Context<'a>,
}

impl Roles<'_> {
    pub fn edit(&self, edit: &Edit, draft: &mut Draft) -> Result<()> {
        let spec = self.spec(draft.current(self.holder)).clone();
        let roles = self.chosen(&spec)?;
        self.make(edit, roles, draft)?;
        history::keep(self, draft)
    }

    fn make(&self, edit: &Edit, roles: Vec<Role>, draft: &mut Draft) -> Result<()> {
        match edit {
            Edit::Replicas(replicas) => self.scale(self.only(&roles)?, *replicas, draft),
            Edit::Remove { instances, replicas } => self.remove(&roles, instances, *replicas, draft),
            Edit::Container(name, setting) => self.set_containers(&roles, name, setting, draft),
            Edit::Budget(field, amount) => roles
                .into_iter()
                .try_for_each(|role| self.controls(role, draft).map(|it| it.set_budget(field, *amount, draft))),
            Edit::Canary(_) => self.on_trial(roles).into_iter().try_for_each(|role| self.control(role, edit, draft)),
            Edit::Promote(_) | Edit::Pause | Edit::Resume => {
                // A promotion of the whole group passes over a role that can have no canary.
                let is_meant = |role: &Role| {
                    !matches!(edit, Edit::Promote(_)) || self.part.is_some() || !role.is_left_to_its_set()
                };
                roles.into_iter().filter(is_meant).try_for_each(|role| self.control(role, edit, draft))
            }
            Edit::Undo(number) => history::undo(self, &roles, *number, draft),
            Edit::KeepForUndo | Edit::KeepVolumes => Ok(()),
        }
    }

    fn control(&self, role: Role, edit: &Edit, draft: &mut Draft) -> Result<()> {
        if role.is_left_to_its_set() {
            let sets = self.sets(role)?;
            if sets.is_empty() && *edit != Edit::Resume {
                return Err(Problem::refused(format!(
                    "the {} of role {} was not found, or not read",
                    role.kind(),
                    role.name()
                )));
            }
            return sets
                .iter()
                .try_for_each(|set| self.cx.registry.require(set)?.edit(set, None, edit, draft, self.cx));
        }
        let controls = self.controls(role, draft)?;
        match *edit {
            Edit::Canary(_) | Edit::Pause if !role.is_modelled() => {
                let message =
                    format!("role {} runs as a {}, which is not modelled and may not hold", role.name(), role.kind());
                Err(Problem::refused(message).with_hint("name another role with --role"))
            }
            Edit::Canary(updated) => {
                self.refuse_overridden(role, "a canary", draft).and_then(|()| controls.canary(updated, draft))
            }
            Edit::Promote(updated) => {
                self.refuse_overridden(role, "a promotion", draft).and_then(|()| controls.promote(updated, draft))
            }
            Edit::Pause if role.is_partitioned() => pause_by_partition(&controls, self.may_hold_all()?, draft),
            Edit::Pause => {
                pause_by_flag(&controls, draft);
                Ok(())
            }
            _ => controls.resume(draft),
        }
    }

    /// The role's set in each group.
    pub fn sets(&self, role: Role) -> Result<Vec<Object>> {
        let mut sets = Vec::new();
        for group in &self.groups {
            let parts = Group::unchanged(group, self.cx)?.parts()?.into_iter();
            sets.extend(parts.filter(|part| part.role_name == role.name()).filter_map(|part| part.live));
        }
        Ok(sets)
    }

    pub fn hold(&self, what: &Holding, draft: &mut Draft) -> Result<()> {
        let spec = self.spec(draft.current(self.holder)).clone();
        let mut roles = self.chosen(&spec).unwrap_or_default().into_iter();
        let may_hold_all = self.may_hold_all()?;
        roles.try_for_each(|role| {
            self.controls(role, draft)?.hold(what, draft, |hold, count| fit(hold, count, role.pattern(), may_hold_all))
        })
    }

    pub fn spec<'v>(&self, holder: &'v Value) -> &'v Value {
        self.root.iter().fold(holder, |parent, key| &parent[key])
    }

    pub fn role_mut<'d>(&self, role: Role, draft: &'d mut Draft) -> Option<&'d mut Value> {
        named_mut(entry(draft.edit(self.holder), self.root).get_mut("roles")?, role.name())
    }

    pub fn command(&self, verb: &str, role: Option<&str>) -> Command {
        hint::on(verb, self.holder).part(role)
    }

    /// The named role, or all.
    pub fn chosen<'v>(&self, spec: &'v Value) -> Result<Vec<Role<'v>>> {
        let all = Role::all(Api::of(self.holder), spec);
        let chosen: Vec<_> = all.clone().filter(|role| self.part.is_none_or(|part| role.name() == part)).collect();
        match self.part.filter(|_| chosen.is_empty()) {
            None => Ok(chosen),
            Some(part) => Err(Problem::error(format!("{} has no role named {part:?}", self.holder))
                .with_hint(format!("it has: {}", name_some(all.map(Role::name))))),
        }
    }

    pub fn controls<'v>(&'v self, role: Role<'v>, draft: &Draft) -> Result<Controls<'v>> {
        let listed = items(&self.spec(draft.current(self.holder))["roles"]);
        let index = listed.iter().position(|each| each["name"] == role.name()).unwrap_or(listed.len());
        Ok(Controls {
            holder: self.holder,
            anchor: format!("/{}/roles/{index}", self.root.join("/")),
            keys: &["rolloutStrategy", "rollingUpdate"],
            part: Some(role.name()),
            replicas: self.replicas(role, draft)?,
            kept_by: role.pattern().kept_by(),
        })
    }

    fn may_hold_all(&self) -> Result<bool> {
        let group = self.groups.first().map(|group| Group::unchanged(group, self.cx)).transpose()?;
        Ok(group.is_some_and(|group| is_webhook_on(&group) == Some(false)))
    }

    fn only<'v>(&self, roles: &[Role<'v>]) -> Result<Role<'v>> {
        match roles {
            [role] => Ok(*role),
            _ => Err(Problem::usage(format!("{} has {} roles, each with its own count", self.holder, roles.len()))
                .with_hint(format!("pick one with --role: {}", name_some(roles.iter().map(|role| role.name()))))),
        }
    }

    /// The roles whose templates this command changes; if there are none, all.
    fn on_trial<'v>(&self, roles: Vec<Role<'v>>) -> Vec<Role<'v>> {
        let is_changed = |role: &Role| {
            let old = Role::find(role.api, self.spec(self.holder.value()), role.name());
            old.is_some_and(|old| !old.has_templates_of(*role))
        };
        if roles.iter().any(is_changed) { roles.into_iter().filter(is_changed).collect() } else { roles }
    }

    /// The count in effect, with the edits so far.
    fn replicas(&self, role: Role, draft: &Draft) -> Result<usize> {
        let Some(group) = self.groups.first() else { return Ok(count(&role.value["replicas"]).unwrap_or(1)) };
        let written = adapter(group, role, self.cx.snapshot).filter(|each| draft.current(each) != each.value());
        match written.and_then(|adapter| count(&draft.current(adapter)["spec"]["replicas"])) {
            Some(replicas) => Ok(replicas),
            None => Group::unchanged(group, self.cx)?.replicas(role, self.cx.snapshot),
        }
    }

    /// A rule's partition replaces the role's own.
    fn refuse_overridden(&self, role: Role, what: &str, draft: &Draft) -> Result<()> {
        for group in &self.groups {
            let (group, name) = (Object::from_value(draft.current(group))?, role.name());
            let overriding =
                rules(&group, self.cx.snapshot)?.into_iter().find(|rule| rule.partition(name, 0).is_some());
            if let Some((rule, place)) = overriding.zip(holder(&group, self.cx.snapshot)) {
                let message =
                    format!("rule {} sets the partition of role {name}, and would override {what}", rule.name);
                return Err(Problem::refused(message).with_hint(format!("change that rule's partition in {place}")));
            }
        }
        Ok(())
    }

    fn set_containers(&self, roles: &[Role], container: &str, setting: &Setting, draft: &mut Draft) -> Result<()> {
        let mut change = ContainerEdit { container, setting, seen: Vec::new(), matched: 0 };
        let spec = entry(draft.edit(self.holder), self.root);
        roles.iter().for_each(|&role| change.set(spec, role, self.part.is_some()));
        let holder = self.part.map_or(self.holder.to_string(), |role| format!("role {role} of {}", self.holder));
        if change.matched == 0 { Err(no_such_container(holder, container, &change.seen)) } else { Ok(()) }
    }

    /// An adapter takes the count. The role takes it where no adapter would pass it on for good.
    fn scale(&self, role: Role, replicas: usize, draft: &mut Draft) -> Result<()> {
        let adapters: Vec<_> = self.groups.iter().filter_map(|group| adapter(group, role, self.cx.snapshot)).collect();
        if let [group] = self.groups[..]
            && adapters.is_empty()
            && role.has_adapter()
            && Group::unchanged(group, self.cx)?.is_presumed()
        {
            let presumed = presumed_adapter(group, role, self.replicas(role, draft)?)?;
            set(draft.edit(&presumed), &["spec", "replicas"], json!(replicas));
            return Ok(());
        }
        let none_passes_it_on = adapters.iter().all(|adapter| adapter.value()["spec"]["replicas"] == replicas);
        let needs_role = self.holder.is(&GROUP_SET) || (none_passes_it_on && self.replicas(role, draft)? != replicas);
        if let Some(role) = needs_role.then(|| self.role_mut(role, draft)).flatten() {
            set(role, &["replicas"], json!(replicas));
        }
        adapters.into_iter().for_each(|adapter| set(draft.edit(adapter), &["spec", "replicas"], json!(replicas)));
        Ok(())
    }

    fn remove(&self, roles: &[Role], instances: &[String], asked: Option<usize>, draft: &mut Draft) -> Result<()> {
        let (role, live) = self.owner_of(roles, instances)?;
        let replicas = self.replicas(role, draft)?;
        if role.is_left_to_its_set() {
            let edit = Edit::Remove {
                instances: instances.to_vec(),
                replicas: Some(asked.unwrap_or(replicas.saturating_sub(instances.len()))),
            };
            return self.cx.registry.require(&live)?.edit(&live, None, &edit, draft, self.cx);
        }
        let left = if role.pattern() == Pattern::Stateless {
            let message = "the names and the count are two writes, so a replacement may start and be deleted again";
            draft.warn(Notice::new(Reason::TwoWrites, message));
            let generation = self.holder.meta().generation;
            let is_ours = |begun: &HalfRemoved| begun.instances == instances;
            match HalfRemoved::read(live.value())?.filter(is_ours) {
                Some(begun) if begun.generation == generation || begun.replicas == replicas => begun.replicas,
                _ => {
                    let replicas = replicas.saturating_sub(name_condemned(&live, instances, draft, self.cx)?);
                    HalfRemoved { instances: instances.to_vec(), replicas, generation }.write(draft.edit_first(&live));
                    replicas
                }
            }
        } else {
            let restart = self.command("rollout restart", Some(role.name()));
            refuse_inner_ordinals(&live, replicas, instances, asked, restart)?
        };
        self.scale(role, asked.unwrap_or(left), draft)
    }

    /// The one role, with its set, that has all these instances.
    fn owner_of<'v>(&self, roles: &[Role<'v>], instances: &[String]) -> Result<(Role<'v>, Object)> {
        let [group] = self.groups[..] else {
            let message =
                format!("the groups of {} share their counts, so no one instance can be removed", self.holder);
            return Err(Problem::refused(message).with_hint("to replace one, use rollout restart with --instance"));
        };
        let has = |set: &Object, name: &String| {
            let instance = self.cx.snapshot.get(&Api::of(group).instance, group.namespace(), name);
            let is_its_pod = self
                .cx
                .snapshot
                .get(&POD, group.namespace(), name)
                .is_some_and(|pod| self.cx.snapshot.owner_chain(pod).owners.iter().any(|it| it.uid() == set.uid()));
            instance.map_or(
                ordinal_in(name, set.name()).is_some() || (is_its_pod && !set.is(&Api::of(group).set)),
                |instance| instance.is_controlled_by(set),
            )
        };
        let found = Group::unchanged(group, self.cx)?.parts()?.into_iter().find_map(|part| {
            let role = roles.iter().find(|role| role.name() == part.role_name)?;
            let had = |set: &Object| {
                HalfRemoved::read(set.value()).ok().flatten().is_some_and(|it| it.instances == instances)
            };
            Some((*role, part.live.filter(|set| had(set) || instances.iter().all(|name| has(set, name)))?))
        });
        let message = format!("no one role of {group} has {}", name_some(instances));
        found.ok_or_else(|| Problem::error(message).with_hint(self.command("get", None)))
    }
}

pub struct ContainerEdit<'a> {
    pub container: &'a str,
    pub setting: &'a Setting,
    /// The name of every container that was met.
    pub seen: Vec<String>,
    pub matched: usize,
}

impl ContainerEdit<'_> {
    /// With `alone`, a shared template stays as it is and the role's patch takes the setting.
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
                self.add_to_patch(container, &strategic_merge(base.clone(), role.at(patch)), patch, target);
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
            self.matched += set_in_components(components, self.container, self.setting, &mut self.seen);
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
            self.matched += set_containers(template, self.container, self.setting, &mut self.seen);
        }
    }

    /// A patch that does not give the field leaves it to the template below.
    fn set_where_given(&mut self, patch: &mut Value) {
        for list in ["/spec/containers", "/spec/initContainers"] {
            for container in patch.pointer_mut(list).map(items_mut).unwrap_or_default() {
                let is_meant = self.container == "*" || container["name"] == self.container;
                if is_meant && self.setting.is_given_in(container) {
                    self.setting.apply(container);
                    self.matched += 1;
                }
            }
        }
    }

    /// `old` is the template that the patch at `patch` now leads to.
    fn add_to_patch(&mut self, container: &str, old: &Value, patch: &str, target: &mut Value) {
        let mut new = old.clone();
        self.matched += set_containers(&mut new, container, self.setting, &mut self.seen);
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
                named_mut(patched, name).into_iter().for_each(|entry| self.patch_container(entry, changed));
            }
        }
    }

    /// `wanted` is the container that the patch is to lead to.
    fn patch_container(&self, patch: &mut Value, wanted: &Value) {
        self.setting.apply(patch);
        if let Setting::Env(name, value) = self.setting {
            let mut env = items(&patch["env"]).to_vec();
            let listed = items(&wanted["env"]).iter().enumerate().rev();
            let places: HashMap<_, _> = listed.map(|(place, it)| (&it["name"], place)).collect();
            env.sort_by_key(|variable| places.get(&variable["name"]).copied());
            env.extend(value.is_none().then(|| json!({"name": name, "$patch": "delete"})));
            set(patch, &["env"], env.into());
        }
    }
}

/// The value at a dotted path, if it is there.
fn at_mut<'a>(root: &'a mut Value, path: &str) -> Option<&'a mut Value> {
    path.split('.').try_fold(root, |parent, key| parent.get_mut(key)).filter(|value| !value.is_null())
}
