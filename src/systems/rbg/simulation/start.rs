//! The members that a simulation starts from.

use std::collections::BTreeSet;

use super::stateless::Stateless;
use super::world::World;
use super::{Member, Simulation};
use crate::model::{Notice, Reason, Result};
use crate::sim::{Context, SetForecast};
use crate::systems::rbg::set::{Pattern, Revisions, Roster, SetSpec};

impl Simulation {
    /// A set that exists. A manifest, or a set that was saved without its instances, is taken as healthy.
    pub fn of(live: SetSpec, cx: Context) -> Result<Self> {
        let roster = Roster::read(&live, cx.snapshot)?;
        Self::of_roster(live, &roster, cx)
    }

    pub fn of_roster(live: SetSpec, roster: &Roster, cx: Context) -> Result<Self> {
        if !Self::is_presumed(&live, roster, cx) {
            let revisions = Revisions::read(&live, roster, cx.snapshot)?;
            let staying = roster.instances.iter().filter(|instance| !instance.object.is_terminating());
            let members = staying.map(|instance| Member::existing(instance, &revisions)).collect();
            let inferred = revisions.inferred.then(|| {
                let message = format!("no revision of {} was read, so its instances' specs stand in", live.name());
                Notice::new(Reason::RevisionGuessed, message)
            });
            return Ok(Self::start(World::new(live, revisions), members, roster.taken.clone(), inferred));
        }
        let assumed = (!live.object.is_manifest()).then(|| {
            let message = format!("the snapshot has no instances of {}, so they are taken as healthy", live.name());
            Notice::new(Reason::MembersAssumed, message)
        });
        let world = World::new(live, Revisions::default());
        let stateful = world.spec.pattern == Pattern::Stateful;
        let members = (0..world.spec.replicas).map(|ordinal| world.presume(stateful.then_some(ordinal))).collect();
        Ok(Self::start(world, members, BTreeSet::new(), assumed))
    }

    /// A set that is about to be created.
    pub fn of_new(spec: SetSpec, cx: Context) -> Result<Self> {
        let roster = Roster::read(&spec, cx.snapshot)?;
        let world = World::new(spec, Revisions::default());
        // Equal templates give equal revisions, so the orphans of a set that is made again keep their pods.
        let orphans = roster.instances.iter().map(|instance| {
            let mut orphan = Member::existing(instance, &world.revisions);
            orphan.revision = instance.template.same_components(&world.spec.template).then_some(world.update);
            orphan
        });
        let members = orphans.collect();
        Ok(Self::start(world, members, roster.taken, None))
    }

    fn is_presumed(live: &SetSpec, roster: &Roster, cx: Context) -> bool {
        let has_members = !roster.instances.is_empty() || !roster.leftovers.is_empty();
        live.object.is_manifest() || (!has_members && cx.snapshot.omits_members_of(&live.object))
    }

    fn start(world: World, members: Vec<Member>, taken: BTreeSet<usize>, assumed: Option<Notice>) -> Self {
        let before = SetForecast {
            instances: members.len(),
            ready: members.iter().filter(|member| member.is_ready()).count(),
            pods: members.iter().map(|member| member.template.size()).sum(),
            resources: members.iter().map(|member| member.template.resources()).sum(),
            assumptions: assumed.into_iter().collect(),
            ..SetForecast::default()
        };
        let engine = Box::new(Stateless::default());
        let mut simulation = Self { world, engine, misfits: Vec::new(), taken, ties: Vec::new(), fuel: 0, before };
        simulation.seat(members);
        simulation
    }
}
