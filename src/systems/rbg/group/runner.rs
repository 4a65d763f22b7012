//! One set within a group's rollout, whatever its kind.

use super::coordination::Progress;
use super::parts::{Group, Part};
use super::script::script;
use crate::model::{Object, Result};
use crate::sim::{End, SetForecast};
use crate::systems::rbg::set::{SetSpec, Steering};
use crate::systems::rbg::simulation::{Counts, Simulation};

pub struct Runner<'a> {
    pub part: Part<'a>,
    pub course: Course,
    /// What the role itself asks for.
    pub own: Steering,
    /// Whether the group has written the role's spec to the set, or deleted the set.
    pub reached: bool,
    /// Whether the ready instances have just risen past the count, with a surge. The group sees the moment between.
    pub passed_its_count: bool,
}

pub enum Course {
    Simulated {
        simulation: Box<Simulation>,
        desired: Option<Box<SetSpec>>,
    },
    /// The waves of another controller, which start once the group gets to the role.
    Scripted {
        forecast: Box<SetForecast>,
        delay: usize,
        played: usize,
    },
}

impl<'a> Runner<'a> {
    pub fn new(part: Part<'a>, group: &Group) -> Result<Self> {
        let spec = |set: &Option<Object>| {
            set.as_ref().filter(|set| set.is(&group.release.api.set)).map(|set| group.spec(&part, set)).transpose()
        };
        let (live, desired) = (spec(&part.live)?, spec(&part.desired)?);
        let unsteered = Steering { replicas: part.replicas, partition: None, max_unavailable: None };
        let own = desired.as_ref().map_or(unsteered, SetSpec::steering);
        let simulation = match live {
            Some(live) => Some(Simulation::of(live, group.cx)?),
            None => desired.clone().map(|desired| Simulation::of_new(desired, group.cx)).transpose()?,
        };
        let course = match simulation {
            Some(simulation) => Course::Simulated { simulation: Box::new(simulation), desired: desired.map(Box::new) },
            None => Course::Scripted { forecast: Box::new(script(&part, group)?), delay: 0, played: 0 },
        };
        Ok(Self { part, course, own, reached: false, passed_its_count: false })
    }

    fn exists(&self) -> bool {
        self.reached || self.part.live.is_some()
    }

    /// Of an instance set that exists by now.
    pub fn simulation(&self) -> Option<&Simulation> {
        match &self.course {
            Course::Simulated { simulation, .. } if self.exists() => Some(simulation),
            _ => None,
        }
    }

    pub fn simulation_mut(&mut self) -> Option<&mut Simulation> {
        match (self.exists(), &mut self.course) {
            (true, Course::Simulated { simulation, .. }) => Some(simulation),
            _ => None,
        }
    }

    pub fn progress(&self) -> Progress<'_> {
        let all = self.own.replicas;
        let counts = match self.course {
            Course::Scripted { .. } => Counts { existing: all, reported: all, ready: all, updated: all },
            Course::Simulated { .. } => self.simulation().map(Simulation::counts).unwrap_or_default(),
        };
        // The controller counts scheduled pods, not instances.
        let scheduled = counts.existing * self.simulation().map_or(1, |simulation| simulation.spec().template.size());
        Progress { role: &self.part.role_name, own: self.own, counts, scheduled }
    }

    /// Whether the roles that depend on this one may go on.
    pub fn is_ready(&self) -> bool {
        match &self.course {
            Course::Simulated { .. } => {
                self.passed_its_count || self.simulation().is_some_and(|set| set.counts().ready == set.spec().replicas)
            }
            Course::Scripted { forecast, played, .. } => {
                let untouched = *played == 0 && forecast.ready == self.own.replicas;
                untouched || (*played >= forecast.waves.len() && !matches!(forecast.end, End::Blocked(_)))
            }
        }
    }

    /// The group writes the set, or deletes it. Says whether that changes anything.
    pub fn write(&mut self, steering: Steering) -> bool {
        let is_first = !std::mem::replace(&mut self.reached, true);
        let Course::Simulated { simulation, desired } = &mut self.course else { return is_first };
        match desired {
            Some(desired) if is_first => simulation.adopt(SetSpec::clone(desired)),
            None if is_first => simulation.clear(&format!("spec.roles[{}]", self.part.role_name)),
            _ => {}
        }
        simulation.steer(steering) || is_first
    }

    /// Says whether the wave had anything in it.
    pub fn finish_wave(&mut self) -> bool {
        match &mut self.course {
            Course::Simulated { simulation, .. } => {
                let (before, any) = (simulation.counts().ready, simulation.finish_wave());
                self.passed_its_count = (before..simulation.counts().ready).contains(&simulation.spec().replicas);
                any
            }
            Course::Scripted { forecast, delay, played } => {
                let plays = self.reached && *played < forecast.waves.len();
                *delay += usize::from(!self.reached);
                *played += usize::from(plays);
                plays
            }
        }
    }
}
