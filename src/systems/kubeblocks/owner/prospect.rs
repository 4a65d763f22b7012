//! The set of one part, before and after a change to its owner.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::catalog::Catalog;
use super::derive::{Derivation, first_unmodelled};
use super::parts::{Part, unmodelled};
use crate::model::value::{count, remove, set, text};
use crate::model::{
    Action, CLAIM, Fate, FieldChange, FieldPath, Notice, Object, Reason, Result, Snapshot, Volume, diff,
};
use crate::sim::{Context, End, SetForecast};
use crate::systems::kubeblocks::api::{self, SET, annotation, label};
use crate::systems::kubeblocks::changes::is_spelling;
use crate::systems::kubeblocks::release::Release;
use crate::systems::kubeblocks::set::Roster;

pub struct Prospect<'a> {
    pub part: &'a Part,
    /// The set as it is, or as a manifest stands for it.
    pub live: Option<Object>,
    /// The set as it will be. For a part that goes, the live one.
    pub desired: Object,
    pub release: &'a Release,
    /// Whether a stopped set is started.
    is_starting: bool,
    /// For a part that is stopped or being started, the set that runs its wanted spec.
    started: Option<Object>,
    trouble: Option<End>,
    assumption: Option<Notice>,
    warnings: Vec<Notice>,
}

impl<'a> Prospect<'a> {
    /// `sibling` is another shard, to make a new one after. `after` has the writes that went straight to a set.
    pub fn of(
        part: &'a Part,
        sibling: Option<&Part>,
        owner: &Object,
        release: &'a Release,
        after: &Snapshot,
    ) -> Result<Self> {
        let model = if part.set.is_some() { part } else { sibling.unwrap_or(part) };
        let basis = model.basis();
        let catalog = Catalog::of(text(&basis["compDef"]), after);
        let start = match model.set.as_ref().map(|set| after.find(&set.reference()).unwrap_or(set)) {
            Some(set) if part.set.is_some() => set.to_value(),
            Some(set) => blank(&part.name, owner, set.value()["spec"].clone()),
            None => first_set(blank(&part.name, owner, defined_spec(&catalog, &part.role)), basis, &catalog, release),
        };
        let live = if part.is_assumed { Some(Object::from_value(&start)?) } else { part.set.clone() };
        let was_stopped = basis["stop"] == true;
        let is_starting = was_stopped && part.wanted.as_ref().is_some_and(|wanted| wanted["stop"] != true);
        let race = Some(&start).filter(|_| is_starting).and_then(|set| shrinking_start(set, part));
        let started = part.wanted.as_ref().filter(|wanted| was_stopped || wanted["stop"] == true).map(|wanted| {
            let (mut running, mut derivation) =
                (wanted.clone(), Derivation::new(start.clone(), basis, &catalog, release));
            remove(&mut running, &["stop"]);
            derivation.run(&running, true);
            Object::from_value(&derivation.set)
        });
        let mut derivation = Derivation::new(start, basis, &catalog, release);
        if let Some(wanted) = &part.wanted {
            derivation.run(wanted, was_stopped || model.is_behind());
        }
        let field = part
            .before
            .as_ref()
            .zip(part.wanted.as_ref())
            .and_then(|(before, wanted)| first_unmodelled(before, wanted));
        let doubt = part.doubt.clone().or(field.as_deref().map(unmodelled)).or(race);
        Ok(Self {
            part,
            live,
            desired: Object::from_value(&derivation.set)?,
            release,
            is_starting,
            started: started.transpose()?,
            trouble: derivation.trouble.or(doubt.map(End::Unknown)),
            assumption: (model.set.is_none() && catalog.definition.is_none()).then(|| unread_definition(&catalog)),
            warnings: derivation.warnings,
        })
    }

    pub fn roster(&self, cx: Context) -> Result<Roster<'_>> {
        let mut roster = Roster::read(self.live.as_ref(), &self.desired, self.release, cx)?;
        if self.is_starting {
            roster.start_before_update();
        }
        Ok(roster)
    }

    pub fn forecast(&self, cx: Context) -> Result<SetForecast> {
        let roster = self.roster(cx)?;
        let mut forecast = match &self.trouble {
            Some(End::Rejected(_)) => roster.standing_forecast(),
            _ if self.part.wanted.is_none() => roster.deletion_forecast(self.list_path()),
            _ => roster.forecast(cx.snapshot),
        };
        // The Component asks a departing member to hand its role over first.
        let switches_over = roster.design.spec.member.has_switchover() && !roster.seats.is_empty();
        for step in forecast.waves.iter_mut().flatten() {
            step.switchover |= switches_over && step.action == Action::Delete;
            step.certain &= self.trouble.is_none() && (self.assumption.is_none() || step.action == Action::Create);
            if self.part.is_unnamed {
                step.instance = None;
                step.pods.iter_mut().for_each(|pod| pod.name = None);
            }
        }
        self.add_losses_at_start(&mut forecast, cx)?;
        self.describe_changes(&mut forecast);
        forecast.role = Some(self.part.role.clone());
        forecast.end = self.trouble.clone().unwrap_or(forecast.end);
        forecast.assumptions.extend(self.assumption.clone());
        forecast.warnings.extend(self.warnings.iter().cloned());
        self.release.state_assumptions(&mut forecast);
        Ok(forecast)
    }

    /// A start brings back the members that ran before the stop, and then removes those that are no longer wanted.
    fn add_losses_at_start(&self, forecast: &mut SetForecast, cx: Context) -> Result<()> {
        let Some(started) = &self.started else { return Ok(()) };
        let spec = &started.value()["spec"];
        let (is_old, is_parallel) = (!self.release.traits.has_stop, spec["podManagementPolicy"] == "Parallel");
        if !(is_old || is_parallel) || spec["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Retain" {
            return Ok(());
        }
        let name = started.name();
        let roster = Roster::read(None, started, self.release, cx)?;
        let wanted: HashSet<_> = roster.seats.iter().map(|seat| seat.name.as_str()).collect();
        let is_surplus = |claim: &&Object| {
            api::is_set_member(claim, name) && claim.label(label::POD_NAME).is_some_and(|pod| !wanted.contains(pod))
        };
        let claims = cx.snapshot.list(&CLAIM, started.namespace()).filter(is_surplus);
        let mut surplus: Vec<_> = claims.map(|claim| claim.name().to_owned()).collect();
        if self.part.is_assumed {
            let had =
                (0..count(&self.part.basis()["replicas"]).unwrap_or(0)).map(|ordinal| format!("{name}-{ordinal}"));
            let gone: Vec<_> = had.filter(|member| !wanted.contains(member.as_str())).collect();
            let claims = gone.iter().flat_map(|member| roster.design.blueprint("").claims(name, member));
            surplus.extend(claims.map(|claim| claim.name));
        }
        if !(surplus.is_empty() || is_old && is_parallel) {
            let message =
                "a surplus member loses its volumes if it starts before the new count arrives, as all are taken to";
            forecast.assumptions.push(Notice::new(Reason::StartAndScaleIn, message));
        }
        forecast.volumes.retain(|volume| !surplus.contains(&volume.name));
        let deferred = !self.is_starting;
        forecast.volumes.extend(surplus.into_iter().map(|name| Volume { name, fate: Fate::Deleted, deferred }));
        Ok(())
    }

    fn list_path(&self) -> &'static str {
        if self.part.shard_template.is_some() { "spec.shardings" } else { "spec.componentSpecs" }
    }

    /// Replaces the set's changes with the owner's, which the user knows. Images have no field there, so they stay.
    fn describe_changes(&self, forecast: &mut SetForecast) {
        let name = |spec: &Option<Value>| json!(spec.as_ref().map(|_| &self.part.name));
        let (Some(before), Some(wanted)) = (&self.part.before, &self.part.wanted) else {
            let (from, to) = (name(&self.part.before), name(&self.part.wanted));
            forecast.changes = Vec::from_iter((from != to).then(|| FieldChange {
                path: self.list_path().into(),
                from,
                to,
                effect: None,
            }));
            return;
        };
        let mut changes = diff::changes("", before, wanted);
        changes.retain(|change| !is_spelling(change) && !is_filled_in(change));
        let mut ignored = Vec::new();
        for change in &mut changes {
            let tail = change.path.below("schedulingPolicy").unwrap_or_else(|| change.path.clone());
            let landed = forecast.changes.iter().find(|landed| landed.path.segments().ends_with(tail.segments()));
            change.effect = landed.and_then(|landed| landed.effect);
            let is_dropped = (wanted["stop"] == true && !change.path.matches("stop"))
                || (landed.is_none() && is_droppable(&change.path));
            if is_dropped || landed.is_some_and(|landed| forecast.ignored.contains(&landed.path)) {
                ignored.push(change.path.clone());
            }
        }
        changes.extend(forecast.changes.drain(..).filter(|change| change.path.ends_with("image")));
        (forecast.changes, forecast.ignored) = (changes, ignored);
    }
}

/// The Cluster's controller writes the full name of a definition back into the spec.
fn is_filled_in(change: &FieldChange) -> bool {
    change.path.ends_with("compDef") && text(&change.from).starts_with(text(&change.to).trim_start_matches('^'))
}

fn is_droppable(path: &FieldPath) -> bool {
    path.is_within("annotations") || path.ends_with("maxUnavailable")
}

/// A Parallel set starts all its old members at once, and only then learns that some are to go with their volumes.
fn shrinking_start(set: &Value, part: &Part) -> Option<Notice> {
    let (had, wanted) =
        (count(&set["spec"]["replicas"]).max(count(&part.basis()["replicas"])), &part.wanted.as_ref()?["replicas"]);
    let message = "a start together with a scale-in may or may not delete the volumes of the surplus instances";
    (set["spec"]["podManagementPolicy"] == "Parallel" && had > count(wanted))
        .then(|| Notice::new(Reason::StartAndScaleIn, message).with_hint("start it first, then scale it"))
}

/// Fills a set that has only the definition's fields. A stopped one has run before.
fn first_set(set: Value, spec: &Value, catalog: &Catalog, release: &Release) -> Value {
    let mut running = spec.clone();
    remove(&mut running, &["stop"]);
    let mut started = Derivation::new(set, &Value::Null, catalog, release);
    started.run(&running, true);
    let mut last = Derivation::new(started.set, &running, catalog, release);
    last.run(spec, false);
    last.set
}

/// A set that is in no cluster yet.
fn blank(name: &str, owner: &Object, spec: Value) -> Value {
    let api_version = SET.api_version("v1");
    let metadata =
        json!({"name": name, "namespace": owner.namespace(), "annotations": {annotation::API_VERSION: api_version}});
    json!({"apiVersion": api_version, "kind": SET.name, "metadata": metadata, "spec": spec})
}

/// The part of a set's spec that comes from the definition.
fn defined_spec(catalog: &Catalog, role: &str) -> Value {
    let Some(definition) = catalog.definition else {
        return json!({"template": {"spec": {"containers": [{"name": role}]}}});
    };
    let mut spec = json!({
        "template": {"metadata": {"labels": {label::COMPONENT: role}}, "spec": definition["runtime"]},
        "memberUpdateStrategy": definition["updateStrategy"],
    });
    for field in ["roles", "minReadySeconds", "podManagementPolicy", "podUpdatePolicy", "podUpgradePolicy"] {
        set(&mut spec, &[field], definition[field].clone());
    }
    spec
}

fn unread_definition(catalog: &Catalog) -> Notice {
    let message = format!(
        "componentdefinition/{} was not read, so it is taken to have no roles and the default policies",
        catalog.name
    );
    Notice::new(Reason::DefinitionAssumed, message)
}
