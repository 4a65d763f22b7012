//! Runs a group's controller and those of its sets together, wave by wave.

use super::coordination::{Rule, steer};
use super::order::depths;
use super::parts::Group;
use super::runner::Runner;
use super::webhook;
use crate::model::{Amount, Notice, Object, Reason, Result, Rounding, hint};
use crate::sim::End;
use crate::systems::rbg::api::Api;
use crate::systems::rbg::release::Release;
use crate::systems::rbg::set::Pattern;
use crate::systems::rbg::simulation::Simulation;

/// Marks on a group that change its pods' scheduling in ways that are not modelled.
const SCHEDULING_ANNOTATIONS: [&str; 3] = [
    "rbg.workloads.x-k8s.io/group-gang-scheduling",
    "rbg.workloads.x-k8s.io/group-exclusive-topology",
    "rolebasedgroup.workloads.x-k8s.io/exclusive-topology",
];

pub struct Rollout<'a> {
    group: &'a Group<'a>,
    pub runners: Vec<Runner<'a>>,
    /// Why nothing is reconciled at all.
    pub objection: Option<End>,
    /// Why the last reconcile did not get to every role.
    pub halt: Option<End>,
    /// The wave in which the group was recreated whole, because of a role's restart policy.
    pub recreated: Option<usize>,
    /// The roles' places in `runners`, each with its depth among the dependencies.
    order: Vec<(usize, usize)>,
}

impl<'a> Rollout<'a> {
    pub fn run(group: &'a Group<'a>) -> Result<Self> {
        let mut runners: Vec<_> =
            group.parts()?.into_iter().map(|part| Runner::new(part, group)).collect::<Result<_>>()?;
        let is_stateful =
            |runner: &&Runner| runner.simulation().is_some_and(|set| set.spec().pattern == Pattern::Stateful);
        if runners.iter().filter(is_stateful).count() > 1 {
            runners.iter_mut().filter_map(Runner::simulation_mut).for_each(Simulation::share_timer);
        }
        let parts = runners.iter().map(|runner| &runner.part);
        let refused_write = webhook::refusal(group, parts).filter(|_| webhook::is_on(group) == Some(true));
        let depths = depths(group.roles());
        let refusal = refused_write
            .or(depths.as_ref().err().cloned())
            .or_else(|| group.rules.iter().find_map(Rule::flaw))
            .or_else(|| runners.iter().find_map(|runner| runner.part.refusal.clone()));
        let depths = depths.unwrap_or_default();
        let depth = |place: usize| Some((place, *depths.get(runners[place].part.role?.name())?));
        let mut order: Vec<_> = (0..runners.len()).filter_map(depth).collect();
        order.sort_by_key(|&(place, depth)| (depth, &runners[place].part.role_name));
        let objection = not_modelled(group).map(End::Unknown).or(refusal.map(End::Rejected));
        let mut rollout = Self { group, runners, objection, halt: None, recreated: None, order };
        let mut wave = 0;
        while rollout.objection.is_none() && rollout.run_wave(wave) {
            wave += 1;
        }
        Ok(rollout)
    }

    /// Says whether anything happened.
    fn run_wave(&mut self, wave: usize) -> bool {
        let mut any = false;
        loop {
            let has_written = self.reconcile();
            self.runners.iter_mut().for_each(|runner| runner.passed_its_count = false);
            if !(has_written | self.settle() | self.recreate_if_asked(wave)) {
                break;
            }
            any = true;
        }
        self.runners.iter_mut().fold(any, |any, runner| runner.finish_wave() | any)
    }

    fn settle(&mut self) -> bool {
        self.runners.iter_mut().filter_map(Runner::simulation_mut).fold(false, |any, set| set.settle() | any)
    }

    /// What the group's controller does when it looks. It sees each set's status from before its own writes.
    fn reconcile(&mut self) -> bool {
        let wanted = self.runners.iter().filter(|runner| runner.part.role.is_some());
        let orders = steer(&self.group.rules, self.group.release, &wanted.map(Runner::progress).collect::<Vec<_>>());
        let (mut changed, mut refused_at) = (false, None);
        self.halt = None;
        for &(place, depth) in &self.order {
            if refused_at.is_some_and(|refused| refused < depth) {
                return changed;
            }
            if let Some(waiting) = self.unmet_dependency(&self.runners[place]) {
                self.halt = Some(End::Blocked(waiting));
                return changed;
            }
            match without_budget(&self.runners[place], orders[place].replicas, self.group.release) {
                Some(refusal) => (self.halt, refused_at) = (Some(End::Rejected(refusal)), Some(depth)),
                None => changed |= self.runners[place].write(orders[place]),
            }
        }
        let removed = self.runners.iter_mut().filter(|runner| runner.part.role.is_none() && refused_at.is_none());
        removed.fold(changed, |changed, runner| runner.write(runner.own) | changed)
    }

    fn unmet_dependency(&self, runner: &Runner) -> Option<Notice> {
        let is_excused = |other: &Runner| {
            self.group.release.api.is_v1alpha1()
                && self.group.rules.iter().any(|rule| rule.skews(&other.part.role_name))
                && other.simulation().is_some_and(Simulation::has_two_revisions)
        };
        let holds_back = |name: &&str| {
            let other = self.runners.iter().find(|other| other.part.role_name == *name);
            other.is_some_and(|other| !other.is_ready() && !is_excused(other))
        };
        let (role, dependency) = (&runner.part.role_name, runner.part.role?.dependencies().find(holds_back)?);
        let message =
            format!("the group changes neither role {role} nor those after it until all of {dependency} is ready");
        Some(Notice::new(Reason::Dependency, message).with_hint(hint::plugin("get", &self.group.target)))
    }

    /// One restart or deletion in a role with `RecreateRBGOnPodRestart` has every set deleted and made anew.
    fn recreate_if_asked(&mut self, wave: usize) -> bool {
        let asks = |runner: &Runner| {
            runner.part.role.is_some_and(|role| role.restarts_group())
                && runner.simulation().is_some_and(Simulation::is_disrupting)
        };
        if self.recreated.is_some() || !self.runners.iter().any(asks) {
            return false;
        }
        self.recreated = Some(wave);
        self.runners.iter_mut().filter_map(Runner::simulation_mut).for_each(|set| set.clear("restartPolicy"));
        true
    }
}

/// The controller refuses a role that may neither take an instance down nor add one.
fn without_budget(runner: &Runner, replicas: usize, release: &Release) -> Option<Notice> {
    let role = runner.part.role.filter(|role| role.is_modelled())?;
    let rounding = if release.rounds_budget_down { Rounding::Down } else { Rounding::Up };
    let unavailable =
        Amount::from_value(&role.strategy()["maxUnavailable"]).map_or(0, |amount| amount.of(replicas, rounding));
    (unavailable == 0 && role.limit("maxSurge", replicas) == 0).then(|| {
        role.refusal("has a maxUnavailable and a maxSurge that both come to 0")
            .with_hint("give one as a number above 0")
    })
}

fn not_modelled(group: &Group) -> Option<Notice> {
    let desired = group.desired;
    if let Some(mismatch) = Release::mismatch(desired, group.cx.overrides) {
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
