//! A set under a Cluster, which may get one spec after another, and waits for its turn among the other components.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::members::Members;
use super::rollout::Rollout;
use crate::model::{Causes, Notice, Reason, Result, Snapshot};
use crate::sim::{Context, Counts, End, Id, Reconciler, Rescue, SetForecast, World};

/// When a round may start: by request, by the topology's order, and then by the second round of a config.
pub type Turn = (usize, usize, bool);

/// The sets of a Cluster that have work left, by the turn of that work.
#[derive(Clone, Default)]
pub struct Turns(Rc<RefCell<BTreeMap<Turn, BTreeMap<String, Standing>>>>);

#[derive(Clone, Copy, Default)]
struct Standing {
    /// It rests short of its end, with nothing new asked of it. Only a topology's order waits for such a set.
    is_bystander: bool,
    is_held: bool,
}

impl Turns {
    fn note(&self, turn: Turn, set: &str, standing: Standing) {
        self.0.borrow_mut().entry(turn).or_default().insert(set.to_owned(), standing);
    }

    fn leave(&self, turn: Turn, set: &str) {
        let mut turns = self.0.borrow_mut();
        if turns.get_mut(&turn).is_some_and(|sets| sets.remove(set).is_some() && sets.is_empty()) {
            turns.remove(&turn);
        }
    }

    /// A second round waits for no other set of its own rank.
    fn ahead_of(&self, (request, rank, _): Turn) -> Option<(String, Standing)> {
        self.0.borrow().range(..(request, rank, false)).find_map(|(turn, sets)| {
            let found = sets.iter().find(|(_, standing)| turn.1 < rank || !standing.is_bystander);
            found.map(|(name, standing)| (name.clone(), *standing))
        })
    }
}

pub struct Round<'a> {
    pub rollout: Rollout<'a>,
    pub turn: Turn,
    pub is_certain: bool,
}

pub struct Rounds<'a> {
    rounds: Vec<Round<'a>>,
    current: usize,
    turns: Turns,
    /// Whether the first round is the Component's own business, which waits for no other.
    is_free: bool,
    /// Whether the current round has come to rest, be it at its end or not.
    is_at_rest: bool,
    is_finished: bool,
}

impl<'a> Rounds<'a> {
    pub fn new(rounds: Vec<Round<'a>>, is_free: bool, turns: &Turns) -> Self {
        rounds.iter().for_each(|round| turns.note(round.turn, round.rollout.members.set.name(), Standing::default()));
        Self { rounds, current: 0, turns: turns.clone(), is_free, is_at_rest: false, is_finished: false }
    }

    fn awaited(&self) -> Option<(String, Standing)> {
        self.turns.ahead_of(self.rounds[self.current].turn).filter(|_| self.current > 0 || !self.is_free)
    }

    /// The next round finds the roles as this one leaves them.
    fn move_on(&mut self) {
        let (done, next) = self.rounds.split_at_mut(self.current + 1);
        let (Round { rollout: done, turn, .. }, next) = (&done[self.current], next.first_mut());
        self.turns.leave(*turn, done.members.set.name());
        self.is_finished = next.is_none();
        if let Some(next) = next {
            next.rollout.follow(done, next.is_certain);
            (self.current, self.is_at_rest) = (self.current + 1, false);
        }
    }
}

impl Reconciler for Rounds<'_> {
    fn reconcile(&mut self, world: &mut World) -> Result<bool> {
        if self.is_at_rest || self.awaited().is_some() {
            return Ok(false);
        }
        let Round { rollout, turn, .. } = &mut self.rounds[self.current];
        if rollout.advance(world) {
            return Ok(true);
        }
        self.is_at_rest = rollout.is_idle();
        if !self.is_at_rest {
            return Ok(false);
        }
        let end = rollout.end();
        if rollout.is_deleted || (rollout.unavailable == 0 && end == End::Finished) {
            self.move_on();
        } else {
            let standing =
                Standing { is_bystander: self.is_free && self.current == 0, is_held: matches!(end, End::Held(_)) };
            self.turns.note(*turn, rollout.members.set.name(), standing);
        }
        Ok(true)
    }

    fn finish_wave(&mut self, _: &World) -> bool {
        self.rounds[self.current].rollout.land()
    }

    fn counts(&self) -> Counts {
        let counts = self.rounds[self.current].rollout.counts();
        Counts { desired: self.rounds.iter().map(|it| it.rollout.members.slots.len()).sum(), ..counts }
    }

    fn delete(&mut self, causes: &Causes, world: &mut World) {
        self.rounds[0].rollout.delete(causes, world);
    }

    fn conclude(&self, set: Id, forecast: &mut SetForecast, world: &World) -> Result<()> {
        self.rounds[0].rollout.conclude(set, forecast, world)?;
        for (position, round) in self.rounds.iter().enumerate().skip(1) {
            let mut later = SetForecast::default();
            round.rollout.conclude(set, &mut later, world)?;
            forecast.volumes.retain(|volume| later.volumes.iter().all(|it| it.name != volume.name));
            forecast.volumes.extend(later.volumes);
            forecast.failovers += later.failovers;
            if position <= self.current {
                (forecast.end, forecast.remaining) = (later.end, later.remaining);
            }
        }
        let name = &forecast.name;
        let (message, is_held) = match self.awaited().filter(|_| !self.is_finished) {
            Some((other, it)) => (format!("{name} gets its change only once {other} is updated and ready"), it.is_held),
            None if forecast.end == End::Finished && self.current + 1 < self.rounds.len() => {
                (format!("{name} gets its next change only once all its instances are ready"), false)
            }
            None => return Ok(()),
        };
        if !self.rounds[0].rollout.is_deleted {
            let notice = Notice::new(Reason::Dependency, message);
            forecast.end = if is_held { End::Held(notice) } else { End::Blocked(notice) };
        }
        Ok(())
    }

    fn rescues(&self, cx: Context) -> Result<Vec<Rescue>> {
        self.rounds[0].rollout.rescues(cx)
    }
}

/// The healthy members that one spec leaves, before the next. Neither object may have a UID.
pub fn members_between<'a>(sets: crate::sim::Change<'a>, like: &Members, cx: Context) -> Result<Members<'a>> {
    Members::read(sets.live, sets.desired, &like.operator, Context { snapshot: &Snapshot::default(), ..cx })
}
