//! A group's roles, each beside the set that it has and should have, and what RBG's webhook refuses of them.

use serde_json::json;

use super::api::{ADAPTER, Address, Api, GROUP, Operator, TemplatePaths, WEBHOOK, WEBHOOK_GATE, WEBHOOK_NAME};
use super::coordination::{self, Rule};
use super::derive::{Derivation, set_kind};
use super::role::Role;
use super::set_spec::SetSpec;
use super::workloads::WORKLOADS;
use crate::model::value::count;
use crate::model::{FieldPath, IntOrString, Notice, Object, Query, Reason, Result, Rounding, Snapshot, diff};
use crate::pod::template::replica_count;
use crate::sim::Context;

/// A group before and after a change.
pub struct Group<'a> {
    pub operator: &'static Operator,
    pub assumptions: Vec<Notice>,
    pub live: Option<&'a Object>,
    pub desired: &'a Object,
    /// What commands name: the group, or the set of groups above it.
    pub target: crate::model::ObjectRef,
    pub rules: Vec<Rule>,
    pub after: &'a Snapshot,
    pub cx: Context<'a>,
}

/// One set of a group.
#[derive(Default)]
pub struct Part<'a> {
    pub role_name: String,
    pub set_name: String,
    /// The role before and after the change. Without the latter the set is deleted.
    pub before: Option<Role<'a>>,
    pub role: Option<Role<'a>>,
    /// The set that exists or, for a manifest, that would.
    pub live: Option<Object>,
    /// Nothing if the role is removed, not modelled or refused.
    pub desired: Option<Object>,
    pub refusal: Option<Notice>,
    /// Why nothing can be said about the set.
    pub unknown: Option<Notice>,
    /// The count before and after the change, wherever that is decided.
    pub had: usize,
    pub replicas: usize,
}

/// The sets that a group owns.
pub fn sets_of<'a>(group: &'a Object, snapshot: &'a Snapshot) -> Vec<&'a Object> {
    let kinds = [&Api::of(group).set].into_iter().chain(WORKLOADS.iter().map(|workload| workload.kind));
    kinds.flat_map(|kind| snapshot.children(group, kind)).collect()
}

/// The role's adapter, if it has taken charge of the count.
pub fn adapter<'a>(group: &Object, role: Role, snapshot: &'a Snapshot) -> Option<&'a Object> {
    let found = snapshot.get(&ADAPTER, group.namespace(), &format!("{}-{}", group.name(), role.name()))?;
    (role.has_adapter() && found.value()["status"]["phase"] == "Bound").then_some(found)
}

/// The adapter that a group has made for a role, where the snapshot does not have it.
pub fn presumed_adapter(group: &Object, role: Role, replicas: usize) -> Result<Object> {
    Object::from_value(&json!({
        "apiVersion": group.api_version(),
        "kind": ADAPTER.name,
        "metadata": {"name": format!("{}-{}", group.name(), role.name()), "namespace": group.namespace()},
        "spec": {"replicas": replicas},
        "status": {"phase": "Bound", "replicas": replicas},
    }))
}

impl<'a> Group<'a> {
    pub fn new(live: Option<&'a Object>, desired: &'a Object, after: &'a Snapshot, cx: Context<'a>) -> Result<Self> {
        let sets = live.map(|live| sets_of(live, cx.snapshot)).unwrap_or_default();
        let detected = Operator::detect(Api::of(desired), &sets, cx);
        let top = cx.snapshot.owner_chain(desired).owners.pop();
        Ok(Self {
            operator: detected.operator,
            assumptions: detected.assumptions,
            live,
            desired,
            target: top.as_ref().unwrap_or(desired).reference(),
            rules: coordination::rules(desired, after)?,
            after,
            cx,
        })
    }

    pub fn unchanged(group: &'a Object, cx: Context<'a>) -> Result<Self> {
        Self::new(Some(group), group, cx.snapshot, cx)
    }

    pub fn roles(&self) -> impl Iterator<Item = Role<'a>> + Clone + use<'a> {
        Role::all(self.operator.api, &self.desired.value()["spec"])
    }

    /// Whether a rule sets the partition and budget of this role's set.
    pub fn steers(&self, role: &str) -> bool {
        self.rules.iter().any(|rule| rule.rolls(role))
    }

    /// A manifest, or a group that was saved without its sets, stands for a finished rollout.
    pub fn is_presumed(&self) -> bool {
        let snapshot = self.cx.snapshot;
        self.live.is_some_and(|live| {
            live.is_manifest() || (snapshot.omits_members_of(live) && sets_of(live, snapshot).is_empty())
        })
    }

    /// The roles in their order, and then what no role asks for any more.
    pub fn parts(&self) -> Result<Vec<Part<'a>>> {
        let mut existing = self.existing_sets()?;
        let mut parts = Vec::new();
        for role in self.roles() {
            let (name, kind) = (role.set_name(self.desired.name()), set_kind(role));
            let place = existing.iter().position(|set| set.name() == name && kind.is_some_and(|kind| set.is(kind)));
            // The group takes over a set of that name, whoever made it.
            let stray = || self.cx.snapshot.get(kind?, self.desired.namespace(), &name).cloned();
            parts.push(self.part(role, place.map(|place| existing.remove(place)).or_else(stray))?);
        }
        for set in existing {
            let role_name = set.label(self.operator.api.role_label).unwrap_or(set.name()).to_owned();
            let (before, set_name) = (self.live_role(&role_name), set.name().to_owned());
            let had = count(&set.value()["spec"]["replicas"]).unwrap_or(0);
            parts.push(Part { role_name, set_name, before, live: Some(set), had, ..Part::default() });
        }
        let stays = |old: &Role| self.roles().any(|role| (role.name(), role.kind()) == (old.name(), old.kind()));
        let gone: Vec<_> = self
            .live_roles()
            .filter(|role| {
                !stays(role)
                    && self.unknown(*role, None).is_some()
                    && !parts.iter().any(|it| it.role.is_none() && it.role_name == role.name())
            })
            .collect();
        for role in gone {
            parts.push(Part { role: None, desired: None, replicas: 0, ..self.part(role, None)? });
        }
        Ok(parts)
    }

    pub fn spec(&self, part: &Part, set: &Object) -> Result<SetSpec> {
        SetSpec::read(set, self.operator, self.address(&part.role_name, part.role.or(part.before)))
    }

    pub fn address(&self, name: &str, role: Option<Role>) -> Address {
        let templates =
            role.and_then(Role::form).map_or(TemplatePaths::Components(FieldPath::default()), |form| form.paths());
        Address { target: self.target.clone(), role: Some(name.to_owned()), templates }
    }

    /// The set for `role`, or why the controller refuses to write it.
    pub fn derive(&self, role: Role, existing: Option<&Object>, replicas: usize) -> Result<Result<Object, Notice>> {
        let (earlier, snapshot) = (self.live_role(role.name()), self.after);
        let derivation = Derivation { operator: self.operator, group: self.desired, role, earlier, existing, snapshot };
        match derivation.set(replicas) {
            Ok(set) if role.foreign().is_some() => self.cx.registry.with_defaults(&Object::keeping(set)?).map(Ok),
            Ok(set) => Object::keeping(set).map(Ok),
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    /// An adapter's count wins where it overrides the role's, or has yet to be written to it.
    pub fn replicas(&self, role: Role, snapshot: &Snapshot) -> Result<usize> {
        let path = format!("spec.roles[{}].replicas", role.name());
        let own = replica_count(&role.value["replicas"], self.desired, &path)?.unwrap_or(1);
        let decides = self.operator.adapter_overrides || self.operator.adapter_reverts;
        let Some(adapter) = adapter(self.desired, role, snapshot) else {
            // A plain manifest stands for a group whose adapter has taken the count that it had.
            let before = self.live_role(role.name()).filter(|before| before.has_adapter() && role.has_adapter());
            let kept =
                before.filter(|_| decides && self.is_presumed()).and_then(|before| count(&before.value["replicas"]));
            return Ok(kept.unwrap_or(own));
        };
        let asked = &adapter.value()["spec"]["replicas"];
        let wins = decides || *asked != adapter.value()["status"]["replicas"];
        Ok(replica_count(asked, adapter, "spec.replicas")?.filter(|_| wins).unwrap_or(own))
    }

    fn live_roles(&self) -> impl Iterator<Item = Role<'a>> + use<'a> {
        let api = self.operator.api;
        self.live.into_iter().flat_map(move |live| Role::all(api, &live.value()["spec"]))
    }

    fn live_role(&self, name: &str) -> Option<Role<'a>> {
        self.live_roles().find(|role| role.name() == name)
    }

    fn existing_sets(&self) -> Result<Vec<Object>> {
        if !self.is_presumed() {
            return Ok(self.live.into_iter().flat_map(|live| sets_of(live, self.cx.snapshot)).cloned().collect());
        }
        let mut sets = Vec::new();
        for role in self.live_roles().filter(|role| role.is_modelled()) {
            sets.extend(self.derive(role, None, self.replicas(role, self.cx.snapshot)?)?.ok());
        }
        Ok(sets)
    }

    fn unknown(&self, role: Role, set: Option<&Object>) -> Option<Notice> {
        let (name, kind) = (role.name(), role.kind());
        if !role.is_modelled() {
            return Some(Notice::new(
                Reason::KindNotModelled,
                format!("role {name} runs as a {kind}, which is not modelled"),
            ));
        }
        // A set that the role has had may be missing only from what was read.
        let has_run = self.live_role(name).is_some_and(|before| before.kind() == kind) && !self.is_presumed();
        let workload = role.foreign().filter(|it| has_run && set.is_none() && !self.cx.snapshot.covers(it.kind))?;
        let notice = Notice::new(Reason::NotRead, format!("the {kind} of role {name} was not read"));
        Some(notice.with_hint(format!("let this user read {}, or add them to the snapshot", workload.kind.resource())))
    }

    fn part(&self, role: Role<'a>, live: Option<Object>) -> Result<Part<'a>> {
        let before = self.live_role(role.name());
        let had = before.map(|before| self.replicas(before, self.cx.snapshot)).transpose()?.unwrap_or(0);
        let replicas = self.replicas(role, self.after)?;
        // The same command may write to the set as well, in fields that the group leaves alone.
        let existing = live.as_ref().map(|live| self.after.find(&live.reference()).unwrap_or(live));
        let unknown = self.unknown(role, live.as_ref());
        let derived = unknown.is_none().then(|| self.derive(role, existing, replicas)).transpose()?;
        let runs_regardless = self.is_presumed() && before.is_some_and(|before| before.missing_patch().is_some());
        Ok(Part {
            role_name: role.name().to_owned(),
            set_name: role.set_name(self.desired.name()),
            before,
            role: Some(role),
            refusal: derived.clone().and_then(Result::err).or(role.missing_patch().filter(|_| !runs_regardless)),
            desired: derived.and_then(Result::ok),
            unknown,
            live,
            had,
            replicas,
        })
    }
}

pub fn webhook_read() -> Query {
    Query::named(WEBHOOK, "", WEBHOOK_NAME).optional()
}

/// Whether it runs; nothing where that cannot be told. A plain manifest stands for a cluster with the chart.
pub fn is_webhook_on(group: &Group) -> Option<bool> {
    let snapshot = group.cx.snapshot;
    match group.cx.overrides.gate(WEBHOOK_GATE) {
        _ if !group.operator.has_webhook => Some(false),
        Some(given) => Some(given),
        None if snapshot.get(&WEBHOOK, "", WEBHOOK_NAME).is_some() => Some(true),
        None if snapshot.covers(&WEBHOOK) => Some(false),
        None => (!snapshot.covers(&GROUP) && group.live.is_none_or(Object::is_manifest)).then_some(true),
    }
}

/// Why it would refuse this change, if it runs. It checks every role, also one that stays as it is.
pub fn webhook_refusal<'a>(group: &Group, parts: impl Iterator<Item = &'a Part<'a>> + Clone) -> Option<Notice> {
    let is_written = group.live.is_none_or(|live| !diff::same(&live.value()["spec"], &group.desired.value()["spec"]))
        || parts.clone().any(|part| part.had != part.replicas);
    let (problem, hint) =
        parts.filter(|_| is_written).find_map(|part| refused_count(part, group).or_else(|| refused_strategy(part)))?;
    Some(Notice::new(Reason::WebhookRefuses, problem).with_hint(hint))
}

fn refused_strategy(part: &Part) -> Option<(String, String)> {
    let (role, replicas) = (part.role.filter(|_| part.replicas > 0)?, part.replicas);
    let (name, strategy) = (role.name(), role.strategy());
    let unavailable = IntOrString::from_value(&strategy["maxUnavailable"])?;
    if unavailable.of(replicas, Rounding::Down) == 0 && role.limit("maxSurge", replicas) == 0 {
        let problem = format!(
            "RBG's webhook refuses role {name}: maxUnavailable {unavailable} of {replicas} comes to 0, as maxSurge does"
        );
        return Some((problem, "give maxUnavailable or maxSurge as a number above 0".to_owned()));
    }
    let partition = role.limit("partition", replicas);
    let problem =
        format!("RBG's webhook refuses role {name}: its partition {partition} covers all {replicas} replicas");
    (partition >= replicas).then(|| (problem, "let at least one instance update, or use pause".to_owned()))
}

fn refused_count(part: &Part, group: &Group) -> Option<(String, String)> {
    let role = part.role?;
    let (asked, adapter) = (&role.value["replicas"], adapter(group.desired, role, group.after)?);
    let kept = &adapter.value()["spec"]["replicas"];
    (part.before?.value["replicas"] != *asked && !kept.is_null() && kept != asked).then(|| {
        let problem =
            format!("RBG's webhook refuses {asked} replicas for role {} while {adapter} has {kept}", role.name());
        (problem, format!("give the role replicas: {kept} in this change, and use scale for another count"))
    })
}
