//! Says why a rollout has not ended, and what to run next.

use super::evidence::{Warnings, is_well};
use crate::model::{Event, Health, InstanceView, Notice, Object, Pod, Reason, SetView, Stage, Volume, hint, name_some};
use crate::sim::{Context, End, SetForecast};

/// One set, and what the cluster says about it.
pub struct Case<'a> {
    pub view: &'a SetView,
    pub root: &'a Object,
    pub warnings: Warnings<'a>,
    pub cx: Context<'a>,
}

impl Case<'_> {
    pub fn failing(&self, pod: &Pod) -> Notice {
        let code =
            pod.failure.as_ref().or(pod.refused_resize.as_ref()).map_or(Reason::PodFailed, |failure| failure.code);
        Notice::new(code, format!("pod {} {}", pod.name, pod.ailment())).with_hint(self.way_out(pod, code))
    }

    /// The pod that is furthest from well.
    pub fn culprit(&self) -> Option<&Pod> {
        let pods = self.view.instances.iter().flat_map(|instance| &instance.pods).filter(|pod| !is_well(pod));
        pods.rev().max_by_key(|pod| (pod.health, pod.unready_container.is_some())).map(|pod| &**pod)
    }

    pub fn quoting(&self, reason: Notice) -> Notice {
        Notice { message: reason.message.clone() + &self.warnings.quote(&reason.message), ..reason }
    }

    /// The reason of a rollout that is not yet overdue. `is_late` says that its controller should have acted.
    pub fn so_far(&self, reason: Notice, is_late: bool) -> Notice {
        match self.warnings.unusual().filter(|event| !event.is_told_in(&reason.message)) {
            Some(event) if self.culprit().is_none_or(|pod| pod.failure.is_none()) => {
                Notice { message: format!("{}; {event}", reason.message), ..reason }
            }
            _ if is_late && self.is_unanswered() => self.silent(reason),
            _ => reason,
        }
    }

    /// The reason of a rollout that has stood still for too long. `seconds` is 0 where events alone show that.
    pub fn standstill(&self, reason: Notice, seconds: i64) -> Notice {
        if self.is_unanswered() {
            return self.silent(reason);
        }
        let mut message = reason.message;
        let culprit = self.culprit();
        // Between two attempts to pull a new image, a kubelet shows the old container as backing off.
        let waiting = culprit.filter(|pod| matches!(pod.stage, Stage::Creating | Stage::Restarting));
        if let Some((pod, image)) = waiting.and_then(|pod| Some((pod, self.warnings.unpulled(pod)?))) {
            let notice = Notice::new(Reason::ImagePull, format!("pod {} cannot pull {image}", pod.name));
            return self.quoting(notice.with_hint(self.way_out(pod, Reason::ImagePull)));
        }
        if let Some(pod) = culprit.filter(|pod| !message.contains(pod.ailment())) {
            let ailment = if pod.stage == Stage::Terminating { "is past its grace period" } else { pod.ailment() };
            message += &format!("; pod {} {ailment}", pod.name);
        }
        let pods = || self.view.instances.iter().flat_map(|instance| &instance.pods);
        if let Some((pod, alias)) =
            pods().find_map(|pod| Some((pod, pod.alias.as_ref()?))).filter(|_| culprit.is_none())
        {
            message += &format!("; the node of {} reports {} as {}", pod.name, alias.wanted, alias.reported);
        }
        if seconds > 0 {
            message = format!("nothing has moved for {seconds}s: {message}");
        }
        let hint = reason.hint.unwrap_or_else(|| match culprit {
            Some(pod) => self.way_out(pod, Reason::NoProgress),
            None => self.events_command(),
        });
        let code = match reason.code {
            Reason::Starting | Reason::Terminating | Reason::Pending | Reason::CountDiffers
                if self.warnings.unusual().is_some() =>
            {
                Reason::WarningEvent
            }
            code if self.view.lag.is_none() && !matches!(code, Reason::Starting | Reason::Pending) => code,
            _ if self.warnings.unusual().is_some() => Reason::WarningEvent,
            _ => Reason::NoProgress,
        };
        self.quoting(Notice::new(code, message).with_hint(hint))
    }

    /// A controller that runs takes up a new generation, or says in an event why it does not.
    fn is_unanswered(&self) -> bool {
        let is_unobserved = self
            .view
            .lag
            .as_ref()
            .is_some_and(|lag| lag.code == Reason::Unobserved && !lag.message.contains("it reports"));
        is_unobserved && self.warnings.is_empty() && !Event::are_unreadable(self.cx.snapshot)
    }

    fn silent(&self, reason: Notice) -> Notice {
        let hint = format!("check that the {} controller is running", self.view.controller);
        Notice::new(Reason::ControllerSilent, format!("{}; no controller is answering", reason.message)).with_hint(hint)
    }

    fn events_command(&self) -> String {
        hint::kubectl("events --types Warning", &self.view.set.namespace).into()
    }

    fn way_out(&self, pod: &Pod, code: Reason) -> String {
        let view = self.view;
        let is_update =
            view.updated() < view.instances.len() || matches!(code, Reason::SameImage | Reason::ResizeRefused);
        let is_own_fault =
            !matches!(pod.stage, Stage::Scheduling | Stage::Terminating) && pod.health != Health::Unready;
        // A first install has nothing to go back to.
        let has_past = self.root.meta().generation > 1;
        match &pod.exit {
            _ if is_own_fault && has_past && (is_update || code == Reason::ImagePull) => {
                hint::plugin("rollout undo", &self.root.reference()).part(view.role.as_deref()).into()
            }
            Some(exit) => {
                let logs = hint::kubectl("logs", &view.set.namespace).arg(&pod.name).flag("-c", &exit.container);
                if exit.is_previous { logs.arg("--previous") } else { logs }.into()
            }
            None => describe(pod, view),
        }
    }
}

fn describe(pod: &Pod, view: &SetView) -> String {
    hint::kubectl("describe pod", &view.set.namespace).arg(&pod.name).into()
}

pub fn in_flight(view: &SetView) -> Notice {
    let busy = || view.instances.iter().filter(|instance| instance.health.is_in_flight());
    if let Some(waiting) = busy().find_map(|instance| instance.waiting.clone().or_else(|| held_by_finalizer(instance)))
    {
        return waiting;
    }
    let is_seasoning = |instance: &InstanceView| {
        view.min_ready_seconds > 0 && instance.serves() && instance.pods.iter().all(|pod| pod.health == Health::Ready)
    };
    let names = |test: &dyn Fn(&InstanceView) -> bool| name_some(busy().filter(|it| test(it)).map(|it| &it.name));
    let stay = format!("to stay ready for minReadySeconds ({}s)", view.min_ready_seconds);
    let waits = [
        (Reason::Starting, names(&|it| it.health == Health::Starting && !is_seasoning(it)), "to become ready"),
        (Reason::MinReady, names(&|it| it.health == Health::Starting && is_seasoning(it)), &stay),
        (Reason::Terminating, names(&|it| it.health == Health::Terminating), "to terminate"),
    ];
    let waits: Vec<_> = waits.into_iter().filter(|(_, names, _)| !names.is_empty()).collect();
    let parts: Vec<_> = waits.iter().map(|(_, names, what)| format!("{names} {what}")).collect();
    let restarted = busy().flat_map(|instance| &instance.pods).find(|pod| pod.exit.is_some());
    let aside = restarted.map(|pod| format!("; pod {} {}", pod.name, pod.ailment())).unwrap_or_default();
    Notice::new(
        waits.first().map_or(Reason::Starting, |(code, ..)| *code),
        format!("waiting for {}{aside}", parts.join(" and ")),
    )
}

pub fn stranded(pod: &Pod) -> Notice {
    let node = pod.node.as_deref().unwrap_or_default();
    Notice::new(Reason::NotReady, format!("waiting for pod {}, whose node {node} does not answer", pod.name))
        .with_hint(hint::kubectl("describe node", "").arg(node))
}

pub fn unexpanded(volume: &Volume) -> Notice {
    Notice::new(Reason::Pending, format!("waiting for the controller to expand persistentvolumeclaim/{}", volume.name))
}

pub fn count_differs(view: &SetView) -> Notice {
    Notice::new(
        Reason::CountDiffers,
        format!("{} has {} of {} instances", view.title(), view.instances.len(), view.desired),
    )
}

fn held_by_finalizer(instance: &InstanceView) -> Option<Notice> {
    let pod = instance.pods.iter().find(|pod| pod.health == Health::Terminating && !pod.finalizers.is_empty())?;
    let message = format!("pod {} is terminating and waits for the finalizer {}", pod.name, name_some(&pod.finalizers));
    Some(Notice::new(Reason::Finalizer, message).with_hint("check the controller that owns that finalizer"))
}

pub fn not_ready(view: &SetView) -> Notice {
    let unready = || view.instances.iter().filter(|instance| instance.health != Health::Ready);
    let notice = Notice::new(
        Reason::NotReady,
        format!("waiting for {} to become ready again", name_some(unready().map(|instance| &instance.name))),
    );
    match unready().flat_map(|instance| &instance.pods).find(|pod| pod.health.is_broken()) {
        Some(pod) => notice.with_hint(describe(pod, view)),
        None => notice,
    }
}

/// What keeps the controller from a broken instance whose turn it is.
pub fn held_up(view: &SetView) -> Option<Notice> {
    let mut due = view.instances.iter().filter(|instance| instance.pending.is_some() && instance.health.is_broken());
    due.find_map(|instance| instance.waiting.clone())
}

pub fn next_step(view: &SetView, forecast: &SetForecast) -> Notice {
    let next = forecast.waves.iter().flatten().next();
    let what = next.map(|step| format!("{} {}", step.action.name(), step.instance.as_deref().unwrap_or("an instance")));
    Notice::new(
        Reason::Pending,
        format!("waiting for the controller to {} in {}", what.unwrap_or_default(), view.title()),
    )
}

/// Why the outdated instances of a set have not been started on.
pub fn why_waiting(view: &SetView, forecast: &SetForecast) -> Option<Notice> {
    let outdated = view.instances.iter().any(|instance| !instance.updated && instance.health != Health::Terminating);
    let down = view.instances.len() - view.ready() + view.desired.saturating_sub(view.instances.len());
    let none_planned = view.instances.iter().all(|instance| instance.pending.is_none());
    match &forecast.end {
        _ if !outdated => None,
        End::Held(reason) if none_planned => Some(reason.clone()),
        _ if down >= view.budget => Some(Notice::new(Reason::BudgetUsed, "no more may be unavailable")),
        End::Blocked(reason) | End::Rejected(reason) if none_planned => Some(reason.clone()),
        _ => None,
    }
}

pub fn unowned(view: &SetView, cx: Context) -> Option<Notice> {
    let names = name_some(view.unowned.iter().map(ToString::to_string));
    let message = format!("{} does not own {names}", view.set);
    let hint = match cx.registry.of_kind(&view.set.api_version, &view.set.kind).is_some_and(|it| it.layout().adopts) {
        true => hint::plugin("adopt", &view.set).into(),
        false => "the set takes a pod that matches its selector and has no other controller".to_owned(),
    };
    (!view.unowned.is_empty()).then(|| Notice::new(Reason::UnownedMembers, message).with_hint(hint))
}

pub fn being_deleted(object: &Object) -> Notice {
    let notice = Notice::new(Reason::BeingDeleted, format!("{object} is being deleted"));
    match &object.meta().finalizers[..] {
        [] => notice,
        finalizers => notice.with_hint(format!("it waits for the finalizer {}", name_some(finalizers))),
    }
}

/// Why no further instance may be taken down.
pub fn budget_used(view: &SetView) -> Notice {
    let down = || view.instances.iter().filter(|instance| instance.health != Health::Ready);
    let used = format!("no more instances of {} may be unavailable", view.title());
    match down().flat_map(|instance| &instance.pods).find(|pod| pod.health.is_broken()) {
        Some(pod) => Notice::new(Reason::Stalled, format!("{used}: pod {} {}", pod.name, pod.ailment()))
            .with_hint(describe(pod, view)),
        None if down().next().is_none() => {
            Notice::new(Reason::BudgetUsed, format!("{used}: waiting for a missing instance"))
        }
        None => Notice::new(
            Reason::BudgetUsed,
            format!("{used}: waiting for {}", name_some(down().map(|instance| &instance.name))),
        ),
    }
}
