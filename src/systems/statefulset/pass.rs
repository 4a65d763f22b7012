//! The controller's passes, from one wave to the next.
//!
//! A wave costs what it touches: the places that need work are kept in order, never searched for.

use std::collections::{BTreeSet, VecDeque};
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use super::spec::Strategy;
use super::world::{Member, State, World};
use super::{UpdatePolicy, Walk};
use crate::model::{Action, Cause, FieldPath, Step};

/// What keeps the controller from its next step.
#[derive(Debug, Clone)]
pub enum Obstacle {
    /// The controller waits for this pod.
    Waits(Member),
    /// This pod and the other unavailable ones use up the budget.
    Budget(Member),
    /// This pod cannot change in place, and may not be replaced.
    InPlaceOnly(Member),
}

pub struct Run {
    pub waves: Vec<Vec<Step>>,
    pub obstacle: Option<Obstacle>,
}

/// Runs the controller until it has nothing more that it can do. `world` is left as it then is.
pub fn run(world: &mut World, scaling: Arc<[Cause]>) -> Run {
    let mut passes = Passes::new(world, scaling);
    let mut waves = Vec::new();
    loop {
        let obstacle = passes.pass().break_value().flatten();
        if passes.wave.is_empty() {
            let waits = || passes.world.members().find(|member| member.state == State::Hooked).map(hooked);
            return Run { waves, obstacle: obstacle.or_else(waits) };
        }
        waves.push(std::mem::take(&mut passes.wave));
        passes.busy.clear();
    }
}

/// Breaks where the pass ends early, with the obstacle unless it only waits for its own wave.
type Flow = ControlFlow<Option<Obstacle>>;

/// The sets hold positions in `world.wanted`.
struct Passes<'a> {
    world: &'a mut World,
    scaling: Arc<[Cause]>,
    wave: Vec<Step>,
    /// Places that need a new pod.
    vacant: BTreeSet<usize>,
    /// Pods that are unavailable and stay so.
    down: BTreeSet<usize>,
    /// Pods that are unavailable until this wave ends.
    busy: BTreeSet<usize>,
    /// Outdated pods within the partition, the next first.
    queue: VecDeque<usize>,
    /// Pods that are marked for replacement, the next first.
    marked: VecDeque<usize>,
    /// A parallel scale-in takes one pass.
    scaled_in: bool,
}

impl<'a> Passes<'a> {
    fn new(world: &'a mut World, scaling: Arc<[Cause]>) -> Self {
        world.condemned.retain(Member::exists);
        let positions = |test: fn(&Member) -> bool| (0..).zip(&world.wanted).filter(move |(_, member)| test(member));
        let vacant = positions(|member| matches!(member.state, State::Missing | State::Ended | State::Taken));
        let down = positions(|member| matches!(member.state, State::Broken | State::Hooked));
        let mut marked: Vec<_> = positions(|member| member.marks.replace.is_some() && member.exists()).collect();
        marked.sort_by_key(|(at, member)| (member.state == State::Available, std::cmp::Reverse(*at)));
        Self {
            vacant: vacant.map(|(at, _)| at).collect(),
            down: down.map(|(at, _)| at).collect(),
            marked: marked.into_iter().map(|(at, _)| at).collect(),
            queue: candidates(world),
            busy: BTreeSet::new(),
            wave: Vec::new(),
            scaled_in: false,
            scaling,
            world,
        }
    }

    fn pass(&mut self) -> Flow {
        let updates = self.world.spec.strategy != Strategy::OnDelete && !self.world.rules.paused;
        if self.world.spec.ordered {
            self.scale_in_order(updates)?;
        } else {
            self.scale_in_parallel()?;
        }
        if updates {
            self.replace_marked()?;
            self.update()?;
        }
        let starved = self.down.first().filter(|_| !self.vacant.is_empty());
        Break(starved.map(|&at| Obstacle::Waits(self.member(at).clone())))
    }

    fn scale_in_order(&mut self, updates: bool) -> Flow {
        let first_down = self.down.first().copied();
        if let Some(at) = self.vacant.first().copied().filter(|&at| first_down.is_none_or(|down| at < down)) {
            self.fill(at)?;
            return Break(None);
        }
        if let Some(down) = first_down {
            let to_update = updates && !(self.queue.is_empty() && self.marked.is_empty());
            let has_work = to_update || !self.vacant.is_empty() || !self.world.condemned.is_empty();
            return Break(has_work.then(|| Obstacle::Waits(self.member(down).clone())));
        }
        let Some((top, rest)) = self.world.condemned.split_last() else { return Continue(()) };
        // An unavailable pod goes only if it is the lowest unavailable one.
        let is_down = |member: &&Member| member.state != State::Available;
        if let Some(lower) = is_down(&top).then(|| rest.iter().find(is_down)).flatten() {
            return Break(Some(Obstacle::Waits(lower.clone())));
        }
        if top.marks.holds_deletion {
            return Break(Some(hooked(top)));
        }
        self.wave.push(self.world.step(top, Action::Delete, self.scaling.clone()));
        self.world.condemned.pop();
        Break(None)
    }

    fn scale_in_parallel(&mut self) -> Flow {
        let limit = if self.vacant.is_empty() { 0 } else { self.world.rules.creation_budget.unwrap_or(usize::MAX) };
        let reached = self.vacant.union(&self.down).take(limit);
        for at in reached.filter(|at| self.vacant.contains(at)).copied().collect::<Vec<_>>() {
            self.fill(at)?;
        }
        if !std::mem::replace(&mut self.scaled_in, true) {
            for member in std::mem::take(&mut self.world.condemned) {
                if member.marks.holds_deletion {
                    self.world.condemned.push(Member { state: State::Hooked, ..member });
                } else {
                    self.wave.push(self.world.step(&member, Action::Delete, self.scaling.clone()));
                }
            }
        }
        Continue(())
    }

    fn fill(&mut self, at: usize) -> Flow {
        let member = self.member(at);
        let step = match member.state {
            State::Taken => return Break(Some(Obstacle::Waits(member.clone()))),
            State::Ended => self.world.step(member, Action::Recreate, Cause::list(["status.phase"])),
            _ => self.world.step(member, Action::Create, self.scaling.clone()),
        };
        self.vacant.remove(&at);
        self.replace(at, step);
        Continue(())
    }

    fn replace_marked(&mut self) -> Flow {
        while let Some(&at) = self.marked.front() {
            let member = self.member(at);
            if let Some(label) = member.marks.replace {
                self.afford(at)?;
                if member.marks.holds_deletion {
                    return Break(Some(hooked(member)));
                }
                let causes = Cause::list([FieldPath::from("metadata.labels").key(label)]);
                self.replace(at, self.world.step(member, Action::Recreate, causes));
            }
            self.marked.pop_front();
        }
        Continue(())
    }

    fn update(&mut self) -> Flow {
        while let Some(&at) = self.queue.front() {
            if self.member(at).gap.is_some() {
                if self.busy.contains(&at) || self.vacant.contains(&at) {
                    return Break(None);
                }
                if self.world.rules.walk == Walk::OneByOne {
                    self.await_higher(at)?;
                } else {
                    self.afford(at)?;
                }
                self.update_one(at)?;
            }
            self.queue.pop_front();
        }
        Continue(())
    }

    fn update_one(&mut self, at: usize) -> Flow {
        let member = self.member(at);
        let Some(gap) = member.gap.clone() else { return Continue(()) };
        let replaces = gap.action == Action::Recreate;
        if replaces && self.world.rules.policy == UpdatePolicy::InPlaceOnly {
            return Break(Some(Obstacle::InPlaceOnly(member.clone())));
        }
        let held = if replaces { member.marks.holds_deletion } else { member.marks.holds_update };
        // Each gate opens again within a moment, so the budget bounds how many of a wave are closed at once.
        let closes_gates = member.marks.closes_gate && self.wave.len() + self.down.len() < self.world.rules.budget;
        let in_known_order = self.world.rules.walk != Walk::BrokenFirst || member.state == State::Available;
        let step = Step {
            certain: gap.certain && in_known_order,
            closes_gates,
            ..self.world.step(member, gap.action, gap.causes.clone())
        };
        let unscheduled = member.pod.as_ref().is_some_and(|(_, pod)| pod.node.is_none());
        let Some(member) = self.world.wanted.get_mut(at) else { return Continue(()) };
        if held {
            member.state = State::Hooked;
            self.down.insert(at);
        } else if replaces {
            member.returns_old = false;
            self.replace(at, step);
        } else {
            member.gap = None;
            // A new image helps a pod that cannot run, but not one that has no node.
            let stays_broken = member.state == State::Broken && (gap.action == Action::Patch || unscheduled);
            if member.marks.held_after_update {
                member.state = State::Hooked;
            } else if !stays_broken {
                member.state = State::Available;
            }
            self.begin(at, step);
        }
        Continue(())
    }

    fn await_higher(&self, at: usize) -> Flow {
        if self.busy.last().max(self.vacant.last()).is_some_and(|&higher| higher > at) {
            return Break(None);
        }
        match self.down.last().filter(|&&higher| higher > at) {
            Some(&higher) => Break(Some(Obstacle::Waits(self.member(higher).clone()))),
            None => Continue(()),
        }
    }

    fn afford(&self, at: usize) -> Flow {
        let unavailable = self.vacant.len() + self.down.len() + self.busy.len();
        let is_free = self.world.rules.walk != Walk::Budget && self.down.contains(&at);
        if is_free || unavailable < self.world.rules.budget {
            return Continue(());
        }
        Break(self.down.last().map(|&down| Obstacle::Budget(self.member(down).clone())))
    }

    fn replace(&mut self, at: usize, step: Step) {
        self.world.renew(at);
        self.begin(at, step);
    }

    /// Starts a step on a pod whose state is already the one that it will end in.
    fn begin(&mut self, at: usize, step: Step) {
        if self.member(at).state == State::Available {
            self.down.remove(&at);
            // A patch waits for nothing on the node.
            self.busy.extend((step.action != Action::Patch).then_some(at));
        } else {
            self.down.insert(at);
        }
        self.wave.push(step);
    }

    fn member(&self, at: usize) -> &Member {
        &self.world.wanted[at]
    }
}

fn hooked(member: &Member) -> Obstacle {
    Obstacle::Waits(Member { state: State::Hooked, ..member.clone() })
}

fn candidates(world: &World) -> VecDeque<usize> {
    let is_outdated = |at: &usize| world.wanted[*at].gap.is_some();
    let mut queue: Vec<_> = world.update_order().into_iter().filter(is_outdated).collect();
    if world.rules.unordered {
        queue.truncate(queue.len().saturating_sub(world.spec.partition));
    } else {
        queue.retain(|&at| at >= world.spec.partition);
    }
    if world.rules.walk == Walk::BrokenFirst {
        queue.sort_by_key(|&at| world.wanted[at].state != State::Broken);
    }
    queue.into()
}
