//! A group's controller at work: it writes each role's set, and steers those from wave to wave.

use serde_json::{Value, json};

use super::api::{Api, Operator, PROFILE};
use super::coordination::{Progress, Rule, holder, steer};
use super::group;
use super::parts::{Group, Part, adapter, is_webhook_on, webhook_refusal};
use super::role::{Role, TEMPLATE_FIELDS, depths};
use super::set::describe_change;
use super::set_spec::{Pattern, SetSpec};
use super::simulation::Simulation;
use crate::model::value::{count, items, remove, text};
use crate::model::{
    Action, FieldChange, FieldPath, IntOrString, Notice, Object, Reason, Result, Rounding, Step, diff, hint,
};
use crate::sim::hold::Hold;
use crate::sim::{Counts, End, Id, Loaded, OneStep, Reconciler, SetForecast, Steering, World};

/// Marks on a group that change its pods' scheduling in ways that are not modelled.
const SCHEDULING_ANNOTATIONS: [&str; 3] = [
    "rbg.workloads.x-k8s.io/group-gang-scheduling",
    "rbg.workloads.x-k8s.io/group-exclusive-topology",
    "rolebasedgroup.workloads.x-k8s.io/exclusive-topology",
];

struct Rollout<'a> {
    group: Group<'a>,
    children: Vec<Child<'a>>,
    /// Why the last reconcile did not get to every role.
    halt: Option<End>,
    /// Whether the group was recreated whole, because of a role's restart policy.
    is_recreated: bool,
    /// The roles' positions in `children`, each with its depth among the dependencies.
    order: Vec<(usize, usize)>,
    warnings: Vec<Notice>,
}

/// One set of a group, whatever its kind.
struct Child<'a> {
    part: Part<'a>,
    set: Id,
    /// The desired spec, if it is an instance set.
    spec: Option<SetSpec>,
    /// What the role itself asks for.
    own: Steering,
    /// Whether the group has written the role's spec to the set, or deleted the set.
    is_reached: bool,
    /// How many were ready when the last wave ended. A surge may then rise past the count, and the group sees the moment between.
    were_ready: Option<usize>,
    /// How many pods the group adds to a set that cannot surge by itself.
    surge: usize,
    /// Whether a skew moves its partition up and down while pods come back.
    is_raced: bool,
    unknown: Option<End>,
}

pub fn load<'a>(group: Group<'a>, world: &mut World<'a>) -> Loaded<'a> {
    let parts = group.parts()?;
    let webhook = webhook_refusal(&group, parts.iter());
    let doubt = webhook.clone().filter(|_| is_webhook_on(&group).is_none());
    let doubt = doubt.map(|notice| Notice { message: format!("if it runs, {}", notice.message), ..notice });
    let warnings = scaling_race(parts.iter(), &group).into_iter().chain(doubt).collect();
    let depths = depths(group.roles());
    let refusal = webhook
        .filter(|_| is_webhook_on(&group) == Some(true))
        .or(depths.as_ref().err().cloned())
        .or_else(|| group.rules.iter().find_map(Rule::invalidity))
        .or_else(|| parts.iter().find_map(|part| part.refusal.clone()));
    world.refuse(not_modelled(&group).map(End::Unknown).or(refusal.map(End::Rejected)));
    let depths = depths.unwrap_or_default();
    let depth = |at: usize| Some((at, *depths.get(parts[at].role?.name())?));
    let mut order: Vec<_> = (0..parts.len()).filter_map(depth).collect();
    order.sort_by_key(|&(at, depth)| (depth, &parts[at].role_name));
    let is_stateful = |set: &&Object| set.is(&group.operator.api.set) && Pattern::of(set) == Pattern::Stateful;
    let shares_timer = parts.iter().filter_map(|part| part.live.as_ref()).filter(is_stateful).count() > 1;
    let children =
        parts.into_iter().map(|part| Child::load(part, &group, shares_timer, world)).collect::<Result<_>>()?;
    Ok(Box::new(Rollout { group, children, halt: None, is_recreated: false, order, warnings }))
}

impl<'a> Child<'a> {
    fn load(part: Part<'a>, group: &Group, shares_timer: bool, world: &mut World<'a>) -> Result<Self> {
        let (live, is_own) = (part.live.as_ref(), |set: &&Object| set.is(&group.operator.api.set));
        let set = match live.or(part.desired.as_ref()) {
            Some(set) if is_own(&set) => {
                let spec = group.spec(&part, set)?;
                world.load_with(live, |world| Simulation::load_role(spec, live.is_some(), shares_timer, world))?
            }
            Some(set) => world.load(live, set)?,
            None => world.load_with(None, |world| {
                world.declare(SetForecast::empty(&part.set_name, group.operator.name));
                Ok(Box::new(OneStep::default()))
            })?,
        };
        world.defer(set);
        if group.rules.iter().any(|rule| rule.awaits_scheduling(&part.role_name)) {
            world.doubt(set, |action| action == Action::Create);
        }
        let spec = part.desired.as_ref().filter(is_own).map(|set| group.spec(&part, set)).transpose()?;
        let limit =
            |field| IntOrString::from_value(&part.role.filter(|it| it.has_foreign_workers())?.strategy()[field]);
        let (partition, max_unavailable) = (limit("partition"), limit("maxUnavailable"));
        let own = Steering { replicas: part.replicas, partition, max_unavailable, cause: None };
        let own = spec.as_ref().map_or(own, SetSpec::steering);
        let unknown = part.unknown.clone().map(End::Unknown);
        Ok(Self { part, set, spec, own, is_reached: false, were_ready: None, surge: 0, is_raced: false, unknown })
    }

    /// A set of which nothing is known is taken to hold nobody up.
    fn counts(&self, world: &World) -> Option<Counts> {
        let all = self.own.replicas;
        let finished = Counts {
            desired: all,
            existing: all,
            reported: all,
            pods: all,
            ready: all,
            updated: all,
            has_two_revisions: false,
        };
        if self.part.unknown.is_some() { Some(finished) } else { world.counts(self.set) }
    }

    /// What its status tells the rules. A StatefulSet counts a pod as updated only once the old one has gone.
    fn reported(&self, world: &World) -> Counts {
        let counts = self.counts(world).unwrap_or_default();
        let going = if self.is_raced { world.steps_in_flight(self.set).count() } else { 0 };
        Counts { updated: counts.updated.saturating_sub(going), ..counts }
    }

    /// Whether the roles that depend on this one may go on.
    fn is_ready(&self, world: &World) -> bool {
        // Such a set is asked whether all that exist are ready, which holds for one that has just been made.
        if self.part.role.is_some_and(Role::has_foreign_workers) {
            return self.counts(world).is_some_and(|now| now.ready == now.existing);
        }
        let has_reached =
            |now: Counts| self.were_ready.is_some_and(|before| (before..now.ready).contains(&now.desired));
        self.surge > 0 || self.counts(world).is_some_and(|now| now.ready == now.desired || has_reached(now))
    }

    /// The group writes the set, or deletes it. Says whether that changes anything.
    fn write(&mut self, steering: Steering, group: &Group, world: &mut World) -> Result<bool> {
        let is_first = !std::mem::replace(&mut self.is_reached, true);
        match &self.part.desired {
            Some(desired) if is_first => world.write(self.set, desired)?,
            None if is_first && self.part.live.is_some() => {
                world.delete(self.set, FieldPath::from("spec.roles").key(&self.part.role_name))
            }
            _ => {}
        }
        if let Some(role) =
            self.part.role.filter(|role| is_first && role.is_partitioned() && self.part.desired.is_some())
        {
            self.doubt_skew(role, group, world);
        }
        let needs_help = |role: &Role| role.is_partitioned() && !role.has_foreign_workers();
        let steering = match self.part.role.filter(|role| needs_help(role) && self.part.desired.is_some()) {
            Some(role) => self.by_partition(role, steering, is_first, group, world),
            None => steering,
        };
        Ok(world.steer(self.set, steering)? || is_first)
    }

    /// Where the group paces a set by its partition alone, runs differ, and some take updated instances back.
    fn doubt_skew(&mut self, role: Role, group: &Group, world: &mut World) {
        let (name, replicas, counts) = (role.name(), self.part.replicas, world.counts(self.set).unwrap_or_default());
        let (rolls, grows) =
            (counts.existing - counts.updated > floor(role, replicas, group), counts.existing < replicas);
        let is_skewed = group.rules.iter().any(|rule| rolls && rule.skews(name));
        let is_stepped = group.rules.iter().any(|rule| grows && rule.scales(name));
        if is_skewed || (is_stepped && (rolls || role.has_foreign_workers())) {
            self.is_raced = !is_stepped && !role.has_foreign_workers();
            let what = format!("maxSkew for role {name}, which runs as a {},", role.kind());
            self.unknown = (!self.is_raced).then(|| End::not_modelled(what));
            world.doubt(self.set, |_| true);
        }
    }

    /// Such a set cannot surge, so the group raises its count, and lowers it as the old pods run out.
    fn by_partition(
        &mut self,
        role: Role,
        order: Steering,
        is_first: bool,
        group: &Group,
        world: &mut World,
    ) -> Steering {
        let (name, replicas, counts) = (role.name(), self.part.replicas, world.counts(self.set).unwrap_or_default());
        let partition = floor(role, replicas, group);
        let old = counts.existing - counts.updated;
        let extra = |surge: usize| surge.min(old.saturating_sub(1));
        // A partition from a rule, which a skew also is, takes the place of the surge.
        let is_paced = group.rules.iter().any(|rule| rule.skews(name) || rule.partition(name, replicas).is_some());
        if is_first && self.unknown.is_none() && !is_paced {
            let surge = role.limit("maxSurge", replicas);
            let is_whole = [counts.existing, old] == [replicas; 2];
            let is_resting = old <= replicas && counts.existing == replicas + extra(surge);
            let is_plain = counts.ready == counts.existing && (is_whole || is_resting) && !group.steers(name);
            let goes_singly =
                role.limit("maxUnavailable", replicas) < 2 || !self.part.desired.as_ref().is_some_and(keeps_budget);
            if old > 0 && is_plain && goes_singly {
                self.surge = surge;
            } else if old > partition && surge > 0 {
                let message = format!(
                    "maxSurge of role {name}, a {}, is modelled only for ready pods whose count stays",
                    role.kind()
                );
                self.unknown = Some(End::Unknown(Notice::new(Reason::FieldNotModelled, message)));
                world.doubt(self.set, |_| true);
            }
        }
        let extra = extra(self.surge);
        // No old pod goes before the extra ones are ready.
        let partition =
            if extra > 0 && old == replicas && counts.ready < replicas + extra { replicas } else { partition };
        let paced = order.partition.filter(|_| self.is_raced).map_or(0, |it| it.of(replicas, Rounding::Up));
        let cause = (self.surge > 0).then_some("rolloutStrategy.rollingUpdate.maxSurge");
        Steering {
            replicas: if self.unknown.is_some() { replicas } else { order.replicas } + extra,
            partition: Some(IntOrString::Count(partition.max(paced))),
            max_unavailable: None,
            cause,
        }
    }
}

/// The highest partition that the role or a rule asks for.
fn floor(role: Role, replicas: usize, group: &Group) -> usize {
    let by_rules = group.rules.iter().filter_map(|rule| rule.partition(role.name(), replicas));
    by_rules.fold(role.limit("partition", replicas), usize::max)
}

fn keeps_budget(set: &Object) -> bool {
    set.value().pointer("/spec/updateStrategy/rollingUpdate/maxUnavailable").is_some()
}

impl Reconciler for Rollout<'_> {
    /// It sees each set's status from before its own writes.
    fn reconcile(&mut self, world: &mut World) -> Result<bool> {
        let changed = self.recreate_if_asked(world) | self.write_roles(world)?;
        self.children.iter_mut().for_each(|child| child.were_ready = None);
        Ok(changed)
    }

    fn finish_wave(&mut self, world: &World) -> bool {
        self.children
            .iter_mut()
            .for_each(|child| child.were_ready = world.counts(child.set).map(|counts| counts.ready));
        false
    }

    fn conclude(&self, set: Id, forecast: &mut SetForecast, world: &World) -> Result<()> {
        let Some(child) = self.children.iter().find(|child| child.set == set) else { return Ok(()) };
        let (part, group, steps) = (&child.part, &self.group, world.steps(set).collect::<Vec<_>>());
        describe_role(part, child.spec.as_ref(), child.is_reached, group, &steps, forecast);
        child.unknown.iter().for_each(|end| forecast.end = end.clone());
        let is_behind = child.counts(world).is_some_and(|counts| counts.desired != child.own.replicas);
        let is_due = is_behind || (!child.is_reached && group::difference(part, group)?.is_some());
        if let Some(halt) = self.halt.clone().filter(|_| is_due) {
            forecast.end = halt;
        } else if is_behind && forecast.end == End::Finished {
            forecast.end = End::Blocked(held_by_scaling(part));
        }
        forecast.warnings.extend(self.warnings.iter().cloned());
        if child.is_raced {
            let message =
                "under maxSkew, timing decides which pods of a StatefulSet come back old and are replaced twice";
            forecast.warnings.push(Notice::new(Reason::SkewRace, message));
        }
        add_notes(part, group, &steps, forecast);
        if self.is_recreated {
            forecast.end = recreation();
        }
        Ok(())
    }
}

impl Rollout<'_> {
    fn write_roles(&mut self, world: &mut World) -> Result<bool> {
        let wanted = self.children.iter().filter(|child| child.part.role.is_some());
        let progress = wanted.map(|it| Progress { role: &it.part.role_name, own: it.own, counts: it.reported(world) });
        let orders = steer(&self.group.rules, self.group.operator, &progress.collect::<Vec<_>>());
        let (mut changed, mut refused_at) = (false, None);
        self.halt = None;
        for &(at, depth) in &self.order {
            if refused_at.is_some_and(|refused| refused < depth) {
                return Ok(changed);
            }
            if let Some(waiting) = self.unmet_dependency(&self.children[at].part, world) {
                self.halt = Some(End::Blocked(waiting));
                return Ok(changed);
            }
            match without_budget(&self.children[at].part, orders[at].replicas, self.group.operator) {
                Some(refusal) => (self.halt, refused_at) = (Some(End::Rejected(refusal)), Some(depth)),
                None => changed |= self.children[at].write(orders[at], &self.group, world)?,
            }
        }
        for child in self.children.iter_mut().filter(|child| child.part.role.is_none() && refused_at.is_none()) {
            changed |= child.write(child.own, &self.group, world)?;
        }
        Ok(changed)
    }

    fn unmet_dependency(&self, part: &Part, world: &World) -> Option<Notice> {
        let is_excused = |other: &Child| {
            self.group.operator.api.is_v1alpha1()
                && self.group.rules.iter().any(|rule| rule.skews(&other.part.role_name))
                && other.counts(world).is_some_and(|counts| counts.has_two_revisions)
        };
        let holds_back = |name: &&str| {
            let other = self.children.iter().find(|other| other.part.role_name == *name);
            other.is_some_and(|other| !other.is_ready(world) && !is_excused(other))
        };
        let (role, dependency) = (&part.role_name, part.role?.dependencies().find(holds_back)?);
        let message =
            format!("the group changes neither role {role} nor those after it until all of {dependency} is ready");
        Some(Notice::new(Reason::Dependency, message).with_hint(hint::plugin("get", &self.group.target)))
    }

    /// One restart or deletion in a role with `RecreateRBGOnPodRestart` has every set deleted and made anew.
    fn recreate_if_asked(&mut self, world: &mut World) -> bool {
        let asks = |child: &Child| {
            child.part.role.is_some_and(Role::restarts_group)
                && world.steps_in_flight(child.set).any(|step| step.action.disrupts())
        };
        if self.is_recreated || !self.children.iter().any(asks) {
            return false;
        }
        self.is_recreated = true;
        for child in &self.children {
            world.doubt(child.set, |_| true);
            if child.spec.is_some() {
                world.delete(child.set, "restartPolicy");
            }
        }
        true
    }
}

/// The controller refuses a role that may neither take an instance down nor add one.
fn without_budget(part: &Part, replicas: usize, operator: &Operator) -> Option<Notice> {
    let role = part.role.filter(|role| role.is_modelled())?;
    let rounding = if operator.rounds_budget_down { Rounding::Down } else { Rounding::Up };
    let unavailable =
        IntOrString::from_value(&role.strategy()["maxUnavailable"]).map_or(0, |amount| amount.of(replicas, rounding));
    (unavailable == 0 && role.limit("maxSurge", replicas) == 0).then(|| {
        role.refusal("has a maxUnavailable and a maxSurge that both come to 0")
            .with_hint("give one as a number above 0")
    })
}

fn not_modelled(group: &Group) -> Option<Notice> {
    let desired = group.desired;
    if let Some(mismatch) = Operator::mismatch(desired, group.cx.overrides) {
        return Some(mismatch);
    }
    let live = group.live?;
    // RBG 0.6 writes no observedGeneration.
    if Api::of(live).is_v1alpha1() && live.value()["status"]["observedGeneration"].as_u64() > Some(0) {
        let message = format!("{live} is read as v1alpha1, but a release from 0.7 on runs it");
        return Some(Notice::new(Reason::VersionMismatch, message).with_hint("read and write it as v1alpha2"));
    }
    let gang = |group: &Object| {
        ["kubeScheduling", "volcanoScheduling"].map(|kind| group.value()["spec"]["podGroupPolicy"][kind].is_null())
    };
    let annotation = SCHEDULING_ANNOTATIONS.into_iter().find(|key| live.annotation(key) != desired.annotation(key));
    let field = annotation.or((gang(live) != gang(desired)).then_some("spec.podGroupPolicy"))?;
    Some(Notice::new(Reason::FieldNotModelled, format!("a change of {field} reaches every pod, and is not modelled")))
}

/// `desired` is the spec of an instance set. `is_reached` says that the group has written the set.
fn describe_role(
    part: &Part,
    desired: Option<&SetSpec>,
    is_reached: bool,
    group: &Group,
    steps: &[&Step],
    forecast: &mut SetForecast,
) {
    let of_set = std::mem::replace(&mut forecast.changes, role_changes(part));
    if let Some(desired) = desired {
        let earlier = as_asked_before(part, group);
        forecast.changes.extend(earlier.iter().flat_map(|earlier| condemned_changes(earlier, desired)));
        describe_change(earlier.as_ref(), desired, steps, forecast);
        desired.invalidity().into_iter().for_each(|end| forecast.end = end);
    } else if part.role.is_some_and(|role| role.kind() != group.operator.api.set.name) {
        forecast.changes.extend(pod_changes(part, Some(&of_set[..]).filter(|_| is_reached && part.unknown.is_none())));
    }
    forecast.ignored.extend(forecast.changes.iter().filter(|each| is_inert(each)).map(|each| each.path.clone()));
    forecast.assumptions.extend(group.assumptions.iter().cloned());
    (forecast.name, forecast.role) = (part.set_name.clone(), Some(part.role_name.clone()));
}

/// The set as the role asked for it before the change, which the set itself may be behind.
fn as_asked_before(part: &Part, group: &Group) -> Option<SetSpec> {
    let (before, live) = (part.before?, part.live.as_ref()?);
    // A presumed set was made from that role, and cannot be behind it.
    if group.is_presumed() && live.is_manifest() {
        return group.spec(part, live).ok();
    }
    group.spec(part, &group.derive(before, Some(live), part.had).ok()?.ok()?).ok()
}

fn condemned_changes(live: &SetSpec, desired: &SetSpec) -> Vec<FieldChange> {
    let [old, new] = [live, desired].map(|spec| &spec.object.value()["spec"]["scaleStrategy"]);
    diff::changes("spec.scaleStrategy", old, new)
}

/// The changes to a role outside its templates.
fn role_changes(part: &Part) -> Vec<FieldChange> {
    let whole = |from, to, action| {
        vec![FieldChange::new(FieldPath::from("spec.roles").key(&part.role_name), from, to, Some(action))]
    };
    match (part.before, part.role) {
        (Some(before), Some(role)) => diff::changes("", &settings(before, part.had), &settings(role, part.replicas)),
        (None, Some(_)) => whole(Value::Null, json!({"replicas": part.replicas}), Action::Create),
        (Some(_), None) => whole(json!({"replicas": part.had}), Value::Null, Action::Delete),
        (None, None) => Vec::new(),
    }
}

/// A role without its templates, and with the count and strategy that it has in effect.
fn settings(role: Role, replicas: usize) -> Value {
    let is_setting = |key: &str| key == "engineRuntimes" || !TEMPLATE_FIELDS.contains(&key);
    let settings = role.value.as_object().into_iter().flatten().filter(|(key, _)| is_setting(key));
    let mut fields: Value = settings.map(|(key, value)| (key, value.clone())).collect();
    remove(&mut fields, &["annotations", role.api.pattern_annotation]);
    let strategy = json!({"type": null, "rollingUpdate": role.strategy()});
    json_patch::merge(&mut fields, &json!({"replicas": replicas, "rolloutStrategy": strategy}));
    fields
}

/// The changes to the pod template of a role on another kind of set. `of_set` are that set's own.
fn pod_changes(part: &Part, of_set: Option<&[FieldChange]>) -> Vec<FieldChange> {
    let Some((before, role)) = part.before.zip(part.role) else { return Vec::new() };
    if role.has_foreign_workers() {
        return group_changes(before, role, of_set);
    }
    let [old, new] = [before, role].map(|role| role.form().and_then(|form| role.pod_template(&form).ok()));
    let root = role.form().map_or("template", |form| form.template);
    let own = diff::changes(root, &old.unwrap_or_default(), &new.unwrap_or_default());
    let Some(of_set) = of_set.filter(|_| !own.is_empty()) else { return own };
    let renamed = |change: &FieldChange| {
        Some(FieldChange { path: FieldPath::from(root).join(change.path.below("spec.template")?), ..change.clone() })
    };
    of_set.iter().filter_map(renamed).collect()
}

/// A set of leaders with workers changes nothing in place, so each field of the role does what all do together.
fn group_changes(before: Role, role: Role, of_set: Option<&[FieldChange]>) -> Vec<FieldChange> {
    let effect = of_set.into_iter().flatten().find_map(|change| change.effect);
    let own = TEMPLATE_FIELDS.into_iter().filter(|key| *key != "engineRuntimes");
    let mut changes: Vec<_> = own.flat_map(|key| diff::changes(key, &before.value[key], &role.value[key])).collect();
    if changes.is_empty() {
        changes.extend(of_set.into_iter().flatten().filter(|change| change.effect.is_some()).cloned());
    }
    changes.into_iter().map(|change| FieldChange { effect, ..change }).collect()
}

fn is_inert(change: &FieldChange) -> bool {
    change.effect.is_none() && matches!(change.path.first(), "labels" | "annotations" | "servicePorts")
}

fn add_notes(part: &Part, group: &Group, steps: &[&Step], forecast: &mut SetForecast) {
    let name = &part.role_name;
    let has = |action| steps.iter().any(|step| step.action == action);
    let (deletes, rolls) = (has(Action::Delete), has(Action::Restart) || has(Action::Recreate));
    let Some(role) = part.role else {
        let message =
            format!("the set of role {name} is no longer asked for, so all its instances are deleted at once");
        return forecast.warnings.extend(deletes.then(|| Notice::new(Reason::RoleRemoved, message)));
    };
    group.live.filter(|_| group.is_presumed()).into_iter().for_each(|live| forecast.assume_members(live));
    if let Some(rule) = group.rules.iter().find(|rule| rolls && rule.skews(name) && !forecast.changes.is_empty()) {
        let message =
            format!("maxSkew of rule {} does not bound the first wave: each role starts its full budget", rule.name);
        forecast.warnings.push(Notice::new(Reason::SkewFirstWave, message));
    }
    forecast.warnings.extend(role.missing_patch().filter(|_| part.refusal.is_none()));

    add_hold(part, role, group, forecast);
    add_adapter(part, role, group, forecast);
    add_unread_profile(part, role, group, forecast);
}

/// A partition that a rule has set cannot be promoted away.
fn add_hold(part: &Part, role: Role, group: &Group, forecast: &mut SetForecast) {
    let (name, replicas, outdated) = (&part.role_name, part.replicas, forecast.remaining.len());
    let End::Held(notice) = &mut forecast.end else { return };
    if !role.is_partitioned() && notice.code == Reason::Paused {
        return;
    }
    let by_skew = |rule: &&Rule| rule.skews(name) && outdated > role.limit("partition", replicas);
    if let Some(rule) = group.rules.iter().find(|rule| rule.partition(name, replicas) >= Some(outdated)) {
        let updated = replicas.saturating_sub(outdated);
        let message =
            format!("the partition of rule {} lets {updated} of {replicas} instances of {name} update", rule.name);
        let hint = holder(group.desired, group.after).map(|place| format!("lower that partition in {place}"));
        *notice = Notice { hint, ..Notice::new(Reason::CoordinationPartition, message) };
    } else if let Some(rule) = group.rules.iter().find(by_skew) {
        let message = format!("maxSkew of rule {} keeps {name} in step with a role that does not move on", rule.name);
        *notice = Notice::new(Reason::CoordinationSkew, message).with_hint(hint::plugin("get", &group.target));
    } else if role.is_partitioned() {
        let is_paused = Hold::recorded(group.desired.value(), Some(name)).is_some_and(|hold| hold.is_paused());
        let verb = if is_paused || outdated == replicas { "rollout resume" } else { "rollout promote" };
        notice.hint = Some(group.address(name, None).command(verb).into());
    }
}

fn add_adapter(part: &Part, role: Role, group: &Group, forecast: &mut SetForecast) {
    let Some(asked) = count(&role.value["replicas"]) else { return };
    let is_new_count = part.before.is_some_and(|before| before.value["replicas"] != asked);
    if !is_new_count || !role.has_adapter() {
        return;
    }
    let (name, replicas) = (&part.role_name, part.replicas);
    let hint =
        format!("if the count is meant: {}", group.address(name, None).command("scale").flag("--replicas", asked));
    if asked != replicas {
        forecast.ignored.push("replicas".into());
        let notice = if group.operator.adapter_reverts {
            let message =
                format!("the scaling adapter sets {name} back to {replicas} replicas, perhaps after its set has acted");
            Notice::new(Reason::Revert, message)
        } else {
            let refusal = if group.is_presumed() { ", and RBG's webhook refuses another count" } else { "" };
            Notice::new(
                Reason::AdapterOverrides,
                format!("the scaling adapter keeps {name} at {replicas} replicas{refusal}"),
            )
        };
        forecast
            .warnings
            .push(notice.with_hint(format!("give the role replicas: {replicas}; its adapter decides the count")));
    } else if let Some(adapter) =
        adapter(group.desired, role, group.after).filter(|it| it.value()["spec"]["replicas"] != asked)
    {
        forecast
            .warnings
            .push(Notice::new(Reason::AdapterStale, format!("{adapter} keeps its old count")).with_hint(hint));
    }
}

fn add_unread_profile(part: &Part, role: Role, group: &Group, forecast: &mut SetForecast) {
    let runtimes = &role.value["engineRuntimes"];
    let mut profiles = items(runtimes).iter().map(|runtime| text(&runtime["profileName"]));
    let Some(unread) = profiles.find(|name| group.after.get(&PROFILE, "", name).is_none()) else { return };
    let notice =
        |so| Notice::new(Reason::ProfileNotRead, format!("the engine runtime profile {unread} was not read, {so}"));
    if part.before.is_some_and(|before| !diff::same(&before.value["engineRuntimes"], runtimes)) {
        forecast.end = End::Unknown(notice("and engineRuntimes changes"));
    } else {
        forecast.assumptions.push(notice("and is taken as unchanged"));
    }
}

/// Seen on a live controller, the group is recreated several times over, in no fixed order.
fn recreation() -> End {
    let message = "RecreateRBGOnPodRestart turns this into deleting and recreating every set, perhaps more than once";
    End::Unknown(Notice::new(Reason::GroupRecreated, message).with_hint("change that restartPolicy first"))
}

fn held_by_scaling(part: &Part) -> Notice {
    let message = format!("role {} is scaled in step with others, and one of them is not ready", part.role_name);
    Notice::new(Reason::ScalingSkew, message)
}

/// From 0.7 on the steps are reckoned from the sets' status, which lags.
fn scaling_race<'a>(parts: impl Iterator<Item = &'a Part<'a>>, group: &Group) -> Option<Notice> {
    let in_steps = |part: &&Part| group.rules.iter().any(|rule| rule.scales(&part.role_name));
    let growing = parts.filter(in_steps).filter(|part| part.live.is_some() && part.had < part.replicas);
    let message =
        "when two coordinated roles grow, the group can set one back for a moment, and delete its new instances";
    (!group.operator.api.is_v1alpha1() && growing.count() > 1).then(|| Notice::new(Reason::ScalingRace, message))
}
