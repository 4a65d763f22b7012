//! Members under generated names, which a controller picks by rank.

use std::collections::{BTreeMap, BTreeSet};

use super::Member;

pub type MemberId = usize;

pub trait Pooled {
    /// A class of members that a pass counts or picks from.
    type Cohort: Ord + Copy;
    /// The lowest is picked first.
    type Rank: Ord + Copy;

    /// Each cohort that the member is in, with its rank there.
    fn places(&self) -> impl Iterator<Item = (Self::Cohort, Self::Rank)>;

    /// Whether it was started in this wave.
    fn is_in_flight(&self) -> bool;
}

/// Keeps every order and count up to date, so that a pass costs only what it changes.
pub struct Pool<M: Pooled> {
    members: BTreeMap<MemberId, M>,
    next_id: MemberId,
    cohorts: BTreeMap<M::Cohort, BTreeSet<(M::Rank, MemberId)>>,
    started: Vec<MemberId>,
}

impl<M: Pooled> Default for Pool<M> {
    fn default() -> Self {
        Self { members: BTreeMap::new(), next_id: 0, cohorts: BTreeMap::new(), started: Vec::new() }
    }
}

impl<M: Pooled> Pool<M> {
    pub fn add(&mut self, member: M) {
        self.next_id += 1;
        self.put(self.next_id, member);
    }

    pub fn take(&mut self, id: MemberId) -> Option<M> {
        let member = self.members.remove(&id)?;
        for (cohort, rank) in member.places() {
            self.cohorts.entry(cohort).or_default().remove(&(rank, id));
        }
        Some(member)
    }

    pub fn change<T>(&mut self, id: MemberId, change: impl FnOnce(&mut M) -> T) -> Option<T> {
        let mut member = self.take(id)?;
        let answer = change(&mut member);
        self.put(id, member);
        Some(answer)
    }

    /// Calls `land` on the members that this wave started, and says whether there were any.
    pub fn finish_wave(&mut self, land: impl Fn(&mut M)) -> bool {
        let started = std::mem::take(&mut self.started);
        started.iter().for_each(|&id| _ = self.change(id, &land));
        !started.is_empty()
    }

    /// `id` must come from one of this pool's cohorts.
    pub fn get(&self, id: MemberId) -> &M {
        &self.members[&id]
    }

    pub fn ranked(&self, cohort: M::Cohort) -> impl Iterator<Item = MemberId> + use<'_, M> {
        self.cohorts.get(&cohort).into_iter().flatten().map(|&(_, id)| id)
    }

    pub fn count(&self, cohort: M::Cohort) -> usize {
        self.cohorts.get(&cohort).map_or(0, BTreeSet::len)
    }

    pub fn members(&self) -> impl ExactSizeIterator<Item = &M> + Clone {
        self.members.values()
    }

    pub fn drain(&mut self) -> Vec<M> {
        std::mem::take(self).members.into_values().collect()
    }

    fn put(&mut self, id: MemberId, member: M) {
        for (cohort, rank) in member.places() {
            self.cohorts.entry(cohort).or_default().insert((rank, id));
        }
        self.started.extend(member.is_in_flight().then_some(id));
        self.members.insert(id, member);
    }
}

/// The names of each group of members with one key, among which a controller picks freely.
pub fn ties<'m, M: Member + 'm, K: Ord>(
    members: impl IntoIterator<Item = &'m M>,
    key: impl Fn(&M) -> K,
) -> Vec<Vec<String>> {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for member in members {
        alike.entry(key(member)).or_default().extend(member.name().map(str::to_owned));
    }
    alike.into_values().filter(|names| names.len() > 1).collect()
}
