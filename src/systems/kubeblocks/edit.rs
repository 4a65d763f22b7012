//! Requests, spelt in KubeBlocks' fields.
//!
//! A canary, and the pause of an owned set, go through `rollingUpdate.replicas`. The whole strategy is borrowed and given
//! back, since a window needs a type and a budget beside it.

use serde_json::{Value, json};

use super::api::{CLUSTER, INSTANCE, TOOL_CONTAINERS};
use super::child::DesiredChild;
use super::history::{self, Entry};
use super::members::Members;
use super::operator::{Operator, Window};
use super::parts::Part;
use super::predecessor;
use super::spec::containers_mut;
use crate::model::value::{count, entry, items, named, named_mut, remove, set, set_default, text};
use crate::model::{
    Draft, Edit, IntOrString, MAX_SURGE, Notice, Object, Problem, Reason, Result, Setting, hint, name_some,
};
use crate::pod::template::{no_such_container, set_own_containers};
use crate::sim::hold::{Hold, Holding, no_surge};
use crate::sim::{Context, End, SetForecast};

pub fn edit_set(place: &SpecLocation, edit: &Edit, draft: &mut Draft, operator: &Operator, cx: Context) -> Result<()> {
    let object = place.object;
    match edit {
        Edit::Replicas(count) => set_replicas(place, *count, draft),
        Edit::Remove { instances, replicas } => {
            remove_instances(place, &Members::read(Some(object), object, operator, cx)?, instances, *replicas, draft)
        }
        Edit::Canary(count) => canary(place, *count, operator, draft),
        Edit::Promote(count) => promote(place, *count, operator, draft),
        Edit::Pause => {
            set(draft.edit(object), &["spec", "paused"], json!(true));
            draft.warn(pause_warning(object));
            Ok(())
        }
        Edit::Resume => {
            if draft.current(object)["spec"]["paused"] == true {
                remove(draft.edit(object), &["spec", "paused"]);
            }
            resume(place, draft)
        }
        Edit::KeepVolumes => keep_volumes(place, &[object], draft, cx),
        Edit::Budget(field, amount) => set_budget(place, field, *amount, draft),
        Edit::Container(..) | Edit::Undo(_) | Edit::KeepForUndo => edit_instance(place, edit, draft),
    }
}

fn pause_warning(set: &Object) -> Notice {
    let scope = if set.value()["spec"]["enableInstanceAPI"] == true {
        "each Instance still finishes the spec that it holds, and replaces a lost pod"
    } else {
        "a lost pod is not replaced until the resume"
    };
    Notice::new(Reason::PauseLimits, format!("a pause also stops scaling, and the deletion of {set}; {scope}"))
}

pub fn edit_instance(place: &SpecLocation, edit: &Edit, draft: &mut Draft) -> Result<()> {
    let object = place.object;
    match edit {
        Edit::Container(name, setting) => set_own(object, name, setting, draft),
        Edit::Undo(revision) => history::restore(place, *revision, draft),
        Edit::KeepForUndo => history::keep(place, draft),
        _ => {
            let hint = match object.controller() {
                Some(owner) => format!("name its set, {owner}, instead"),
                None => "only an InstanceSet or a Cluster has those".to_owned(),
            };
            Err(Problem::refused(format!("{object} is one pod: it has no count, budget, pause or canary"))
                .with_hint(hint))
        }
    }
}

pub fn edit_owner(
    owner: &Object,
    part: Option<&str>,
    children: &[DesiredChild],
    edit: &Edit,
    draft: &mut Draft,
    cx: Context,
) -> Result<()> {
    let mut places = places(owner, draft.current(owner), part, children.iter().map(|it| &it.part))?;
    if matches!(edit, Edit::Undo(_) | Edit::KeepForUndo) {
        predecessor::find(&mut places, children, cx)?;
    }
    let Some(operator) = children.first().map(|child| &child.operator) else { return Ok(()) };
    // Without a part, a request that concerns only some components goes to those.
    let concerned = |concerns: &dyn Fn(&SpecLocation) -> bool| {
        let some: Vec<_> = places.iter().filter(|place| concerns(place)).collect();
        if some.is_empty() { places.iter().collect() } else { some }
    };
    match edit {
        Edit::Replicas(count) => set_replicas(only(places.iter().collect(), owner)?, *count, draft),
        Edit::Remove { instances, replicas } => {
            let memberships =
                children.iter().map(|child| Ok((child, child.members(cx)?))).collect::<Result<Vec<_>>>()?;
            let members_of = |place: &SpecLocation| {
                memberships
                    .iter()
                    .find(|(it, _)| Some(&it.part.role) == place.part.as_ref())
                    .map(|(_, members)| members)
            };
            let holds_one = |place: &SpecLocation| {
                place.sets.iter().any(|set| instances.iter().any(|name| name.starts_with(&format!("{}-", set.name()))))
            };
            let place = only(concerned(&holds_one), owner)?;
            members_of(place).map_or(Ok(()), |members| remove_instances(place, members, instances, *replicas, draft))
        }
        Edit::KeepVolumes => places.iter().try_for_each(|place| keep_volumes(place, &place.sets, draft, cx)),
        Edit::Container(name, Setting::Image(image)) => set_below(owner, &places, name, image, draft),
        Edit::Container(name, setting @ Setting::Env(..)) => {
            places.iter().try_for_each(|place| set_in_component(place, name, setting, draft))
        }
        Edit::Container(name, setting) => {
            let place = only(concerned(&|place| first_container(place) == Some(name)), owner)?;
            set_in_component(place, name, setting, draft)
        }
        Edit::Budget(field, amount) => places.iter().try_for_each(|place| set_budget(place, field, *amount, draft)),
        Edit::Canary(count) => {
            let changed = concerned(&|place| history::is_changing(place, draft) || is_held(place, draft));
            changed.into_iter().try_for_each(|place| {
                guard_direct_image(place, *count, children, draft, cx)?;
                canary(place, *count, operator, draft)
            })
        }
        Edit::Promote(count) => concerned(&|place| is_held(place, draft))
            .into_iter()
            .try_for_each(|place| promote(place, *count, operator, draft)),
        Edit::Pause => places.iter().try_for_each(|place| pause(place, draft)),
        Edit::Resume => places.iter().try_for_each(|place| resume(place, draft)),
        Edit::Undo(revision) => history::restore(only(concerned(&history::has_record), owner)?, *revision, draft),
        Edit::KeepForUndo => places.iter().try_for_each(|place| history::keep(place, draft)),
    }
}

pub fn only<'p, 'a>(places: Vec<&'p SpecLocation<'a>>, owner: &Object) -> Result<&'p SpecLocation<'a>> {
    match places[..] {
        [place] => Ok(place),
        _ => {
            let names = name_some(places.iter().filter_map(|place| place.part.as_ref()));
            Err(Problem::usage(format!("{owner} has several components"))
                .with_hint(format!("pick one with --component: {names}")))
        }
    }
}

/// An image goes straight to the set, which starts its first wave before the window has come down to it.
fn guard_direct_image(
    place: &SpecLocation,
    count: usize,
    children: &[DesiredChild],
    draft: &Draft,
    cx: Context,
) -> Result<()> {
    let written = place.sets.iter().filter(|set| draft.current(set) != set.value());
    for child in written.filter_map(|set| children.iter().find(|child| child.part.name == set.name())) {
        let first_wave = child.members(cx)?.widest_wave();
        if first_wave > count {
            let message =
                format!("the image would reach {} before the limit does, and {first_wave} could update", child.desired);
            let hint =
                format!("pause, apply the image, promote and resume; first: {}", hint::on("pause", place.object));
            return Err(Problem::refused(message).with_hint(hint));
        }
    }
    Ok(())
}

/// A set's, an Instance's or a Component's own spec, or an entry of a Cluster. All spell their fields alike.
pub struct SpecLocation<'a> {
    pub object: &'a Object,
    /// The component or sharding.
    pub part: Option<String>,
    /// The live sets below an owner.
    pub sets: Vec<&'a Object>,
    /// What it ran before a change that is on no record.
    pub predecessor: Option<Entry>,
    list: Option<&'static str>,
}

impl<'a> SpecLocation<'a> {
    pub fn whole(object: &'a Object) -> Self {
        Self { object, part: None, sets: Vec::new(), predecessor: None, list: None }
    }

    pub fn is_sharding(&self) -> bool {
        self.list == Some("shardings")
    }

    /// The fields in `root`, which is the object as it is or as it is drafted.
    pub fn fields<'v>(&self, root: &'v Value) -> &'v Value {
        let Some(list) = self.list else { return &root["spec"] };
        let entry = named(&root["spec"][list], self.name()).unwrap_or(&Value::Null);
        if self.is_sharding() { &entry["template"] } else { entry }
    }

    pub fn drafted<'v>(&'v self, draft: &'v Draft) -> &'v Value {
        self.fields(draft.current(self.object))
    }

    pub fn edit<'d>(&self, draft: &'d mut Draft) -> Result<&'d mut Value> {
        let spec = entry(draft.edit(self.object), &["spec"]);
        let Some(list) = self.list else { return Ok(spec) };
        let found = spec.get_mut(list).and_then(|list| named_mut(list, self.name()));
        let found =
            found.ok_or_else(|| Problem::error(format!("{} has no component named {:?}", self.object, self.name())))?;
        Ok(if self.is_sharding() { entry(found, &["template"]) } else { found })
    }

    /// Empty for an object's own spec.
    pub fn name(&self) -> &str {
        self.part.as_deref().unwrap_or_default()
    }

    /// For a message.
    pub fn title(&self) -> String {
        if self.list.is_some() { format!("{} of {}", self.name(), self.object) } else { self.object.to_string() }
    }
}

/// The places of an owner whose content is `root`: all, or the one of `part`.
pub fn places<'a>(
    owner: &'a Object,
    root: &Value,
    part: Option<&str>,
    parts: impl IntoIterator<Item = &'a Part>,
) -> Result<Vec<SpecLocation<'a>>> {
    let parts = Vec::from_iter(parts);
    let place = |list, name: &str| {
        let sets = parts.iter().filter(|it| it.role == name).filter_map(|it| it.set.as_ref());
        SpecLocation { object: owner, part: Some(name.to_owned()), sets: sets.collect(), predecessor: None, list }
    };
    let all: Vec<_> = if owner.is(&CLUSTER) {
        let entries = |list: &'static str| {
            items(&root["spec"][list]).iter().map(move |entry| place(Some(list), text(&entry["name"])))
        };
        entries("componentSpecs").chain(entries("shardings")).collect()
    } else {
        parts.iter().map(|part| place(None, &part.role)).collect()
    };
    match part {
        Some(part) if all.iter().all(|place| place.name() != part) => {
            let problem = Problem::error(format!("{owner} has no component named {part:?}"));
            Err(problem.with_hint(format!("it has: {}", name_some(all.iter().map(SpecLocation::name)))))
        }
        _ => Ok(all.into_iter().filter(|place| part.is_none_or(|part| place.name() == part)).collect()),
    }
}

fn set_replicas(place: &SpecLocation, replicas: usize, draft: &mut Draft) -> Result<()> {
    set(place.edit(draft)?, &["replicas"], json!(replicas));
    if place.is_sharding() {
        let sharding = named(&place.object.value()["spec"]["shardings"], place.name());
        let has_templates = sharding.is_some_and(|sharding| !items(&sharding["shardTemplates"]).is_empty());
        let exception = if has_templates { ", but for those of a shard template" } else { "" };
        draft.warn(Notice::new(
            Reason::AllShards,
            format!("the count applies to every shard of {}{exception}", place.title()),
        ));
    }
    Ok(())
}

/// An offline name alone would only be replaced by the next ordinal, so the counts go down with it.
fn remove_instances(
    place: &SpecLocation,
    members: &Members,
    instances: &[String],
    replicas: Option<usize>,
    draft: &mut Draft,
) -> Result<()> {
    if place.is_sharding() {
        let message = format!("the shards of {} share one count, so one cannot lose an instance alone", place.title());
        return Err(Problem::refused(message).with_hint("scale them all with --replicas"));
    }
    let fields = place.edit(draft)?;
    for name in instances {
        let mut offline = items(&fields["offlineInstances"]).to_vec();
        if offline.iter().any(|listed| listed == name) {
            continue;
        }
        let names = &members.resolved.names;
        let slot = names.iter().find(|slot| slot.name == *name).ok_or_else(|| {
            Problem::error(format!("{} has no instance named {name:?}", place.title()))
                .with_hint(format!("it has: {}", name_some(names.iter().map(|slot| &slot.name))))
        })?;
        if !slot.template.is_empty() {
            let template = fields.get_mut("instances").and_then(|templates| named_mut(templates, &slot.template));
            lower(template.ok_or_else(|| {
                Problem::refused(format!("{name} comes from the compressed template {}", slot.template))
                    .with_hint("lower its replicas in the ConfigMap")
            })?);
        }
        lower(fields);
        offline.push(json!(name));
        set(fields, &["offlineInstances"], json!(offline));
    }
    replicas.map_or(Ok(()), |replicas| set_replicas(place, replicas, draft))
}

fn lower(holder: &mut Value) {
    let replicas = count(&holder["replicas"]).unwrap_or(1);
    set(holder, &["replicas"], json!(replicas.saturating_sub(1)));
}

/// In the template of a set or an Instance.
fn set_own(object: &Object, container: &str, setting: &Setting, draft: &mut Draft) -> Result<()> {
    set_own_containers(object, container, setting, draft)?;
    match setting {
        Setting::Image(_) => warn_of_overrides(object, container, draft),
        _ => warn_of_own_values(&SpecLocation::whole(object), setting, draft),
    }
    Ok(())
}

fn first_container<'a>(place: &SpecLocation<'a>) -> Option<&'a str> {
    place.sets.first()?.value()["spec"]["template"]["spec"]["containers"][0]["name"].as_str()
}

/// A component's variables go to all its containers, and its resources to the first.
fn set_in_component(place: &SpecLocation, container: &str, setting: &Setting, draft: &mut Draft) -> Result<()> {
    let reach = match setting {
        Setting::Env(..) => "variables for all its containers alike",
        _ if first_container(place) == Some(container) => "",
        _ => "resources for its first container alone",
    };
    if container != "*" && !reach.is_empty() {
        return Err(Problem::refused(format!("{} has {reach}", place.title())).with_hint("leave out --containers"));
    }
    setting.apply(place.edit(draft)?);
    warn_of_own_values(place, setting, draft);
    Ok(())
}

fn warn_of_own_values(place: &SpecLocation, setting: &Setting, draft: &mut Draft) {
    let templates = items(&place.drafted(draft)["instances"]).iter().filter(|template| setting.is_given_in(template));
    let names = name_some(templates.map(|template| text(&template["name"])));
    if !names.is_empty() {
        let message = format!("these instance templates of {} keep their own value: {names}", place.title());
        draft.warn(Notice::new(Reason::ImageOverridden, message));
    }
}

/// An Instance goes by its own policy, which a set with roles never hands down by itself.
fn keep_volumes(place: &SpecLocation, sets: &[&Object], draft: &mut Draft, cx: Context) -> Result<()> {
    const WHEN_SCALED: [&str; 2] = ["persistentVolumeClaimRetentionPolicy", "whenScaled"];
    set(place.edit(draft)?, &WHEN_SCALED, json!("Retain"));
    for instance in sets.iter().flat_map(|object| cx.snapshot.children(object, &INSTANCE)) {
        set(entry(draft.edit(instance), &["spec"]), &WHEN_SCALED, json!("Retain"));
    }
    Ok(())
}

/// A pause or canary has borrowed the strategy, and gives it back with the new budget.
fn set_budget(place: &SpecLocation, field: &str, amount: IntOrString, draft: &mut Draft) -> Result<()> {
    if field == MAX_SURGE {
        return Err(no_surge(place.title()));
    }
    change_hold(place, draft, |hold| {
        let mut own = hold.original().clone();
        set_default(&mut own, &["type"], json!("RollingUpdate"));
        set(&mut own, &["rollingUpdate", field], amount.into());
        hold.rebase(own, |own, limit| with_window(own, count(window(limit)).unwrap_or_default()));
    })
}

/// An owner has no field for an image, but leaves one that is written on its set.
fn set_below(owner: &Object, places: &[SpecLocation], container: &str, image: &str, draft: &mut Draft) -> Result<()> {
    let sets: Vec<_> = places.iter().flat_map(|place| &place.sets).collect();
    if sets.is_empty() || TOOL_CONTAINERS.contains(&container) {
        let message = format!("{owner} has no field for the image of {container:?}, and no set on which it would last");
        return Err(Problem::refused(message).with_hint("use --service-version"));
    }
    // A window that comes with the image must be written before it.
    draft.edit(owner);
    let (mut seen, mut matched) = (Vec::new(), false);
    for object in sets {
        for each in containers_mut(entry(draft.edit(object), &["spec", "template"])) {
            let name = text(&each["name"]).to_owned();
            if name == container || (container == "*" && !TOOL_CONTAINERS.contains(&name.as_str())) {
                set(each, &["image"], json!(image));
                matched = true;
            }
            seen.push(name);
        }
        warn_of_overrides(object, container, draft);
    }
    if !matched {
        seen.sort();
        seen.dedup();
        return Err(no_such_container(owner, container, &seen));
    }
    let message = format!(
        "{owner} has no image field, so the image goes on its set, until serviceVersion or componentDef changes"
    );
    draft.warn(Notice::new(Reason::ImageOnSet, message));
    Ok(())
}

fn warn_of_overrides(object: &Object, container: &str, draft: &mut Draft) {
    let templates = items(&draft.current(object)["spec"]["instances"]).iter().filter(|template| {
        template["images"]
            .as_object()
            .is_some_and(|images| images.keys().any(|name| container == "*" || name == container))
    });
    let names = name_some(templates.map(|template| text(&template["name"])));
    if !names.is_empty() {
        draft.warn(Notice::new(
            Reason::ImageOverridden,
            format!("these instance templates of {object} keep their own image: {names}"),
        ));
    }
}

const STRATEGY: &str = "instanceUpdateStrategy";

pub fn pause(place: &SpecLocation, draft: &mut Draft) -> Result<()> {
    change_hold(place, draft, |hold| hold.pause(with_window(hold.unpaused_limit(), 0)))?;
    let message = "a Component resets spec.paused, so updates are held with rollingUpdate.replicas: 0 instead. \
        Scaling goes on, and a new or replaced pod may get the newest template";
    draft.warn(Notice::new(Reason::PauseLimits, message));
    Ok(())
}

pub fn resume(place: &SpecLocation, draft: &mut Draft) -> Result<()> {
    change_hold(place, draft, Hold::resume)
}

pub fn canary(place: &SpecLocation, count: usize, operator: &Operator, draft: &mut Draft) -> Result<()> {
    if operator.traits.window == Window::PerPass {
        let message =
            format!("KubeBlocks 1.0.2 cannot hold a canary: it updates all of {} whatever the limit", place.title());
        return Err(
            Problem::refused(message).with_hint("try the change on an instance template, or upgrade KubeBlocks")
        );
    }
    if load(place, draft.current(place.object))?.unpaused_limit()["type"] == "OnDelete" {
        let message = format!("{} has the strategy OnDelete, under which a canary updates nothing", place.title());
        return Err(Problem::refused(message).with_hint("to update one instance, use rollout restart with --instance"));
    }
    if place.is_sharding() {
        draft.warn(Notice::new(Reason::AllShards, format!("the canary counts in each shard of {}", place.title())));
    }
    change_hold(place, draft, |hold| hold.canary(with_window(hold.unpaused_limit(), count)))
}

pub fn promote(place: &SpecLocation, count: Option<usize>, operator: &Operator, draft: &mut Draft) -> Result<()> {
    match count {
        Some(count) => canary(place, count, operator, draft),
        None => change_hold(place, draft, end_canary),
    }
}

pub fn is_held(place: &SpecLocation, draft: &Draft) -> bool {
    !place.drafted(draft)[STRATEGY]["rollingUpdate"]["replicas"].is_null()
}

/// Names a closed window as the pause that it is.
pub fn name_pause(place: &SpecLocation, forecast: &mut SetForecast) -> Result<()> {
    let owner = place.object;
    let hold = load(place, owner.value())?;
    if hold.is_paused() && matches!(&forecast.end, End::Held(reason) if reason.code == Reason::Window) {
        forecast.end =
            End::Held(Notice::new(Reason::Paused, format!("{owner} is paused")).with_hint(hint::on("resume", owner)));
    }
    Ok(())
}

pub fn hold(place: &SpecLocation, what: &Holding, draft: &mut Draft) -> Result<()> {
    let live = place.object.value();
    let mut held = load(place, live)?;
    match what {
        Holding::Keep(applied) => {
            let (paused, strategy) = (
                |root: &Value| place.fields(root)["paused"].clone(),
                |root: &Value| place.fields(root)[STRATEGY].clone(),
            );
            if paused(live) == true && !applied.resumes(paused) {
                set(place.edit(draft)?, &["paused"], json!(true));
            }
            let given = strategy(applied.manifest);
            let is_ended = applied.changes(|root| window(&strategy(root)).clone(), window(held.original()))
                || given["type"] == "OnDelete";
            if !held.holds() || is_ended {
                return Ok(());
            }
            if applied.changes(strategy, held.original()) {
                held.rebase(given, |own, limit| with_window(own, count(window(limit)).unwrap_or_default()));
            }
            store(place, &held, draft)
        }
        // The window is a count already, but it does not bind a new member.
        Holding::Fit(count) if held.holds() && count.now > count.before && count.updated.len() < count.before => {
            let message =
                format!("KubeBlocks gives the newest template to each instance that is added to {}", place.title());
            draft.warn(
                Notice::new(Reason::HoldPassed, message).with_hint("to add instances of the old one, undo first"),
            );
            Ok(())
        }
        Holding::EndCanary if load(place, draft.current(place.object))?.is_canary() => {
            change_hold(place, draft, end_canary)
        }
        Holding::Fit(_) | Holding::EndCanary => Ok(()),
    }
}

fn end_canary(hold: &mut Hold) {
    let mut open = hold.original().clone();
    remove(&mut open, &["rollingUpdate", "replicas"]);
    hold.promote(open);
}

fn window(strategy: &Value) -> &Value {
    &strategy["rollingUpdate"]["replicas"]
}

fn load(place: &SpecLocation, root: &Value) -> Result<Hold> {
    Hold::load(root, place.part.as_deref(), &place.fields(root)[STRATEGY])
}

fn change_hold(place: &SpecLocation, draft: &mut Draft, change: impl FnOnce(&mut Hold)) -> Result<()> {
    let mut hold = load(place, draft.current(place.object))?;
    change(&mut hold);
    store(place, &hold, draft)
}

fn store(place: &SpecLocation, hold: &Hold, draft: &mut Draft) -> Result<()> {
    match hold.save(draft.edit(place.object), place.part.as_deref())? {
        Value::Null => drop(remove(place.edit(draft)?, &[STRATEGY])),
        strategy => set(place.edit(draft)?, &[STRATEGY], strategy),
    }
    Ok(())
}

/// Instances are refused without a type, and a Component ignores a budget that comes after a window.
fn with_window(strategy: &Value, replicas: usize) -> Value {
    let mut strategy = strategy.clone();
    set(&mut strategy, &["type"], json!("RollingUpdate"));
    set(&mut strategy, &["rollingUpdate", "replicas"], json!(replicas));
    set_default(&mut strategy, &["rollingUpdate", "maxUnavailable"], json!(1));
    strategy
}
