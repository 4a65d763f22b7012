//! A whole release: every object of `-f`, and those that the earlier release had.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::uses::{self, uses};
use super::{Planned, operations, queries, reads_for, removal};
use crate::manifest::{self, delivery};
use crate::model::{
    Applier, CONFIG_MAP, Fate, Gate, Intent, Kind, Notice, Object, ObjectRef, Other, OtherChange, Ownership, Query,
    Reason, Report, Result, SECRET, Schema, Snapshot, Tool, Volume, Write, diff, name_some,
};
use crate::sim::{Context, Influence};

#[derive(Debug, Default)]
pub struct Release {
    /// One for each workload.
    pub intents: Vec<Intent>,
    /// The manifests of other kinds.
    pub others: Vec<Object>,
    /// The manifests of the earlier release.
    pub earlier: Snapshot,
    /// The stored objects of the kinds that are never written, if they were looked up apart from the snapshot.
    pub stored: Option<Snapshot>,
    /// Whether targets were named, so that only what they use counts.
    pub is_partial: bool,
    /// Whether what the earlier release had and this one lacks is deleted.
    pub prunes: bool,
    /// Whether another tool will make the writes.
    pub is_preview: bool,
    pub tool: Option<Tool>,
    pub warnings: Vec<Notice>,
}

/// A changed object beside the workloads.
struct Beside {
    other: Other,
    /// Nothing for a kind that has no bearing on a plan, or a deletion that is left to another tool.
    write: Option<Write>,
    steered: Vec<(ObjectRef, Influence)>,
}

/// The kind of an object that is read with the workloads, because it has a bearing on them.
pub fn bearing_kind(object: &Object, cx: Context) -> Option<&'static Kind> {
    cx.registry.kind(object.api_version(), object.kind()).filter(|_| cx.registry.steers(object) || is_config(object))
}

fn is_config(object: &Object) -> bool {
    object.is(&CONFIG_MAP) || object.is(&SECRET)
}

/// A pod's reference names no group.
fn as_referenced(object: &ObjectRef) -> (String, String, String) {
    (object.kind.clone(), object.namespace.clone(), object.name.clone())
}

impl Release {
    pub fn queries(&self, cx: Context) -> Vec<Query> {
        // What an operation needs to be read for is known to its workload.
        let mut asked = cx.snapshot.clone();
        self.operations(cx)
            .filter(|(it, _)| cx.snapshot.find(&it.reference()).is_none())
            .for_each(|(it, _)| asked.insert(it.clone()));
        let cx = Context { snapshot: &asked, ..cx };
        let mut all: Vec<_> = self.intents.iter().flat_map(|intent| reads_for(intent, cx)).collect();
        for object in self.others.iter().chain(self.dropped()) {
            let named = |kind: &Kind, name: &str| Query::named(*kind, object.namespace(), name).optional();
            let is_listed = cx.registry.operand(object).is_some();
            all.extend(bearing_kind(object, cx).filter(|_| !is_listed).map(|kind| named(kind, object.name())));
            let steered = cx.registry.workloads().filter_map(|it| Some((it.layout().kind, it.influence_of(object)?)));
            let steered = steered.filter_map(|(kind, influence)| Some((kind, influence.target?)));
            let own = cx.registry.of(object).map(|workload| (workload.layout().kind, object.name().to_owned()));
            for (kind, name) in steered.chain(own) {
                all.push(named(kind, &name));
                all.extend(cx.snapshot.get(kind, object.namespace(), &name).into_iter().flat_map(|it| queries(it, cx)));
            }
        }
        all
    }

    /// The requests to an operator, each with its workload.
    fn operations<'a>(&'a self, cx: Context<'a>) -> impl Iterator<Item = (&'a Object, ObjectRef)> {
        let all = self.others.iter().filter_map(move |object| Some((object, cx.registry.operand(object)?)));
        all.filter(|(_, target)| !self.is_partial || self.intents.iter().any(|it| it.target.same_name(target)))
    }

    /// What the earlier release had, this one lacks, and no mark protects.
    pub fn dropped(&self) -> impl Iterator<Item = &Object> {
        let given = self.intents.iter().map(|it| it.target.clone()).chain(self.others.iter().map(Object::reference));
        let given: HashSet<_> = given.map(|object| object.key()).collect();
        let is_dropped = move |it: &&Object| !given.contains(&it.reference().key()) && !delivery::is_kept(it);
        self.earlier.objects().filter(|_| self.prunes).filter(is_dropped)
    }

    pub fn plan(&self, cx: Context) -> Result<Vec<Planned>> {
        let (beside, _) = self.beside(cx)?;
        let mut intents = self.intents.clone();
        let mut places: HashMap<_, _> = intents.iter().map(|intent| intent.target.key()).zip(0..).collect();
        let dropped = self.dropped().filter(|object| cx.registry.of(object).is_some());
        let dropped: Vec<_> = dropped.filter_map(|object| cx.snapshot.find(&object.reference())).collect();
        let dropped: Vec<_> =
            dropped.into_iter().filter(|it| it.controller().is_none() && !delivery::is_kept(it)).collect();
        for each in &beside {
            for target in
                each.other.used_by.iter().filter(|it| !dropped.iter().any(|gone| gone.reference().same_name(it)))
            {
                let place = *places.entry(target.key()).or_insert_with(|| {
                    intents.push(Intent { target: target.clone(), ..Intent::default() });
                    intents.len() - 1
                });
                intents[place].beside.extend(each.write.clone());
                if each.steered.iter().any(|(steered, influence)| steered == target && !influence.is_modelled) {
                    let message = format!("what {} does to {target} is not modelled", each.other.object);
                    intents[place].unknown = Some(Notice::new(Reason::KindNotModelled, message));
                }
            }
        }
        let (mut strays, mut repeats) = (Vec::new(), Vec::new());
        for (request, target) in self.operations(cx) {
            let known = cx.snapshot.find(&target).map(Object::reference);
            if known.is_none() && !places.contains_key(&target.key()) {
                strays.push(operations::without_operand(request, target, cx));
                continue;
            }
            let place = *places.entry(target.key()).or_insert_with(|| {
                intents.push(Intent { target: known.unwrap_or(target), ..Intent::default() });
                intents.len() - 1
            });
            intents[place].operations.push(request.name().to_owned());
            match cx.snapshot.find(&request.reference()).and_then(|stored| operations::repeated(request, stored)) {
                Some(notice) if notice.code == Reason::KindNotModelled => intents[place].unknown = Some(notice),
                notice => repeats.extend(notice.map(|notice| (place, notice))),
            }
        }
        for intent in intents.iter_mut().filter(|_| self.is_preview || self.tool.is_some()) {
            let new = intent.manifest().filter(|_| !self.is_preview);
            intent.applier = cx.snapshot.find(&intent.target).or(new).map(|live| self.applier(live));
        }
        let mut planned = super::plan(&intents, cx)?;
        repeats.into_iter().for_each(|(place, notice)| planned[place].plan.warnings.push(notice));
        planned.append(&mut strays);
        planned.extend(dropped.into_iter().map(|live| removal::plan(live, cx)).collect::<Result<Vec<_>>>()?);
        let places: HashMap<_, _> = planned.iter().map(|each| each.plan.target.key()).zip(0..).collect();
        for Beside { other, .. } in &beside {
            for &place in other.used_by.iter().filter_map(|target| places.get(&target.key())) {
                let each: &mut Planned = &mut planned[place];
                if other.is_lost_volume() {
                    each.plan.volumes.retain(|volume| volume.name != other.object.name);
                    each.plan.volumes.push(Volume::new(other.object.name.clone(), Fate::Deleted));
                } else if let Some(live) = cx.snapshot.find(&each.plan.target) {
                    let stale = uses::stale(other, live, each, cx)?;
                    each.plan.warnings.extend(stale);
                }
            }
        }
        Ok(planned)
    }

    /// All but the plans, and the gates of flags.
    pub fn report(&self, cx: Context) -> Result<Report> {
        let (beside, unread) = self.beside(cx)?;
        let (mut warnings, mut gates) = (self.warnings.clone(), Vec::new());
        if !unread.is_empty() {
            let message = format!("not judged, as they could not be read: {}", name_some(unread));
            let hint = "give the right to get them, or the earlier release as --base";
            warnings.push(Notice::new(Reason::NotRead, message).with_hint(hint));
        }
        let unwritten =
            || beside.iter().filter(|it| !self.is_preview && (it.write.is_none() || it.other.used_by.is_empty()));
        for Beside { other, .. } in unwritten().filter(|each| each.other.change == OtherChange::Create) {
            gates.extend(other.used_by.first().map(|target| Gate {
                gate: "missing-object".to_owned(),
                target: target.clone(),
                message: format!("the pods of {target} need {}, which does not exist yet", other.object),
                hint: Some("create it with kubectl apply first; this command does not write that kind".to_owned()),
                flag: None,
            }));
        }
        if unwritten().next().is_some() {
            let message = format!("these are not written: {}", name_some(unwritten().map(|each| &each.other.object)));
            warnings.push(Notice::new(Reason::Skipped, message).with_hint("use kubectl for those"));
        }
        Ok(Report { plans: Vec::new(), others: beside.into_iter().map(|each| each.other).collect(), gates, warnings })
    }

    fn applier(&self, live: &Object) -> Applier {
        let last = self.earlier.find(&live.reference()).filter(|last| last.is_manifest());
        Applier { is_own: !self.is_preview, ..delivery::applier_of(live, last, self.tool) }
    }

    /// Under `--server-side`, what follows the write of one of the manifests.
    pub fn ownership(&self, write: &Write) -> Result<Option<Ownership>> {
        let (Write::Create(desired) | Write::Patch { desired, .. }, Some(_)) = (write, self.tool) else {
            return Ok(None);
        };
        let name = desired.reference();
        let workload = self.intents.iter().find(|intent| intent.target.same_name(&name)).and_then(Intent::manifest);
        let other = || self.others.iter().find(|other| other.reference().same_name(&name));
        let Some(manifest) = workload.or_else(other) else { return Ok(None) };
        let manifest = Object::from_value(&delivery::as_written(manifest.value(), desired.value()))?;
        Ok(Some(Ownership { manager: self.applier(write.object()).manager, manifest }))
    }

    /// The changed objects that are no workloads, and the names of those of which that is not known.
    fn beside(&self, cx: Context) -> Result<(Vec<Beside>, Vec<String>)> {
        let users = self.users(cx);
        let (mut changed, mut unread) = (Vec::new(), Vec::new());
        let dropped = self.dropped().filter(|object| cx.registry.of(object).is_none());
        for (object, is_dropped) in self.others.iter().map(|it| (it, false)).chain(dropped.map(|it| (it, true))) {
            let (name, kind) = (object.reference(), bearing_kind(object, cx));
            let steered = self.steered(object, cx);
            let mut used_by = users.get(&as_referenced(&name)).cloned().unwrap_or_default();
            used_by.extend(steered.iter().map(|(target, _)| target.clone()));
            if self.is_partial && used_by.is_empty() {
                continue;
            }
            let source = self.stored.as_ref().filter(|_| kind.is_none()).unwrap_or(cx.snapshot);
            let is_known = source.knows(&name) || cx.registry.operand(object).is_some();
            let live = source.find(&name).or_else(|| self.earlier.find(&name).filter(|_| !is_known));
            if live.is_none() && !is_known && self.earlier.objects().all(|it| !it.is_manifest()) {
                unread.push(object.to_string());
                continue;
            }
            let (change, write) = match live {
                Some(live) if is_dropped && !delivery::is_kept(live) => (OtherChange::Delete, Write::delete(live)),
                _ if is_dropped => continue,
                Some(live) if delivery::changes(&self.applier(live), live, object.value())? => (
                    OtherChange::Update,
                    Write::Patch { live: live.clone(), desired: self.merged(Some(live), object)? },
                ),
                Some(_) => continue,
                None => (OtherChange::Create, Write::Create(self.merged(None, object)?)),
            };
            let keys = if is_config(object) { changed_keys(&write) } else { Vec::new() };
            let changes = match &write {
                Write::Patch { live, desired } if live.is(&CONFIG_MAP) => {
                    diff::changes("data", &live.value()["data"], &desired.value()["data"])
                }
                _ => Vec::new(),
            };
            let is_writable = self.is_preview || (is_known && !is_dropped && kind.is_some_and(|kind| kind.namespaced));
            let is_modelled = steered.iter().all(|(_, influence)| influence.is_modelled);
            let mut other = Other { object: name, change, judged: false, used_by, keys, changes };
            other.judged = (kind.is_some() && is_modelled && !other.used_by.is_empty()) || other.is_lost_volume();
            let is_near = |it: &Intent| it.target.namespace == object.namespace();
            other.judged |= self.is_preview && super::fit::judges(object) && self.intents.iter().any(is_near);
            changed.push(Beside { other, write: Some(write).filter(|_| kind.is_some() && is_writable), steered });
        }
        Ok((changed, unread))
    }

    fn merged(&self, live: Option<&Object>, manifest: &Object) -> Result<Object> {
        let schema = Schema { keys: &[], pod_templates: &[], strategic_merge: false };
        let (stored, manifest) =
            (live.map(|it| delivery::with_data(it.value())), delivery::with_data(manifest.value()));
        let applied = match live.filter(|_| self.is_preview || self.tool.is_some()).map(|live| self.applier(live)) {
            Some(mut applier) => {
                applier.last =
                    applier.last.map(|last| Object::keeping(delivery::with_data(last.value()))).transpose()?;
                delivery::apply_as(&applier, &stored.unwrap_or_default(), &manifest, &schema)
            }
            None => manifest::apply(stored.as_ref(), &manifest, &schema),
        };
        let mut desired = applied?.desired;
        (live.is_none() && self.tool.is_some()).then(|| manifest::forget_last_applied(&mut desired));
        Object::from_value(&desired)
    }

    /// By each object, the workloads whose pods use it before or after the change.
    fn users(&self, cx: Context) -> HashMap<(String, String, String), Vec<ObjectRef>> {
        let given = self
            .intents
            .iter()
            .map(|it| (it.target.clone(), it.manifest().map(Object::value).map(uses).unwrap_or_default()));
        let dropped = self.dropped().filter(|object| cx.registry.of(object).is_some());
        let mut users = HashMap::<_, Vec<_>>::new();
        for (target, after) in given.chain(dropped.map(|object| (object.reference(), Vec::new()))) {
            let before = cx.snapshot.find(&target).map(|live| uses(live.value())).unwrap_or_default();
            let names: BTreeSet<_> = after.into_iter().chain(before).map(|it| (it.kind, it.name)).collect();
            for (kind, name) in names {
                let namespace = if kind.ends_with("Class") { String::new() } else { target.namespace.clone() };
                users.entry((kind.to_owned(), namespace, name)).or_default().push(target.clone());
            }
        }
        users
    }

    /// The workloads that `object` acts on: the one that it names, or else each of the release.
    fn steered(&self, object: &Object, cx: Context) -> Vec<(ObjectRef, Influence)> {
        let mut all = Vec::new();
        for workload in cx.registry.workloads() {
            let (kind, Some(influence)) = (workload.layout().kind, workload.influence_of(object)) else { continue };
            let is_meant = |it: &&ObjectRef| {
                let is_named = |name: &String| (name, object.namespace()) == (&it.name, &it.namespace);
                kind.matches(&it.api_version, &it.kind) && influence.target.as_ref().is_none_or(is_named)
            };
            let mut targets: Vec<_> = self.intents.iter().map(|it| &it.target).filter(is_meant).cloned().collect();
            if let Some(name) = influence.target.as_ref().filter(|_| targets.is_empty() && !self.is_partial) {
                targets.extend(cx.snapshot.get(kind, object.namespace(), name).map(Object::reference));
            }
            all.extend(targets.into_iter().map(|target| (target, influence.clone())));
        }
        all
    }
}

fn changed_keys(write: &Write) -> Vec<String> {
    let Write::Patch { live, desired } = write else { return Vec::new() };
    let (old, new, mut keys) = (delivery::with_data(live.value()), desired.value(), BTreeSet::new());
    for map in ["data", "binaryData"] {
        let all = [&old, new].into_iter().filter_map(|side| side[map].as_object()).flat_map(|it| it.keys());
        keys.extend(all.filter(|key| old[map][key] != new[map][key]).cloned());
    }
    keys.into_iter().collect()
}
