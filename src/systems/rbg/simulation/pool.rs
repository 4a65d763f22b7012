//! The members of a stateless set, with every order and count that a pass needs kept up to date.

use std::collections::{BTreeMap, BTreeSet};

use super::member::{Member, Phase, Rank};
use super::world::World;

pub type MemberId = usize;

/// Whether a member is at the set's newest revision.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Age {
    New,
    Old,
}

#[derive(Debug, Default)]
pub struct Pool {
    members: BTreeMap<MemberId, Member>,
    next_id: MemberId,
    cohorts: [Cohort; 2],
    /// Unavailable ones first, then the new revision.
    marked: BTreeSet<(bool, Age, MemberId)>,
    /// Those in `PreparingDelete`, which are in no other order.
    leaving: BTreeSet<MemberId>,
    ready: usize,
    down: usize,
    started: Vec<MemberId>,
}

/// The members of one age.
#[derive(Debug, Default)]
struct Cohort {
    ranked: BTreeSet<(Rank, MemberId)>,
    preparing: BTreeSet<(Rank, MemberId)>,
    all: usize,
    unavailable: usize,
    marked: usize,
}

impl Pool {
    pub fn add(&mut self, member: Member, world: &World) {
        self.next_id += 1;
        self.put(self.next_id, member, world);
    }

    pub fn put(&mut self, id: MemberId, member: Member, world: &World) {
        self.index(id, &member, world, true);
        self.started.extend(member.in_flight.then_some(id));
        self.members.insert(id, member);
    }

    pub fn take(&mut self, id: MemberId, world: &World) -> Option<Member> {
        let member = self.members.remove(&id)?;
        self.index(id, &member, world, false);
        Some(member)
    }

    pub fn change(&mut self, id: MemberId, world: &World, change: impl FnOnce(&mut Member)) {
        if let Some(mut member) = self.take(id, world) {
            change(&mut member);
            self.put(id, member, world);
        }
    }

    /// `id` must come from one of this pool's orders.
    pub fn get(&self, id: MemberId) -> &Member {
        &self.members[&id]
    }

    pub fn take_started(&mut self) -> Vec<MemberId> {
        std::mem::take(&mut self.started)
    }

    pub fn into_members(self) -> Vec<Member> {
        self.members.into_values().collect()
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn all(&self, age: Age) -> usize {
        self.cohort(age).all
    }

    /// Those that are not about to go.
    pub fn active(&self, age: Age) -> usize {
        self.cohort(age).ranked.len()
    }

    pub fn ready(&self) -> usize {
        self.ready
    }

    pub fn unavailable(&self, age: Option<Age>) -> usize {
        age.map_or_else(|| self.cohorts.iter().map(|each| each.unavailable).sum(), |age| self.cohort(age).unavailable)
    }

    /// The unavailable members that count against a deletion: the unmarked, and those about to go.
    pub fn down(&self) -> usize {
        self.down
    }

    pub fn marked(&self) -> impl ExactSizeIterator<Item = MemberId> {
        self.marked.iter().map(|&(_, _, id)| id)
    }

    pub fn marked_new(&self) -> usize {
        self.cohort(Age::New).marked
    }

    pub fn leaving(&self) -> impl Iterator<Item = (MemberId, &Member)> {
        self.leaving.iter().map(|&id| (id, self.get(id)))
    }

    pub fn ranked(&self, age: Age) -> impl Iterator<Item = MemberId> {
        self.cohort(age).ranked.iter().map(|&(_, id)| id)
    }

    pub fn in_update_order(&self, age: Age) -> impl Iterator<Item = MemberId> {
        let cohort = self.cohort(age);
        let others = cohort.ranked.iter().filter(|place| !cohort.preparing.contains(place));
        cohort.preparing.iter().chain(others).map(|&(_, id)| id)
    }

    fn cohort(&self, age: Age) -> &Cohort {
        &self.cohorts[age as usize]
    }

    /// Enters the member into every order and count that it belongs to, or takes it out of them.
    fn index(&mut self, id: MemberId, member: &Member, world: &World, enter: bool) {
        fn place<T: Ord>(order: &mut BTreeSet<T>, key: T, belongs: bool, enter: bool) {
            let _ = belongs && if enter { order.insert(key) } else { order.remove(&key) };
        }
        let count = |total: &mut usize, belongs: bool| {
            *total = if enter { *total + usize::from(belongs) } else { *total - usize::from(belongs) };
        };
        let age = if world.is_updated(member) { Age::New } else { Age::Old };
        let (available, leaving) = (member.is_available(), member.phase == Phase::PreparingDelete);
        let marked = member.mark.is_some() && !leaving;
        let cohort = &mut self.cohorts[age as usize];
        place(&mut cohort.ranked, (member.rank(), id), !leaving, enter);
        place(&mut cohort.preparing, (member.rank(), id), member.phase == Phase::PreparingUpdate, enter);
        place(&mut self.marked, (available, age, id), marked, enter);
        place(&mut self.leaving, id, leaving, enter);
        count(&mut cohort.all, true);
        count(&mut cohort.unavailable, !available);
        count(&mut cohort.marked, marked);
        count(&mut self.ready, member.is_ready());
        count(&mut self.down, !available && !marked);
    }
}
