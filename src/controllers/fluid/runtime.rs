//! The CacheRuntime, which owns a set of masters and a set of workers.

use serde_json::{Value, json};

use super::component::{Component, PARTS, RUNTIME_LABEL, standing};
use super::sync::{self, SYNCED};
use super::{CLASS, NAME, RUNTIME, SET, SETS, forecast};
use crate::controllers::{Change, Context, Observer, Planner, SetForecast, Tier};
use crate::model::value::{count, set_default, text, visit_mut};
use crate::model::{
    Action, CONTROLLER_REVISION, Explanation, FieldRule, Kind, Notice, Object, Overrides, POD, Read, Reason, Result,
    Selector, SetView, Shape, hint,
};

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

impl Observer for CacheRuntime {
    fn kind(&self) -> &'static Kind {
        &RUNTIME
    }

    fn tier(&self) -> Tier {
        Tier::Owner
    }

    fn reads(&self, runtime: &Object, _cx: Context) -> Vec<Read> {
        let below = |kind| Read::labelled(kind, runtime.namespace(), Selector::of([(RUNTIME_LABEL, runtime.name())]));
        let class = Some(text(&runtime.value()["spec"]["runtimeClassName"])).filter(|class| !class.is_empty());
        let class = class.map(|class| Read::named(CLASS, "", class).optional());
        [below(SET), below(POD), below(CONTROLLER_REVISION).optional()].into_iter().chain(class).collect()
    }

    fn observe(&self, runtime: &Object, cx: Context) -> Result<Vec<SetView>> {
        let components = standing(runtime, cx)?;
        let reports = !runtime.is_manifest() && components.iter().all(|component| component.stall.is_none());
        let above = cx.snapshot.owner_chain(runtime).owners;
        let view = |component: &Component| {
            let mut view = match &component.live {
                Some(live) => SETS.view(live, &component.desired, cx)?,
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
}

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
    (settled && is_stale && !sync::is_disabled(runtime, part)).then(|| {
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

impl Planner for CacheRuntime {
    fn shape(&self, _runtime: &Object) -> Shape {
        Shape { keys: KEYS, ..Shape::default() }
    }

    fn fill_defaults(&self, runtime: &mut Value) {
        for part in PARTS {
            visit_mut(runtime, &format!("spec.{part}"), &mut |spec| set_default(spec, &["replicas"], json!(1)));
        }
        visit_mut(runtime, "spec.client", &mut |spec| set_default(spec, &["cleanPolicy"], json!("OnRuntimeDeleted")));
    }

    fn forecast(&self, change: Change, cx: Context) -> Result<Vec<SetForecast>> {
        forecast::forecast(change, cx)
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
}
