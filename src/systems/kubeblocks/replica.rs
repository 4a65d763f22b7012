//! One member as it is now, a pod or an Instance with its pod, and why it may hold a rollout up.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use serde::Deserialize;
use serde_json::Value;

use super::api::{self, label};
use super::judge::{Judge, PodState, Relapse, UpdateDiff};
use super::operator::Operator;
use super::rules::Effect;
use super::spec::{Claim, DesiredTemplate, MemberSpec, read_spec, read_status};
use crate::model::{
    Action, Causes, Footprint, Health, InstanceView, Notice, Object, POD, Quantity, Reason, Result, Step, hint,
    name_some,
};
use crate::pod::AsPod;
use crate::sim::{Context, End, Member};

/// How long a ready pod may wait for its role probe before the missing role counts as a fault.
const ROLE_PROBE_SECONDS: u32 = 120;

#[derive(Debug, Clone)]
pub struct Replica {
    pub name: String,
    /// The Instance, or else the pod. A member that stands for a manifest has neither.
    pub object: Option<Object>,
    pub pod: Option<Object>,
    pub health: Health,
    pub role: Option<String>,
    /// Ready, but without the role that the controller waits for.
    pub lacks_role: bool,
    /// In phase Pending, and not about to leave it.
    pub is_pending: bool,
    /// The pod, once the work in flight has finished.
    pub state: PodState,
    pub resources: Footprint,
    pub claims: Vec<Claim>,
    /// An Instance's own spec.
    pub held: Option<Rc<DesiredTemplate>>,
    /// Why an Instance leaves its pod behind its own spec.
    pub stall: Option<Stall>,
}

/// Why an Instance does not apply its spec.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stall {
    OnDelete,
    StrictInPlace,
    Unready,
    NeverConverges,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct InstanceStatus {
    observed_generation: i64,
    update_revision: String,
    up_to_date: bool,
    available: bool,
}

impl Replica {
    /// A healthy member that a plain manifest stands for.
    pub fn assumed(name: &str, set: &str, desired_template: &Rc<DesiredTemplate>, is_instance: bool) -> Self {
        Self {
            name: name.to_owned(),
            object: None,
            pod: None,
            health: Health::Ready,
            role: None,
            lacks_role: false,
            is_pending: false,
            state: PodState::made_from(desired_template),
            resources: desired_template.resources.clone(),
            claims: desired_template.claims(set, name).collect(),
            held: is_instance.then(|| desired_template.clone()),
            stall: None,
        }
    }

    pub fn of_pod(pod: &Object, state: PodState, spec: &MemberSpec, cx: Context) -> Result<Self> {
        let facts = pod.pod()?;
        let role = pod.label(label::ROLE).filter(|role| !role.is_empty());
        let is_roleless = facts.health == Health::Ready && !spec.roles.is_empty() && role.is_none();
        let wait = if is_roleless { ROLE_PROBE_SECONDS.max(spec.min_ready_seconds) } else { spec.min_ready_seconds };
        let is_early = facts.health == Health::Ready && (!facts.is_available(wait, cx.now) || state.is_resizing);
        Ok(Self {
            name: pod.name().to_owned(),
            object: Some(pod.clone()),
            pod: Some(pod.clone()),
            health: if is_early { Health::Starting } else { facts.health },
            role: role.map(str::to_owned),
            lacks_role: is_roleless && !is_early,
            is_pending: facts.phase == "Pending" && facts.health.is_broken(),
            state,
            resources: facts.resources.clone(),
            claims: Vec::new(),
            held: None,
            stall: None,
        })
    }

    /// An Instance that holds the spec `held`, before it has done anything about it.
    pub fn of_instance(
        instance: &Object,
        held: &Rc<DesiredTemplate>,
        operator: &Operator,
        cx: Context,
    ) -> Result<Self> {
        let name = instance.name();
        let status: InstanceStatus = read_status(instance)?;
        let is_observed = status.observed_generation == instance.meta().generation;
        let named = cx.snapshot.get(&POD, instance.namespace(), name);
        let pod = named.filter(|pod| api::is_instance_member(pod, name));
        let mut member = match pod.filter(|pod| !pod.is_terminating()) {
            Some(pod) => {
                let revisions = [status.update_revision.as_str()];
                let state = PodState::read(pod, is_observed.then_some((held, &revisions)), operator)?;
                Self::of_pod(pod, state, &held.spec, cx)?
            }
            None => {
                let health = if named.is_some() && pod.is_none() { Health::Unready } else { Health::Starting };
                Self { health, pod: pod.cloned(), claims: Vec::new(), ..Self::assumed(name, "", held, true) }
            }
        };
        // An Instance reports only a declared role, and only while its pod is ready.
        if member.role.as_ref().is_some_and(|role| member.health.is_broken() || held.spec.role(role).is_none()) {
            member.lacks_role = member.health == Health::Ready && !held.spec.roles.is_empty();
            member.role = None;
        }
        if instance.is_terminating() {
            member.health = Health::Terminating;
        }
        Ok(Self { object: Some(instance.clone()), held: Some(held.clone()), ..member })
    }

    /// Lets an Instance do what its own spec asks. Until it reports that, it is in flight.
    pub fn follow_own_spec(&mut self, judge: &mut Judge) -> Result<()> {
        let (Some(held), Some(instance)) = (self.held.clone(), &self.object) else { return Ok(()) };
        let status: InstanceStatus = read_status(instance)?;
        let is_observed = status.observed_generation == instance.meta().generation;
        let diff = judge.diff(&self.state, &held);
        match self.reaction(&diff, &held.spec) {
            _ if self.health == Health::Terminating => {}
            Ok(Some(_)) => {
                self.state = PodState::made_from(&held);
                (self.health, self.is_pending) = (Health::Starting, false);
            }
            Err(stall) if is_observed || stall == Stall::Unready => self.stall = Some(stall),
            _ if self.health == Health::Ready && !(is_observed && status.up_to_date && status.available) => {
                self.health = Health::Starting;
            }
            _ => {}
        }
        Ok(())
    }

    /// What an Instance with this pod does when it is given `spec`.
    pub fn reaction(&self, diff: &UpdateDiff, spec: &MemberSpec) -> Result<Option<Action>, Stall> {
        match diff.effect {
            Effect::Nothing if diff.relapse.is_some() => Err(Stall::NeverConverges),
            Effect::Nothing => Ok(None),
            _ if spec.is_on_delete() => Err(Stall::OnDelete),
            _ if self.is_pending && spec.min_ready_seconds == 0 => Ok(Some(Action::Recreate)),
            _ if self.health.is_broken() || self.lacks_role => Err(Stall::Unready),
            Effect::Blocked => Err(Stall::StrictInPlace),
            Effect::Act(action) => Ok(Some(action)),
        }
    }

    /// Whether deleting its pod takes no time, since no node has it.
    pub fn is_unscheduled(&self) -> bool {
        self.is_pending && self.pod.as_ref().is_some_and(|pod| pod.pod().is_ok_and(|pod| pod.node.is_none()))
    }

    /// The controller takes these for members, but no event of theirs wakes it and nothing cleans them up.
    pub fn ownerless(&self) -> impl Iterator<Item = &Object> {
        let own_pod = self.pod.as_ref().filter(|_| self.held.is_some());
        self.object.iter().chain(own_pod).filter(|object| object.controller().is_none())
    }

    /// A claim that no pod mounts may wait for one before it grows.
    pub fn mounted_claims(&self) -> impl Iterator<Item = String> {
        let pod = self.pod.as_ref().and_then(|pod| pod.pod().ok());
        let names = self.claims.iter().map(|claim| claim.name.clone());
        names.filter(move |name| pod.as_ref().is_some_and(|pod| pod.claims.contains(name)))
    }

    pub fn view(&self, updated: bool) -> Result<InstanceView> {
        let pod = self.pod.as_ref();
        let no_role =
            || Notice::new(Reason::NoRole, format!("{} has no role; its role probe has not answered", self.name));
        let health = match self.health {
            _ if pod.is_some_and(Object::is_terminating) => Health::Terminating,
            _ if self.lacks_role => Health::Unready,
            health => health,
        };
        Ok(InstanceView {
            name: self.name.clone(),
            uid: self.object.as_ref().map(|object| object.uid().to_owned()).unwrap_or_default(),
            role: self.role.clone(),
            revision: pod.and_then(|pod| pod.label(label::REVISION)).unwrap_or_default().to_owned(),
            version: pod.and_then(|pod| pod.label(label::SERVICE_VERSION)).map(str::to_owned),
            updated,
            health,
            expected_pods: 1,
            pods: pod.map(Object::pod).into_iter().collect::<Result<_>>()?,
            waiting: self.lacks_role.then(no_role),
            pending: None,
        })
    }
}

/// The claims that stay unless someone deletes them, by the name of their member.
pub fn claims_by_member<'a>(
    claims: impl Iterator<Item = (&'a str, &'a Object)>,
) -> Result<HashMap<&'a str, Vec<Claim>>> {
    let mut by_member = HashMap::<_, Vec<_>>::new();
    for (member, claim) in claims.filter(|(_, claim)| !claim.is_terminating()) {
        by_member.entry(member).or_default().push(read_claim(claim)?);
    }
    Ok(by_member)
}

fn read_claim(claim: &Object) -> Result<Claim> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Spec {
        resources: BTreeMap<String, Value>,
    }
    let spec: Spec = read_spec(claim)?;
    let size = spec.resources.get("requests").and_then(|requests| Quantity::from_value(&requests["storage"]));
    Ok(Claim { name: claim.name().to_owned(), size: size.unwrap_or_default() })
}

impl Member for Replica {
    fn name(&self) -> Option<&str> {
        Some(&self.name)
    }

    fn is_ready(&self) -> bool {
        !self.health.is_broken()
    }

    fn resources(&self) -> Footprint {
        self.resources.clone()
    }

    fn step(&self, action: Action, causes: &Causes) -> Step {
        Step { role: self.role.clone(), ..self.bare_step(action, causes) }
    }
}

/// Completes "MEMBER ...".
pub fn ailment(member: Option<&Replica>) -> String {
    let failure = member.and_then(|member| member.pod.as_ref()?.pod().ok()?.failure.clone());
    match member {
        Some(member) if member.lacks_role => "has no role".to_owned(),
        _ => failure.map_or_else(|| "is not ready".to_owned(), |failure| format!("is not ready ({})", failure.reason)),
    }
}

pub fn strict(object: &Object, member: &str, diff: &UpdateDiff) -> End {
    let fields = name_some(diff.causes.iter().map(|cause| &cause.path));
    if !diff.certain {
        let message = format!("{member} may need a new pod for {fields}, which StrictInPlace would forbid");
        return End::Unknown(Notice::new(Reason::RevisionGuessed, message));
    }
    let message = format!("{member} needs a new pod for {fields}, which StrictInPlace forbids");
    let hint =
        format!("set podUpdatePolicy and podUpgradePolicy to PreferInPlace, or: {}", hint::restart(object, member));
    End::Blocked(Notice::new(Reason::StrictInPlace, message).with_hint(hint))
}

pub fn on_delete(object: &Object, next: &str, outdated: &[String]) -> End {
    let message = format!("the strategy is OnDelete, so nothing updates {}", name_some(outdated));
    End::Held(Notice::new(Reason::OnDelete, message).with_hint(hint::restart(object, next)))
}

pub fn never_converges(member: &str, relapse: &Relapse) -> Notice {
    let fate = if relapse.recreates { "is recreated without end" } else { "counts as outdated for ever" };
    let message = format!("the pod {member} never equals its template in {}, so it {fate}", relapse.path);
    let hint = if relapse.path.contains(".resources.") {
        "give cpu and memory a request and a limit in the template"
    } else {
        "put the injected container into the template, or turn its injection off"
    };
    Notice::new(Reason::NeverConverges, message).with_hint(hint)
}

pub fn name_taken(object: &Object, member: &str, name_conflict: &Object) -> End {
    let message = format!("{member} cannot be created: {name_conflict} exists and does not belong to {object}");
    End::Blocked(Notice::new(Reason::NameTaken, message).with_hint(hint::on("adopt", object)))
}

pub fn guessed_revision(members: &[&str]) -> Notice {
    let message = format!(
        "KubeBlocks keeps no earlier templates, so the revision of {} is judged from the pod's own fields",
        name_some(members)
    );
    Notice::new(Reason::RevisionGuessed, message)
}
