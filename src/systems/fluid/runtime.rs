//! The CacheRuntime, which owns a set of masters and a set of workers.

use serde_json::{Value, json};

use super::component::{
    self, Component, FIRST_CONTAINER, PARTS, Part, RUNTIME_LABEL, SYNCED, first_container, standing,
};
use super::{CLASS, NAME, RUNTIME, SET, SETS};
use crate::model::stored::Record;
use crate::model::value::{count, entry, items_mut, set, set_default, text, visit_mut};
use crate::model::{
    Action, CONTROLLER_REVISION, Draft, Edit, Explanation, FieldRule, History, Notice, Object, Overrides, POD, Problem,
    Query, Reason, Result, Schema, Selector, SetView, Setting, diff, hint, name_some,
};
use crate::pod::template::{no_such_container, set_containers};
use crate::sim::hold::{HalfRemoved, Holding};
use crate::sim::{Change, Context, Layout, Loaded, Tier, Workload, World};
use crate::systems::statefulset::{earlier_template, removal};

const VERSION: &[&str] = &["image", "imagePullPolicy", "imageTag"];
const RESOURCES: &[&str] = &["claims", "limits", "requests"];
#[rustfmt::skip]
const KEYS: &[(&str, &[&str])] = &[
    ("spec", &["client", "imagePullSecrets", "master", "options", "podMetadata", "runtimeClassName", "volumes", "worker"]),
    ("spec.master", &[
        "args", "disabled", "env", "nodeSelector", "options", "podMetadata", "replicas", "resources", "runtimeVersion",
        "tolerations", "volumeMounts",
    ]),
    ("spec.worker", &[
        "args", "disabled", "env", "nodeSelector", "options", "podMetadata", "replicas", "resources", "runtimeVersion",
        "tieredStore", "tolerations", "volumeMounts",
    ]),
    ("spec.client", &[
        "args", "cleanPolicy", "disabled", "env", "nodeSelector", "options", "podMetadata", "resources",
        "runtimeVersion", "tieredStore", "tolerations", "volumeMounts",
    ]),
    ("spec.master.runtimeVersion", VERSION),
    ("spec.worker.runtimeVersion", VERSION),
    ("spec.client.runtimeVersion", VERSION),
    ("spec.master.resources", RESOURCES),
    ("spec.worker.resources", RESOURCES),
    ("spec.client.resources", RESOURCES),
];

pub struct CacheRuntime;

/// A runtime has no observed generation, so only its set's spec shows that a change has arrived.
fn unsynced(runtime: &Object, component: &Component) -> Option<Notice> {
    (component.stall.is_none() && component.is_behind()).then(|| {
        Notice::new(Reason::NotArrived, format!("{runtime} has not yet handed its spec down to {}", component.desired))
            .with_hint("if this lasts, check that Fluid's controller is running and that the Dataset exists")
    })
}

/// Once all pods are ready, the runtime's status must say so too, for whoever reads it next.
fn stale_status(runtime: &Object, component: &Component, view: &SetView) -> Option<Notice> {
    let part = component.part;
    let reported = ["desiredReplicas", "readyReplicas"].map(|key| count(&runtime.value()["status"][part][key]));
    let settled = view.ready() == view.desired && view.instances.len() == view.desired;
    let is_stale = reported.map(Option::unwrap_or_default) != [view.desired; 2];
    (settled && is_stale && !component::is_disabled(runtime, part)).then(|| {
        Notice::new(
            Reason::StatusStale,
            format!("{runtime} does not yet report {} ready in status.{part}", view.desired),
        )
        .with_hint(format!(
            "if this lasts, see: {}",
            hint::kubectl("events", runtime.namespace()).flag("--for", runtime)
        ))
    })
}

fn fill_defaults(runtime: &mut Value) {
    for part in PARTS {
        visit_mut(runtime, &format!("spec.{part}"), &mut |spec| set_default(spec, &["replicas"], json!(1)));
    }
    visit_mut(runtime, "spec.client", &mut |spec| set_default(spec, &["cleanPolicy"], json!("OnRuntimeDeleted")));
}

/// A component that has its set.
struct Child {
    part: Part,
    set: Object,
}

/// One request, on the components that it may concern.
struct Editing<'a> {
    runtime: &'a Object,
    children: Vec<Child>,
    draft: &'a mut Draft,
    cx: Context<'a>,
}

fn children(runtime: &Object, part: Option<&str>, cx: Context) -> Result<Vec<Child>> {
    let child = |component: Component| Some(Child { part: component.part, set: component.live? });
    let mut children: Vec<_> = standing(runtime, cx)?.into_iter().filter_map(child).collect();
    let all = name_some(children.iter().map(|child| child.part));
    children.retain(|child| part.is_none_or(|part| part == child.part));
    match part {
        _ if !children.is_empty() => Ok(children),
        Some(part) => Err(Problem::error(format!("{runtime} has no set for a component named {part:?}"))
            .with_hint(format!("it has sets for: {all}"))),
        None => Err(Problem::error(format!("{runtime} has no set yet")).with_hint(hint::on("get", runtime))),
    }
}

impl Editing<'_> {
    fn only(&self) -> Result<&Child> {
        match &self.children[..] {
            [only] => Ok(only),
            _ => Err(Problem::usage(format!("{} has more than one component", self.runtime))
                .with_hint("add --component worker or --component master")),
        }
    }

    /// Keeps the components that pass the test, unless none does.
    fn prefer(&mut self, test: impl Fn(&Self, &Child) -> Result<bool>) -> Result<bool> {
        let passed = self.children.iter().map(|child| test(self, child)).collect::<Result<Vec<_>>>()?;
        let any = passed.contains(&true);
        let mut passed = passed.into_iter();
        self.children.retain(|_| passed.next() == Some(true) || !any);
        Ok(any)
    }

    /// Whether any pod lacks the template that the draft gives it.
    fn is_outdated(&self, child: &Child) -> Result<bool> {
        let runtime = Object::from_value(self.draft.current(self.runtime))?;
        let view = SETS.view_one(
            &child.set,
            &component::hand_down(self.runtime, &runtime, child.part, &child.set, self.cx)?,
            self.cx,
        )?;
        Ok(view.updated() < view.instances.len())
    }

    fn scale(&mut self, replicas: usize) -> Result<()> {
        let part = self.only()?.part;
        set(self.draft.edit(self.runtime), &["spec", part, "replicas"], json!(replicas));
        Ok(())
    }

    fn remove(&mut self, instances: &[String], replicas: Option<usize>) -> Result<()> {
        self.prefer(|_, child| Ok(instances.iter().any(|name| name.starts_with(&format!("{}-", child.set.name())))))?;
        let Child { part, set: child } = self.only()?;
        let child = child.clone();
        let mut current = self.draft.current(&child).clone();
        let generation = self.runtime.meta().generation;
        if let Some(begun) =
            HalfRemoved::read(&current)?.filter(|begun| begun.generation == generation && begun.instances == instances)
        {
            return self.scale(replicas.unwrap_or(begun.replicas));
        }
        set(
            &mut current,
            &["spec", "replicas"],
            json!(component::replicas(self.draft.current(self.runtime), self.runtime, part)?),
        );
        let removal = removal(SETS.0, &child, &current, instances, replicas, self.cx)?;
        if removal.reserves() {
            // The other way round, the lower count would take the highest pod and its cache.
            removal.reserve(self.draft.edit_first(&child));
            HalfRemoved { instances: instances.to_vec(), replicas: removal.replicas, generation }
                .write(self.draft.edit(&child));
            let message = format!("the ordinals are reserved on {child} first, so a new pod may appear for a moment");
            self.draft.warn(Notice::new(Reason::TwoWrites, message));
        }
        self.scale(removal.replicas)
    }

    /// The runtime has fields for the image and the resources of the first container. All else lasts on the set.
    fn set_containers(&mut self, container: &str, setting: &Setting) -> Result<()> {
        let (mut seen, mut matched) = (Vec::new(), 0);
        for child in &self.children {
            let before = self.draft.current(&child.set)["spec"]["template"].clone();
            let mut template = before.clone();
            matched += set_containers(&mut template, container, setting, &mut seen);
            let Some(first) = template.pointer_mut(FIRST_CONTAINER) else { continue };
            if container == "*" || container == first["name"] {
                match setting {
                    Setting::Image(image) => {
                        set_version(entry(self.draft.edit(self.runtime), &["spec", child.part]), image)
                    }
                    Setting::Resource(..) => setting.apply(entry(self.draft.edit(self.runtime), &["spec", child.part])),
                    Setting::Env(..) => {}
                }
                if !matches!(setting, Setting::Env(..)) {
                    *first = first_container(self.draft.current(&child.set)).clone();
                }
            }
            if template != before {
                set(self.draft.edit_first(&child.set), &["spec", "template"], template);
            }
        }
        if matched == 0 { Err(no_such_container(self.runtime, container, &seen)) } else { Ok(()) }
    }

    /// The partition is written first, so that the change finds it in place.
    fn canary(&mut self, updated: usize) -> Result<()> {
        self.prefer(Self::is_outdated)?;
        for child in &self.children {
            let replicas = component::replicas(self.draft.current(self.runtime), self.runtime, child.part)?;
            self.draft.edit_first(&child.set);
            SETS.canary(&child.set, updated, replicas, self.draft)?;
        }
        Ok(())
    }

    /// Without a component, it concerns those that are not healthy and up to date, or the one that has a past.
    fn undo(&mut self, number: Option<i64>) -> Result<()> {
        self.prefer(|editing, child| Ok(earlier_template(&child.set, number, editing.cx).is_ok()))?;
        let is_unfinished = |editing: &Self, child: &Child| {
            let view = SETS.view_one(&child.set, &child.set, editing.cx)?;
            Ok(view.updated().min(view.ready()) < view.instances.len())
        };
        if !self.prefer(is_unfinished)?
            && self.children.iter().any(|child| earlier_template(&child.set, number, self.cx).is_ok())
        {
            self.only()?;
        }
        for child in &self.children {
            restore(self.runtime, child, earlier_template(&child.set, number, self.cx)?.template, self.draft)?;
        }
        Ok(())
    }
}

fn restore(runtime: &Object, child: &Child, mut template: Value, draft: &mut Draft) -> Result<()> {
    let now = first_container(child.set.value());
    if let Some(first) = items_mut(entry(&mut template, &["spec", "containers"])).first_mut() {
        let component = entry(draft.edit(runtime), &["spec", child.part]);
        if first["image"] != now["image"] {
            set_version(component, text(&first["image"]));
        }
        if !diff::same(&first["resources"], &now["resources"]) {
            set(component, &["resources"], first["resources"].clone());
        }
        for key in ["image", "resources"] {
            set(first, &[key], now[key].clone());
        }
    }
    if !diff::same(&template, &child.set.value()["spec"]["template"]) {
        set(draft.edit_first(&child.set), &["spec", "template"], template);
    }
    Ok(())
}

/// The runtime joins the two fields with a colon, which also spells a digest.
fn set_version(component: &mut Value, image: &str) {
    let (name, tag) = image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((image, "latest"));
    set(component, &["runtimeVersion", "image"], json!(name));
    set(component, &["runtimeVersion", "imageTag"], json!(tag));
}

impl Workload for CacheRuntime {
    fn layout(&self) -> Layout {
        Layout::new(&RUNTIME, Tier::Owner, |_| Schema { keys: KEYS, ..Schema::default() }, fill_defaults)
    }

    fn queries(&self, runtime: &Object, _cx: Context) -> Vec<Query> {
        let below = |kind| Query::labelled(kind, runtime.namespace(), Selector::of([(RUNTIME_LABEL, runtime.name())]));
        let class = Some(text(&runtime.value()["spec"]["runtimeClassName"])).filter(|class| !class.is_empty());
        let class = class.map(|class| Query::named(CLASS, "", class).optional());
        [below(SET), below(POD), below(CONTROLLER_REVISION).optional()].into_iter().chain(class).collect()
    }

    fn view(&self, _: &Object, runtime: &Object, cx: Context) -> Result<Vec<SetView>> {
        let components = standing(runtime, cx)?;
        let reports = !runtime.is_manifest() && components.iter().all(|component| component.stall.is_none());
        let above = cx.snapshot.owner_chain(runtime).owners;
        let view = |component: &Component| {
            let mut view = match &component.live {
                Some(live) => SETS.view_one(live, &component.desired, cx)?,
                None => SetView {
                    set: component.desired.reference(),
                    controller: NAME.to_owned(),
                    desired: count(&component.desired.value()["spec"]["replicas"]).unwrap_or_default(),
                    budget: 1,
                    ..SetView::default()
                },
            };
            view.role = Some(component.part.to_owned());
            view.owners = [runtime].into_iter().chain(&above).map(Object::reference).collect();
            let stale = stale_status(runtime, component, &view).filter(|_| reports);
            view.lag = unsynced(runtime, component).or(view.lag).or(stale);
            Ok(view)
        };
        components.iter().map(view).collect()
    }

    fn load<'a>(&self, change: Change<'a>, world: &mut World<'a>) -> Loaded<'a> {
        component::load(change, world)
    }

    fn explain(&self, _overrides: &Overrides) -> Result<Explanation> {
        let synced = |(path, action): (&str, Option<Action>)| FieldRule {
            field: format!("spec.{{master,worker}}.{path}"),
            effect: action.unwrap_or(Action::Create).name(),
            when: match action {
                None => Some("or delete; all at once, and the highest ordinals go".to_owned()),
                Some(Action::Restart) => Some("image and imageTag are both set".to_owned()),
                Some(_) => None,
            },
        };
        let when = Some("any other field, and all of the client; it applies to a runtime created anew".to_owned());
        let rest = FieldRule { field: "spec".to_owned(), effect: "ignored", when };
        Ok(Explanation {
            kind: RUNTIME.name.to_owned(),
            controller: NAME.to_owned(),
            rules: SYNCED.into_iter().map(synced).chain([rest]).collect(),
            notes: vec![
                "Masters and workers roll together, each one pod at a time from the highest ordinal.".to_owned(),
                "Workers are never drained, so a scale-in discards their cached data.".to_owned(),
                "A pause or a canary is written to the component's AdvancedStatefulSet, where it lasts.".to_owned(),
            ],
        })
    }

    fn edit(&self, runtime: &Object, part: Option<&str>, edit: &Edit, draft: &mut Draft, cx: Context) -> Result<()> {
        if *edit == Edit::KeepForUndo {
            return Ok(());
        }
        let mut editing = Editing { runtime, children: children(runtime, part, cx)?, draft, cx };
        match edit {
            Edit::Replicas(replicas) => editing.scale(*replicas),
            Edit::Remove { instances, replicas } => editing.remove(instances, *replicas),
            Edit::Container(name, setting) => editing.set_containers(name, setting),
            Edit::Canary(updated) => editing.canary(*updated),
            Edit::Undo(number) => editing.undo(*number),
            _ => editing.children.iter().try_for_each(|child| SETS.edit(&child.set, None, edit, editing.draft, cx)),
        }
    }

    fn hold(&self, object: &Object, part: Option<&str>, what: &Holding, draft: &mut Draft, cx: Context) -> Result<()> {
        // Opening the partition at once could outrun the runtime, and give more pods the template that is being undone.
        let is_early = matches!(what, Holding::EndCanary) && draft.current(object) != object.value();
        if is_early || matches!(what, Holding::Keep(_)) {
            return Ok(());
        }
        let children = children(object, part, cx).unwrap_or_default();
        children.iter().try_for_each(|child| SETS.hold(&child.set, None, what, draft, cx))
    }

    fn history(&self, runtime: &Object, part: Option<&str>, cx: Context) -> Result<Vec<History>> {
        let mut histories = Vec::new();
        for child in children(runtime, part, cx)? {
            histories.extend(SETS.history(&child.set, None, cx)?);
        }
        Ok(histories.into_iter().map(|history| History { target: runtime.reference(), ..history }).collect())
    }

    fn check_restart(&self, runtime: &Object, part: Option<&str>, cx: Context) -> Result<Vec<Notice>> {
        let mut warnings = Vec::new();
        for child in children(runtime, part, cx)? {
            warnings.extend(SETS.check_restart(&child.set, None, cx)?);
        }
        Ok(warnings)
    }
}
