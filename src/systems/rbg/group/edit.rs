//! Requests, spelt in the fields of roles and their adapters.

use serde_json::{Value, json};

use super::coordination::{holder, rules};
use super::image::NewImage;
use super::parts::{Group, adapter, presumed_adapter};
use super::role::{Role, RunsAs};
use super::{history, webhook};
use crate::model::hint::{self, Command};
use crate::model::stored::Record;
use crate::model::value::{count, entry, items, named_mut, set};
use crate::model::{Draft, Edit, Notice, Object, Problem, Reason, Result, name_some};
use crate::pod::template::no_such_container;
use crate::sim::Context;
use crate::sim::hold::Holding;
use crate::sim::ordinal::ordinal_in;
use crate::sim::removal::HalfRemoved;
use crate::systems::rbg::api::{Api, GROUP_SET};
use crate::systems::rbg::set::{Pattern, name_victims, refuse_inner_ordinals};
use crate::systems::rbg::strategy::Controls;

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
            Edit::Image { container, image } => self.set_image(&roles, container, image, draft),
            Edit::Canary(updated) => self.on_trial(roles).into_iter().try_for_each(|role| {
                self.refuse_overridden(role, "a canary", draft)?;
                self.controls(refuse_unmodelled(role)?, draft)?.canary(*updated, draft)
            }),
            Edit::Promote(updated) => roles.into_iter().try_for_each(|role| {
                self.refuse_overridden(role, "a promotion", draft)?;
                self.controls(role, draft)?.promote(*updated, draft)
            }),
            Edit::Pause => {
                roles.into_iter().try_for_each(|role| self.controls(refuse_unmodelled(role)?, draft)?.pause(draft))
            }
            Edit::Resume => roles.into_iter().try_for_each(|role| self.controls(role, draft)?.resume(draft)),
            Edit::Undo(number) => history::undo(self, &roles, *number, draft),
            Edit::KeepForUndo => Ok(()),
        }
    }

    pub fn hold(&self, what: &Holding, draft: &mut Draft) -> Result<()> {
        let spec = self.spec(draft.current(self.holder)).clone();
        let mut roles = self.chosen(&spec).unwrap_or_default().into_iter();
        roles.try_for_each(|role| self.controls(role, draft)?.hold(what, draft))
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
            pattern: role.pattern(),
            obeys_pause: role.workload() == RunsAs::Instances,
            may_hold_all: self.may_hold_all()?,
        })
    }

    fn may_hold_all(&self) -> Result<bool> {
        let group = self.groups.first().map(|group| Group::unchanged(group, self.cx)).transpose()?;
        Ok(group.is_some_and(|group| webhook::is_on(&group) == Some(false)))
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

    fn set_image(&self, roles: &[Role], container: &str, image: &str, draft: &mut Draft) -> Result<()> {
        let mut change = NewImage { container, image, seen: Vec::new(), matched: 0 };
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
        let left = if role.pattern() == Pattern::Stateless {
            let message = "the victims and the count are two writes, so a replacement may start and be deleted again";
            draft.warn(Notice::new(Reason::TwoWrites, message));
            let generation = self.holder.meta().generation;
            let is_ours = |begun: &HalfRemoved| begun.instances == instances;
            match HalfRemoved::read(live.value())?.filter(is_ours) {
                Some(begun) if begun.generation == generation || begun.replicas == replicas => begun.replicas,
                _ => {
                    let replicas = replicas.saturating_sub(name_victims(&live, instances, draft, self.cx)?);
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
            instance.map_or(ordinal_in(name, set.name()).is_some(), |instance| instance.is_controlled_by(set))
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

fn refuse_unmodelled(role: Role) -> Result<Role> {
    let RunsAs::Other(kind) = role.workload() else { return Ok(role) };
    let message = format!("role {} runs as a {kind}, which is not modelled and may not hold", role.name());
    Err(Problem::refused(message).with_hint("name another role with --role"))
}
