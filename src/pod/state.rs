//! Reads what a kubelet reports about a pod, with its habits:
//!
//! - It stamps conditions when it next writes the status, seconds after a container has started or stopped.
//! - It keeps reporting the old container as ready until the new one has been pulled and started.
//! - It names an image by any of the tags that the node holds it under.
//! - It shows `CrashLoopBackOff` for any delayed start, also for one that an update asked for.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::model::value::{items, text};
use crate::model::{
    Alias, Exit, Failure, Footprint, Health, Object, Outlook, Pod, PodResources, Reason, Result, Stage, Startup,
};

/// The longest that the kubelet takes to stamp a condition after a restart.
const STAMP_LAG: i64 = 15;
/// A pod that seems to have taken this much longer than its probes allow has lost its readiness and regained it.
const LONGEST_START: u64 = 3600;
/// Controllers close these around their own updates. Any other gate is someone's verdict on the pod.
const UPDATE_GATES: [&str; 2] = ["InPlaceUpdateReady", INSTANCE_GATE];
/// Opens only once the containers of a whole instance are ready.
const INSTANCE_GATE: &str = "InstancePodReady";
const PULL_ERRORS: [&str; 6] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
    "ImageInspectError",
    "SignatureValidationFailed",
];
const START_ERRORS: [&str; 6] = [
    "CreateContainerConfigError",
    "CreateContainerError",
    "RunContainerError",
    "PreCreateHookError",
    "PreStartHookError",
    "PostStartHookError",
];

struct Report<'a> {
    object: &'a Object,
    spec: Spec,
    status: Status,
    update: Option<InPlaceUpdate>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: Option<String>,
    init_containers: Vec<ContainerSpec>,
    containers: Vec<ContainerSpec>,
    readiness_gates: Vec<Gate>,
    termination_grace_period_seconds: u64,
    volumes: Vec<Volume>,
    resources: Option<Value>,
    overhead: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerSpec {
    name: String,
    image: String,
    resources: Value,
    restart_policy: Option<String>,
    startup_probe: Option<Probe>,
    readiness_probe: Option<Probe>,
    lifecycle: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Probe {
    initial_delay_seconds: u32,
    period_seconds: u32,
    failure_threshold: u32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Gate {
    condition_type: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    persistent_volume_claim: Option<ClaimSource>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimSource {
    claim_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: String,
    reason: Option<String>,
    message: Option<String>,
    observed_generation: Option<i64>,
    conditions: Vec<Condition>,
    init_container_statuses: Vec<ContainerStatus>,
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    r#type: String,
    status: String,
    reason: String,
    message: String,
    last_transition_time: Time,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: String,
    image: String,
    #[serde(rename = "imageID")]
    image_id: String,
    ready: bool,
    restart_count: u32,
    state: ContainerState,
    last_state: ContainerState,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerState {
    waiting: Option<StateDetail>,
    running: Option<StateDetail>,
    terminated: Option<StateDetail>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StateDetail {
    reason: String,
    message: String,
    exit_code: i32,
    started_at: Time,
}

/// What RBG and Fluid note on a pod as they change its images.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct InPlaceUpdate {
    update_timestamp: Time,
    last_container_statuses: BTreeMap<String, ContainerStatus>,
}

/// Whole seconds. An absent time is before all others.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Time(Option<Timestamp>);

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Self(Option::<String>::deserialize(input)?.and_then(|text| text.parse().ok())))
    }
}

impl Time {
    fn seconds_after(self, earlier: Self) -> Option<i64> {
        Some(self.0?.as_second() - earlier.0?.as_second())
    }
}

/// A container that the kubelet has reported on.
#[derive(Clone, Copy)]
struct Container<'a> {
    spec: &'a ContainerSpec,
    status: &'a ContainerStatus,
    /// An init container that is no sidecar.
    runs_once: bool,
}

impl Probe {
    fn seconds(&self) -> u64 {
        u64::from(self.initial_delay_seconds) + u64::from(self.period_seconds) * u64::from(self.failure_threshold)
    }
}

impl ContainerSpec {
    fn has_probe(&self) -> bool {
        self.readiness_probe.is_some() || self.startup_probe.is_some()
    }

    fn is_sidecar(&self) -> bool {
        self.restart_policy.as_deref() == Some("Always")
    }
}

impl<'a> Container<'a> {
    fn waiting(self) -> Option<&'a StateDetail> {
        self.status.state.waiting.as_ref()
    }

    fn started(self) -> Time {
        self.status.state.running.as_ref().map(|running| running.started_at).unwrap_or_default()
    }

    fn is_running(self) -> bool {
        self.status.state.running.is_some()
    }

    fn last_end(self) -> Option<&'a StateDetail> {
        self.status.state.terminated.as_ref().or(self.status.last_state.terminated.as_ref())
    }

    /// Whether its last run ended as one does that is told to stop.
    fn was_stopped(self) -> bool {
        self.last_end().is_some_and(|end| matches!(end.exit_code, 0 | 137 | 143) && end.reason != "OOMKilled")
    }

    fn has_completed(self) -> bool {
        self.runs_once && self.status.state.terminated.as_ref().is_some_and(|end| end.exit_code == 0)
    }

    fn is_done(self) -> bool {
        self.status.ready || self.has_completed()
    }

    /// Runtimes fill in the registry, or report a digest alone, which proves nothing.
    fn reports_other_image(self) -> bool {
        let (wanted, reported) = (&self.spec.image, &self.status.image);
        if let Some((_, digest)) = wanted.split_once('@') {
            let id = &self.status.image_id;
            return !id.is_empty() && !id.ends_with(digest) && !reported.ends_with(digest);
        }
        let name_and_tag = |image| {
            let last = str::rsplit(image, '/').next().unwrap_or(image);
            last.split_once(':').unwrap_or((last, "latest"))
        };
        let is_named = !reported.is_empty() && !reported.starts_with("sha256:") && !reported.contains('@');
        is_named && name_and_tag(wanted) != name_and_tag(reported)
    }
}

impl<'a> Report<'a> {
    fn read(object: &'a Object) -> Result<Self> {
        let Fields { spec, status } = object.parse()?;
        let update = annotation(object, "/inplace-update-state").and_then(|text| serde_json::from_str(text).ok());
        Ok(Self { object, spec, status, update })
    }

    fn node(&self) -> Option<String> {
        self.spec.node_name.clone()
    }

    fn phase(&self) -> &str {
        &self.status.phase
    }

    fn restarts(&self) -> u32 {
        self.lasting().fold(0, |sum, container| container.status.restart_count.saturating_add(sum))
    }

    fn images(&self) -> Vec<String> {
        let sidecars = self.spec.init_containers.iter().filter(|container| container.is_sidecar());
        self.spec.containers.iter().chain(sidecars).map(|container| container.image.clone()).collect()
    }

    fn claims(&self) -> Vec<String> {
        let sources = self.spec.volumes.iter().filter_map(|volume| volume.persistent_volume_claim.as_ref());
        sources.map(|source| source.claim_name.clone()).collect()
    }

    fn resources(&self) -> Footprint {
        let Spec { containers, init_containers, resources, overhead, .. } = &self.spec;
        let all = PodResources {
            containers: containers.iter().map(|container| &container.resources).collect(),
            init_containers: init_containers.iter().map(|it| (&it.resources, it.is_sidecar())).collect(),
            pod_level: resources.as_ref(),
            overhead: overhead.as_ref(),
        };
        all.requests().into()
    }

    fn ready_changed(&self) -> Option<Timestamp> {
        self.condition("Ready")?.last_transition_time.0
    }

    fn moved(&self) -> Option<Timestamp> {
        let created = self.object.meta().creation_timestamp.parse().ok();
        self.containers().map(|container| container.started().0).chain([created]).max().flatten()
    }

    fn containers(&self) -> impl Iterator<Item = Container<'_>> {
        let lists = [
            (&self.spec.init_containers, &self.status.init_container_statuses, true),
            (&self.spec.containers, &self.status.container_statuses, false),
        ];
        lists.into_iter().flat_map(|(specs, statuses, is_init)| {
            specs.iter().filter_map(move |spec| {
                let status = statuses.iter().find(|status| status.name == spec.name)?;
                Some(Container { spec, status, runs_once: is_init && !spec.is_sidecar() })
            })
        })
    }

    /// Containers and sidecars.
    fn lasting(&self) -> impl Iterator<Item = Container<'_>> {
        self.containers().filter(|container| !container.runs_once)
    }

    fn condition(&self, name: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|condition| condition.r#type == name)
    }

    fn holds(&self, name: &str) -> bool {
        self.condition(name).is_some_and(|condition| condition.status == "True")
    }

    fn has_ended(&self) -> bool {
        matches!(self.phase(), "Failed" | "Succeeded")
    }
}

/// Does it serve?
impl Report<'_> {
    /// This leaves `Ready` itself aside, which flaps where a controller writes it beside the kubelet.
    fn serves(&self) -> bool {
        !self.has_ended() && self.are_containers_ready() && self.closed_gates().next().is_none() && !self.is_cut_off()
    }

    fn is_ready(&self) -> bool {
        self.holds("Ready") && self.serves()
    }

    fn are_containers_ready(&self) -> bool {
        self.holds(if self.condition("ContainersReady").is_some() { "ContainersReady" } else { "Ready" })
    }

    fn closed_gates(&self) -> impl Iterator<Item = &str> {
        self.spec.readiness_gates.iter().map(|gate| gate.condition_type.as_str()).filter(|gate| !self.holds(gate))
    }

    /// The node controller turns `Ready` off, with no reason, and leaves the kubelet's last report as it was.
    fn is_cut_off(&self) -> bool {
        let Some(ready) = self.condition("Ready").filter(|ready| ready.status != "True") else { return false };
        let gates = self.spec.readiness_gates.iter().map(|gate| gate.condition_type.as_str());
        let is_overruled = |input: &str| {
            let input = self.condition(input).filter(|input| input.status == "True");
            input.is_some_and(|input| input.last_transition_time <= ready.last_transition_time)
        };
        matches!(ready.reason.as_str(), "NodeNotReady" | "NodeLost")
            || (ready.reason.is_empty() && gates.chain(["ContainersReady"]).all(is_overruled))
    }

    fn has_lost_readiness(&self) -> bool {
        self.have_containers_lost_readiness() || self.withdrawn_gate().is_some()
    }

    /// A pod that is loading has been unready since its containers started, or since the stamp after that.
    fn have_containers_lost_readiness(&self) -> bool {
        let Some(off) = self.condition("ContainersReady").filter(|condition| condition.status != "True") else {
            return false;
        };
        let was_ready = |container: Container| {
            let probe = container.spec.readiness_probe.as_ref().map_or(0, Probe::seconds);
            let is_restarted = container.status.last_state.terminated.is_some();
            // A container without a probe is ready as soon as it runs, so one that is not has been ready before.
            let may_load = container.status.ready || container.spec.has_probe();
            let lag = if is_restarted && may_load { STAMP_LAG.max(probe.cast_signed()) } else { 0 };
            let later = off.last_transition_time.seconds_after(container.started());
            container.is_running() && later.is_none_or(|later| later > lag)
        };
        self.lasting().next().is_some() && self.lasting().all(was_ready)
    }

    /// A gate that has yet to open keeps `Ready` as it was stamped before the containers became ready.
    fn withdrawn_gate(&self) -> Option<&Condition> {
        let containers = self.condition("ContainersReady").filter(|condition| condition.status == "True")?;
        let ready = self.condition("Ready")?;
        let was_ready = ready.status == "True" || ready.last_transition_time > containers.last_transition_time;
        let mut foreign = self.closed_gates().filter(|gate| !UPDATE_GATES.contains(gate));
        foreign.find_map(|gate| self.condition(gate)).filter(|_| was_ready)
    }

    fn unready_container(&self) -> Option<String> {
        self.containers().find(|container| !container.is_done()).map(|container| container.spec.name.clone())
    }

    fn lack(&self) -> Option<String> {
        if self.is_cut_off() {
            return Some(format!("is not ready: its node {} does not answer", self.node().unwrap_or_default()));
        }
        if let Some(container) = self.containers().find(|container| !container.is_done()) {
            let name = &container.spec.name;
            return Some(match (container.waiting(), self.exit()) {
                (_, Some(exit)) => format!("is not ready: container {} {}", exit.container, describe(&exit)),
                (Some(waiting), _) => format!("has not started container {name} ({})", waiting.reason),
                _ if container.runs_once => format!("is still running its init container {name}"),
                _ => format!("is not ready (container {name})"),
            });
        }
        if let Some(container) = self.lasting().find(|container| self.awaits_restart(*container)) {
            return Some(format!("has not restarted container {} with {}", container.spec.name, container.spec.image));
        }
        if let Some(gate) = self.closed_gates().next().filter(|_| self.are_containers_ready()) {
            let said = self.condition(gate).map(|gate| gate.message.as_str()).filter(|said| !said.is_empty());
            return Some(format!("waits for its readiness gate {gate}{}", after_colon(said)));
        }
        match self.condition("PodScheduled").filter(|scheduled| scheduled.status != "True") {
            Some(scheduled) => Some(format!("is not scheduled ({}): {}", scheduled.reason, scheduled.message)),
            None if self.are_containers_ready() => None,
            None if self.spec.node_name.is_none() => Some("is not scheduled".to_owned()),
            None => self.containers().next().is_none().then(|| "has not been started by its node".to_owned()),
        }
    }
}

/// Does it run the wanted spec?
impl Report<'_> {
    fn stage(&self) -> Stage {
        let is_held_back = |container: Container| !container.is_running() && container.last_end().is_some();
        if annotation(self.object, "/inplace-update-grace").is_some()
            || self.lasting().any(|container| self.awaits_restart(container) && !self.runs_under_alias(container))
        {
            Stage::Restarting
        } else if self.are_containers_ready() || self.have_containers_lost_readiness() {
            Stage::Running
        } else if self.spec.node_name.is_none() && self.containers().next().is_none() {
            Stage::Scheduling
        } else if self.lasting().any(is_held_back) {
            Stage::Restarting
        } else if self.containers().find(|container| !container.is_done()).is_some_and(Container::is_running) {
            Stage::Loading
        } else {
            Stage::Creating
        }
    }

    fn allowance(&self, stage: Stage) -> u64 {
        let probes = |container: Container| -> u64 {
            [&container.spec.startup_probe, &container.spec.readiness_probe]
                .into_iter()
                .flatten()
                .map(Probe::seconds)
                .sum()
        };
        let grace = || {
            let noted: Value = serde_json::from_str(annotation(self.object, "/inplace-update-grace")?).ok()?;
            noted["graceSeconds"].as_u64()
        };
        match stage {
            Stage::Loading => self.containers().map(probes).max().unwrap_or_default(),
            Stage::Restarting => {
                let back_off = self.lasting().filter_map(|container| back_off(&container.waiting()?.message)).max();
                [back_off, grace()]
                    .into_iter()
                    .flatten()
                    .fold(self.spec.termination_grace_period_seconds, u64::saturating_add)
            }
            _ => 0,
        }
    }

    /// How often its spec may have changed in place. Before 1.33 a pod has no generation.
    fn updates(&self) -> u32 {
        match self.object.meta().generation {
            _ if self.object.controller().is_some_and(|owner| owner.group() == Some("apps")) => 0,
            0 => 1,
            generation => u32::try_from(generation - 1).unwrap_or(u32::MAX),
        }
    }

    /// Whether the container still shows the image from before an in-place update, as its controller judges that.
    fn awaits_restart(&self, container: Container) -> bool {
        let (wanted, status) = (&container.spec.image, container.status);
        match &self.update {
            Some(update) => {
                let before = update.last_container_statuses.get(&container.spec.name);
                before.is_some_and(|before| before.image_id == status.image_id)
                    && status.image != *wanted
                    && status.image.strip_suffix(":latest") != Some(wanted)
            }
            None => self.updates() > 0 && container.reports_other_image(),
        }
    }

    /// Whether the restart has come and left the node's report as it was: the new image is the old one.
    fn runs_under_alias(&self, container: Container) -> bool {
        let is_restarted = match &self.update {
            Some(update) => {
                let is_later = container.started() >= update.update_timestamp;
                is_later
                    && container
                        .status
                        .last_state
                        .terminated
                        .as_ref()
                        .is_some_and(|end| end.started_at < update.update_timestamp)
            }
            None => {
                self.status.observed_generation == Some(self.object.meta().generation)
                    && container.status.restart_count >= self.updates()
                    && container.was_stopped()
            }
        };
        self.awaits_restart(container) && container.is_running() && is_restarted
    }

    fn alias(&self) -> Option<Alias> {
        let is_alias = |container: &Container| {
            let is_settled = !self.awaits_restart(*container) || self.runs_under_alias(*container);
            container.is_running() && container.reports_other_image() && is_settled
        };
        let container = self.lasting().filter(|container| !container.spec.is_sidecar()).find(is_alias)?;
        Some(Alias { wanted: container.spec.image.clone(), reported: container.status.image.clone() })
    }

    fn refused_resize(&self) -> Option<Failure> {
        let pending = self.condition("PodResizePending").filter(|pending| pending.status == "True");
        let failed = self.condition("PodResizeInProgress").filter(|begun| begun.reason == "Error");
        let refusal = pending.or(failed)?;
        let message = format!("cannot be resized ({}): {}", refusal.reason, refusal.message);
        Some(failure(Reason::ResizeRefused, &refusal.reason, message, Outlook::Poor))
    }
}

/// How long does it take?
impl Report<'_> {
    fn serving_since(&self) -> Option<Timestamp> {
        let gates = self.spec.readiness_gates.iter().map(|gate| gate.condition_type.as_str());
        let foreign = gates.filter(|gate| !UPDATE_GATES.contains(gate)).filter_map(|gate| self.condition(gate));
        let containers = self.condition("ContainersReady").or(self.condition("Ready"));
        containers.into_iter().chain(foreign).map(|condition| condition.last_transition_time).max()?.0
    }

    fn readied(&self) -> Option<Timestamp> {
        let opened = self.condition(INSTANCE_GATE)?.last_transition_time;
        opened.0.filter(|_| self.condition("ContainersReady").is_some_and(|it| it.last_transition_time <= opened))
    }

    fn probed(&self) -> impl Iterator<Item = &ContainerSpec> {
        let sidecars = self.spec.init_containers.iter().filter(|container| container.is_sidecar());
        self.spec
            .containers
            .iter()
            .chain(sidecars)
            .filter(|it| it.readiness_probe.is_some() || it.startup_probe.is_some())
    }

    /// The first that has a probe, or else the first.
    fn main_container(&self) -> Option<&ContainerSpec> {
        self.probed().find(|container| !container.is_sidecar()).or(self.spec.containers.first())
    }

    fn startup(&self) -> Option<Startup> {
        let ready = Time(Some(self.serving_since().filter(|_| self.serves())?));
        let longest = LONGEST_START.saturating_add(self.allowance(Stage::Loading));
        let between = |from: Time, to: Time| u64::try_from(to.seconds_after(from)?).ok().filter(|it| *it <= longest);
        let stamp = |name| self.condition(name).map(|it| it.last_transition_time).filter(|time| time.0.is_some());
        let placed = stamp("PodScheduled").unwrap_or(Time(self.object.meta().creation_timestamp.parse().ok()));
        let main = self.main_container()?;
        let main = self.lasting().find(|it| it.spec.name == main.name);
        let load = main.and_then(|main| between(main.started(), ready));
        let (whole, load) = if self.restarts() == 0 {
            between(placed, ready).map(|whole| (whole, load.unwrap_or(whole)))?
        } else {
            // Its readiness dates from the container that restarted last.
            let is_last = |main: &Container| self.lasting().all(|other| other.started() <= main.started());
            let load = main.filter(|main| main.status.restart_count > 0).filter(is_last).and(load)?;
            (load + stamp("Initialized").and_then(|initialized| between(placed, initialized)).unwrap_or(0), load)
        };
        let lag = stamp("Ready").and_then(|stamped| between(ready, stamped)).filter(|it| it.cast_signed() <= STAMP_LAG);
        Some(Startup { ready: ready.0?.as_second(), whole, load, lag: lag.unwrap_or(0) })
    }

    /// A hook that sleeps; or all of the grace period, where an update has had to kill a container.
    fn stop_seconds(&self) -> u64 {
        let grace = self.spec.termination_grace_period_seconds;
        let sleep = |container: &ContainerSpec| {
            let hook = &container.lifecycle["preStop"];
            let words = items(&hook["exec"]["command"]).iter().flat_map(|word| text(word).split([' ', ';', '\n']));
            let mut after = words.skip_while(|word| word.rsplit('/').next() != Some("sleep")).skip(1);
            hook["sleep"]["seconds"].as_u64().or_else(|| after.next()?.trim_end_matches('s').parse().ok())
        };
        let was_killed = |container: Container| {
            let is_asked = container.is_running() && self.unasked_ends(container) == 0 && container.was_stopped();
            is_asked && container.last_end().is_some_and(|end| end.exit_code == 137)
        };
        let slept = self.spec.containers.iter().filter_map(sleep).max().unwrap_or(0);
        if self.lasting().any(was_killed) { grace } else { slept.min(grace) }
    }
}

/// Is it failing?
impl Report<'_> {
    fn failure(&self) -> Option<Failure> {
        if self.has_ended() {
            let reason = self.status.reason.as_ref().unwrap_or(&self.status.phase);
            let message = format!("has ended ({reason}){}", after_colon(self.status.message.as_deref()));
            return Some(failure(Reason::PodFailed, reason, message, Outlook::Poor));
        }
        if let Some(refusal) =
            self.condition("PodScheduled").filter(|c| c.status == "False" && c.reason == "Unschedulable")
        {
            // Every new pod with a claim is refused so until its volume has been made.
            let outlook = if refusal.message.contains("unbound immediate") { Outlook::Open } else { Outlook::Poor };
            let message = format!("cannot be scheduled: {}", refusal.message);
            return Some(failure(Reason::Unschedulable, &refusal.reason, message, outlook));
        }
        self.containers().find_map(|container| {
            self.cannot_start(container).or_else(|| self.crash_loop(container)).or_else(|| self.same_image(container))
        })
    }

    fn cannot_start(&self, container: Container) -> Option<Failure> {
        let StateDetail { reason, message, .. } = container.waiting()?;
        let ContainerSpec { name, image, .. } = container.spec;
        if START_ERRORS.contains(&reason.as_str()) {
            let message = format!("cannot start container {name}: {message}");
            return Some(failure(Reason::ContainerConfig, reason, message, Outlook::Poor));
        }
        // After a change of image the old error stands until the kubelet next tries. It may add a registry or tag.
        let quoted = message.split('"').nth(1);
        let is_stale = self.updates() > 0 && quoted.is_some_and(|quoted| !names_image(quoted, image));
        let cause = message.rsplit_once("\": ").map_or(message.as_str(), |(_, cause)| cause);
        let cause = Some(cause).filter(|cause| !cause.is_empty() && !cause.starts_with("Back-off"));
        (PULL_ERRORS.contains(&reason.as_str()) && !is_stale).then(|| {
            failure(Reason::ImagePull, reason, format!("cannot pull {image}{}", after_colon(cause)), Outlook::Poor)
        })
    }

    fn crash_loop(&self, container: Container) -> Option<Failure> {
        let is_backing_off = container.waiting().is_some_and(|waiting| waiting.reason == "CrashLoopBackOff");
        // The last end is lost once the node has removed that container.
        let Some(end) = container.last_end() else {
            let message = format!("keeps crashing in container {}", container.spec.name);
            return is_backing_off.then(|| failure(Reason::CrashLoop, "CrashLoopBackOff", message, Outlook::Poor));
        };
        let exit = self.exit_of(container)?;
        // Between two back-offs it shows as running or terminated.
        let off = self.condition("ContainersReady").map(|condition| condition.last_transition_time);
        let is_repeated = self.unasked_ends(container) > 1
            && off.is_none_or(|off| off <= end.started_at || end.started_at.0.is_none());
        let outlook = if container.is_running() { Outlook::Open } else { Outlook::Poor };
        let reason = if is_backing_off { "CrashLoopBackOff" } else { &end.reason };
        let message = format!("keeps crashing: container {} {}", exit.container, describe(&exit));
        (is_backing_off || is_repeated).then(|| failure(Reason::CrashLoop, reason, message, outlook))
    }

    fn same_image(&self, container: Container) -> Option<Failure> {
        let (wanted, reported) = (&container.spec.image, &container.status.image);
        let message = format!("runs {wanted}, which its node reports as {reported}, so its controller waits for ever");
        // Without the record, a restart for another reason looks the same for a moment.
        let outlook = if self.update.is_some() { Outlook::Hopeless } else { Outlook::Poor };
        (container.status.ready && !container.spec.is_sidecar() && self.runs_under_alias(container))
            .then(|| failure(Reason::SameImage, "ImageUnchanged", message, outlook))
    }

    fn exit(&self) -> Option<Exit> {
        self.containers().find_map(|container| self.exit_of(container))
    }

    fn exit_of(&self, container: Container) -> Option<Exit> {
        let end = container.last_end().filter(|_| !container.is_done() && !self.awaits_restart(container))?;
        let is_unasked = match &self.update {
            Some(update) if container.is_running() && end.started_at < update.update_timestamp => false,
            _ => self.unasked_ends(container) > 0 || (!container.was_stopped() && !container.is_running()),
        };
        is_unasked.then(|| Exit {
            container: container.spec.name.clone(),
            how: format!("{}, exit code {}", end.reason, end.exit_code),
            restarts: container.status.restart_count,
            is_previous: container.is_running(),
        })
    }

    /// The ends of its runs that no in-place update accounts for.
    fn unasked_ends(&self, container: Container) -> u32 {
        let ends = container.status.restart_count.saturating_add(u32::from(!container.is_running()));
        ends.saturating_sub(if container.runs_once { 0 } else { self.updates() })
    }
}

fn failure(code: Reason, reason: &str, message: String, outlook: Outlook) -> Failure {
    Failure { code, reason: reason.to_owned(), message, outlook }
}

fn describe(Exit { how, restarts, .. }: &Exit) -> String {
    match restarts {
        0 => format!("has ended ({how})"),
        1 => format!("has restarted once (last end: {how})"),
        _ => format!("has restarted {restarts} times (last end: {how})"),
    }
}

fn after_colon(text: Option<&str>) -> String {
    text.map(|text| format!(": {text}")).unwrap_or_default()
}

/// Each controller has a prefix of its own.
fn annotation<'a>(object: &'a Object, suffix: &str) -> Option<&'a str> {
    object.meta().annotations.iter().find(|(key, _)| key.ends_with(suffix)).map(|(_, value)| value.as_str())
}

fn names_image(quoted: &str, image: &str) -> bool {
    let digest = image.split_once('@').map(|(_, digest)| digest);
    [quoted, quoted.trim_end_matches(":latest")].iter().any(|quoted| quoted.ends_with(digest.unwrap_or(image)))
}

/// Reads `back-off 1m20s restarting failed container`.
fn back_off(message: &str) -> Option<u64> {
    let delay: jiff::SignedDuration = message.strip_prefix("back-off ")?.split(' ').next()?.parse().ok()?;
    u64::try_from(delay.as_secs()).ok()
}

pub trait AsPod {
    /// This object as a pod, parsed once and kept.
    fn pod(&self) -> Result<Arc<Pod>>;
}

impl AsPod for Object {
    fn pod(&self) -> Result<Arc<Pod>> {
        self.kept_pod(read)
    }
}

fn read(object: &Object) -> Result<Pod> {
    let report = Report::read(object)?;
    let is_terminating = object.is_terminating();
    let failure = report.failure().filter(|_| !is_terminating);
    let stage = if is_terminating { Stage::Terminating } else { report.stage() };
    let health = match stage {
        Stage::Terminating => Health::Terminating,
        _ if failure.is_some() => Health::Failing,
        _ if report.is_cut_off() => Health::Unready,
        Stage::Running if report.is_ready() => Health::Ready,
        Stage::Running if report.has_lost_readiness() => Health::Unready,
        _ => Health::Starting,
    };
    Ok(Pod {
        name: object.name().to_owned(),
        uid: object.uid().to_owned(),
        node: report.node(),
        phase: report.phase().to_owned(),
        health,
        failure,
        restarts: report.restarts(),
        serves: !is_terminating && report.serves(),
        is_cut_off: report.is_cut_off(),
        stage,
        allowance: report.allowance(stage),
        lack: report.lack(),
        unready_container: report.unready_container(),
        exit: report.exit().filter(|_| !is_terminating),
        alias: report.alias(),
        refused_resize: report.refused_resize(),
        ready_changed: report.ready_changed(),
        serving_since: report.serving_since(),
        readied: report.readied(),
        startup: report.startup(),
        stop_seconds: report.stop_seconds(),
        grace_seconds: report.spec.termination_grace_period_seconds,
        main_container: report.main_container().map(|container| container.name.clone()).unwrap_or_default(),
        probed: report.probed().map(|container| container.name.clone()).collect(),
        moved: report.moved(),
        due_gone: object.meta().deletion_timestamp.as_ref().and_then(|time| time.parse().ok()),
        images: report.images(),
        claims: report.claims(),
        resources: report.resources(),
        finalizers: object.meta().finalizers.clone(),
    })
}
