//! A set's members beside the names and blueprints that a spec wants.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::design::{Design, stored_assignment};
use super::{census, order};
use crate::model::{CLAIM, Health, Object, POD, Result};
use crate::sim::Context;
use crate::systems::kubeblocks::api::{self, INSTANCE, annotation};
use crate::systems::kubeblocks::blueprint::Blueprint;
use crate::systems::kubeblocks::member::Member;
use crate::systems::kubeblocks::pod::{Judge, PodState, Verdict};
use crate::systems::kubeblocks::release::Release;
use crate::systems::kubeblocks::spec::{MemberStrategy, is_observed};
use crate::systems::kubeblocks::{names, packed};

pub struct Roster<'a> {
    /// As it is to be.
    pub set: &'a Object,
    pub live: Option<&'a Object>,
    pub release: &'a Release,
    pub design: Rc<Design>,
    /// The live set's design.
    pub earlier: Option<Rc<Design>>,
    /// One for each wanted name, in ascending order.
    pub seats: Vec<Seat>,
    /// The members that are not wanted, in descending order.
    pub surplus: Vec<Member>,
    /// Whether the members stand for a finished rollout, as none was read.
    pub is_assumed: bool,
}

pub struct Seat {
    pub name: String,
    pub goal: Rc<Blueprint>,
    pub member: Option<Member>,
    /// What the goal does to the member's pod, or to a new one.
    pub verdict: Verdict,
    /// Whether the set has yet to write the member's Instance, if only to stamp its generation on it.
    pub needs_delivery: bool,
    /// Whether that write alters the Instance's revision.
    pub is_revised: bool,
    /// An object that is no member and holds a name that this one needs.
    pub usurper: Option<Object>,
    /// The member that is created here before the goal has reached the set.
    early: Option<Box<Member>>,
}

impl Seat {
    /// The member that the verdict is about.
    pub fn occupant(&self) -> Option<&Member> {
        self.member.as_ref().or(self.early.as_deref())
    }
}

impl<'a> Roster<'a> {
    pub fn read(live: Option<&'a Object>, set: &'a Object, release: &'a Release, cx: Context) -> Result<Self> {
        let (earlier, design) = designs(live, set, release, cx)?;
        let mut judge = Judge::new(release);
        let mut members =
            census::take(live.unwrap_or(set), earlier.as_ref().unwrap_or(&design), &mut judge, release, cx)?;

        let is_assumed = members.is_empty() && live.is_some_and(|live| cx.snapshot.omits_members_of(live));
        if let Some(earlier) = earlier.as_ref().filter(|_| is_assumed) {
            members = census::assume(set.name(), earlier);
        }
        let mut roster =
            Self { set, live, release, design, earlier, seats: Vec::new(), surplus: Vec::new(), is_assumed };
        roster.seats = roster.seat(&mut members, &mut judge, cx);
        roster.surplus = members.into_values().collect();
        roster.surplus.sort_by(|left, right| names::sort_key(&right.name).cmp(&names::sort_key(&left.name)));
        Ok(roster)
    }

    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.seats.iter().filter_map(|seat| seat.member.as_ref()).chain(&self.surplus)
    }

    pub fn is_instance_mode(&self) -> bool {
        self.design.spec.instance_mode
    }

    pub fn has_roles(&self) -> bool {
        !self.design.spec.member.roles.is_empty()
    }

    /// Whether the change makes a new generation.
    pub fn is_changed(&self) -> bool {
        self.earlier.as_ref().is_none_or(|earlier| !Rc::ptr_eq(earlier, &self.design))
    }

    /// Makes the pods of the first pass from the live templates, as a Component starts its set before it updates it.
    pub fn start_before_update(&mut self) {
        let (Some(earlier), spec) = (&self.earlier, &self.design.spec) else { return };
        let mut judge = Judge::new(self.release);
        let first_pass = if spec.is_parallel() { order::concurrency(spec) } else { 1 };
        let empty = self.seats.iter_mut().zip(&self.design.slots).filter(|(seat, _)| seat.member.is_none());
        for (seat, slot) in empty.take(first_pass).filter(|_| !spec.instance_mode) {
            let member = Member::assumed(&seat.name, self.set.name(), earlier.blueprint(&slot.template), false);
            seat.verdict = judge.verdict(&member.state, &seat.goal);
            seat.early = Some(Box::new(member));
        }
    }

    /// The most members that an update may start on at once.
    pub fn widest_wave(&self) -> usize {
        let spec = &self.design.spec;
        let is_serial = self.has_roles() && spec.member_update_strategy == MemberStrategy::Serial;
        let budget = if is_serial { 1 } else { order::budget(spec, spec.replicas) };
        budget.min(order::window(spec, spec.replicas, self.release).0)
    }

    /// Moves the wanted members to their seats.
    fn seat(&self, members: &mut BTreeMap<String, Member>, judge: &mut Judge, cx: Context) -> Vec<Seat> {
        let live = self.live.filter(|live| self.is_instance_mode() && is_observed(live));
        let published =
            live.map(|live| packed::revisions(&live.value()["status"]["updateRevisions"])).unwrap_or_default();
        let slots = self.design.slots.iter().filter(|_| !self.design.spec.is_stopped());
        let seat = |slot: &names::Slot| {
            let goal = self.design.blueprint(&slot.template).clone();
            let member = members.remove(&slot.name);
            let staying = member.as_ref().filter(|member| member.health != Health::Terminating);
            let verdict = match staying {
                Some(member) => judge.verdict(&member.state, &goal),
                None => judge.verdict(&PodState::made_from(&goal), &goal),
            };
            let (needs_delivery, is_revised) = staying
                .map(|member| self.delivery(member, &goal, published.get(&slot.name), judge))
                .unwrap_or_default();
            let usurper = self.usurper(&slot.name, member.as_ref(), &goal, cx).cloned();
            Seat { name: slot.name.clone(), goal, member, verdict, needs_delivery, is_revised, usurper, early: None }
        };
        slots.map(seat).collect()
    }

    /// `published` is the revision that the live set wants this Instance to have.
    fn delivery(
        &self,
        member: &Member,
        goal: &Rc<Blueprint>,
        published: Option<&String>,
        judge: &mut Judge,
    ) -> (bool, bool) {
        let Some(held) = &member.held else { return (false, false) };
        let stamp = member.object.as_ref().and_then(|instance| instance.annotation(annotation::INSTANCE_REVISION));
        let differs = !judge.same_revision(held, goal);
        // The set goes by its stamp, so it does not notice an edit that was made on the Instance.
        let stamped_as = self.earlier.as_ref().and_then(|earlier| earlier.blueprint_of(&member.name));
        let is_revised = match stamped_as.filter(|_| stamp.is_some() && stamp == published.map(String::as_str)) {
            Some(earlier) => !judge.same_revision(earlier, goal),
            None => differs || (published.is_some() && !self.is_changed()),
        };
        let is_current =
            member.object.as_ref().zip(self.live).is_none_or(|(own, live)| api::has_generation_of(own, live));
        (differs || is_revised || self.is_changed() || !is_current, is_revised)
    }

    fn usurper<'s>(
        &self,
        name: &str,
        member: Option<&Member>,
        goal: &Blueprint,
        cx: Context<'s>,
    ) -> Option<&'s Object> {
        if member.is_some_and(|member| member.pod.is_some() || member.object.is_none()) {
            return None;
        }
        let (set, is_instance) = (self.set.name(), self.is_instance_mode());
        let get =
            |kind, name: &str| cx.snapshot.get(kind, self.set.namespace(), name).filter(|it| !it.is_terminating());
        let instance = get(&INSTANCE, name).filter(|instance| is_instance && !api::is_set_member(instance, set));
        let belongs =
            |it: &Object| if is_instance { api::is_instance_member(it, name) } else { api::is_set_member(it, set) };
        let claims = goal.claims(set, name).filter_map(|claim| get(&CLAIM, &claim.name));
        instance.or_else(|| get(&POD, name).into_iter().chain(claims).find(|object| !belongs(object)))
    }
}

/// The designs before and after the change, which are one and the same if nothing changes.
fn designs(
    live: Option<&Object>,
    set: &Object,
    release: &Release,
    cx: Context,
) -> Result<(Option<Rc<Design>>, Rc<Design>)> {
    let stored = live.map(stored_assignment).unwrap_or_default();
    let Some(live) = live else { return Ok((None, Rc::new(Design::read(set, &stored, release, cx)?))) };
    let earlier = Rc::new(Design::read(live, &stored, release, cx)?);
    let watched =
        [annotation::API_VERSION, annotation::TEMPLATE_REF, annotation::NODE_SELECTOR_ONCE, annotation::PLACEMENT];
    if live.value()["spec"] == set.value()["spec"]
        && watched.iter().all(|key| live.annotation(key) == set.annotation(key))
    {
        return Ok((Some(earlier.clone()), earlier));
    }
    // Only pod mode records its flat ordinals, once for each generation.
    let will_record = earlier.spec.flat_instance_ordinal && !earlier.spec.instance_mode && earlier.refusal.is_none();
    let assigned = if will_record && !is_observed(live) { names::assignment(&earlier.slots) } else { stored };
    Ok((Some(earlier), Rc::new(Design::read(set, &assigned, release, cx)?)))
}
