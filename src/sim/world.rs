//! The world in which controllers run, and its one wave loop.
//!
//! A wave is all that passes start until one changes nothing. Then its work finishes. A pass must cost only as much
//! as it changes, so that a rollout of one instance at a time stays linear.

use typed_arena::Arena;

use super::events::{Events, Track, mark_ties};
use super::{Change, Context, End, EventId, Rescue, SetForecast};
use crate::model::{Action, Cause, Causes, FieldPath, IntOrString, Notice, Object, Reason, Result, Snapshot, Step};

/// A set that has had this many passes for each member is taken to be going in circles.
const PASSES_PER_MEMBER: usize = 20;

/// One controller at work on one object, be that a set or an owner.
pub trait Reconciler {
    /// Does what one pass of the controller does, and says whether that was anything.
    fn reconcile(&mut self, _: &mut World) -> Result<bool> {
        Ok(false)
    }

    /// Lets the work in flight finish, and says whether there was any. An owner is asked before its children.
    fn finish_wave(&mut self, _: &World) -> bool {
        false
    }

    /// What its status says now.
    fn counts(&self) -> Counts {
        Counts::default()
    }

    /// Its owner writes a new spec.
    fn update(&mut self, _desired: &Object, world: &mut World) -> Result<()> {
        world.refuse(End::not_modelled("a spec that arrives in the middle of a plan"));
        Ok(())
    }

    /// Its owner rewrites the count and the limits alone. Says whether that changes anything.
    fn steer(&mut self, _: Steering, _: Context) -> Result<bool> {
        Ok(false)
    }

    /// Its owner deletes it, and with it all members at once.
    fn delete(&mut self, _: &Causes, _: &mut World) {}

    /// Completes the forecast of `set` at rest. The set's own reconciler is asked first, and then each owner.
    fn conclude(&self, _set: Id, _: &mut SetForecast, _: &World) -> Result<()> {
        Ok(())
    }

    /// At rest: the members that the controller will never bring to the desired spec, in the order in which to free them.
    fn rescues(&self, _: Context) -> Result<Vec<Rescue>> {
        Ok(Vec::new())
    }
}

pub type Loaded<'a> = Result<Box<dyn Reconciler + 'a>>;

#[derive(Debug, Clone, Copy, Default)]
pub struct Counts {
    /// `spec.replicas`.
    pub desired: usize,
    pub existing: usize,
    /// `status.replicas`.
    pub reported: usize,
    pub pods: usize,
    pub ready: usize,
    /// Started, whether ready or not.
    pub updated: usize,
    pub has_two_revisions: bool,
}

/// The fields of a set that an owner rewrites from wave to wave.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Steering {
    pub replicas: usize,
    pub partition: Option<IntOrString>,
    pub max_unavailable: Option<IntOrString>,
    /// The owner's field that explains the count, where that is not its own count.
    pub cause: Option<&'static str>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Id(usize);

#[derive(Default)]
struct Node<'a> {
    /// Taken out while it runs.
    reconciler: Option<Box<dyn Reconciler + 'a>>,
    owner: Option<Id>,
    children: Vec<Id>,
    exists: bool,
    /// Whether its owner has yet to write it.
    is_deferred: bool,
    is_deleted: bool,
    /// Set if it, or an owner, was being deleted beforehand.
    deletion: Option<End>,
    refusal: Option<End>,
    /// Only a set has one.
    forecast: Option<SetForecast>,
    track: Track,
    doubts: Vec<fn(Action) -> bool>,
    is_racing: bool,
    passes: usize,
    /// The most members that it has had or been asked for, apart from steering, which may itself run away.
    size: usize,
}

pub struct World<'a> {
    pub cx: Context<'a>,
    /// The snapshot with every write applied.
    pub after: &'a Snapshot,
    /// Whether an undo asks, for which an outdated pod that is still starting is not worth the wait.
    pub seeks_rescues: bool,
    /// The objects that owners derive.
    derived: &'a Arena<Object>,
    nodes: Vec<Node<'a>>,
    events: Events,
    /// The node whose reconciler is being asked.
    current: Option<Id>,
}

/// What happens to each set of each workload. The cost grows in step with the number of instances.
///
/// Work in flight finishes first and is no step. Broken pods stay broken until they are replaced or restarted.
/// Only a malformed spec is an error: what is not modelled is [`End::Unknown`].
pub fn forecast_all(changes: &[Change], cx: Context) -> Result<Vec<Vec<SetForecast>>> {
    cx.registry.check_size(changes.iter().map(|change| change.desired))?;
    cx.registry.check_size(changes.iter().filter_map(|change| change.live))?;
    let derived = Arena::new();
    let mut world = World::new(changes.first().map_or(cx.snapshot, |change| change.after), &derived, cx);
    let roots = changes.iter().map(|change| world.load(change.live, change.desired)).collect::<Result<Vec<_>>>()?;
    world.run(roots.clone())?;
    let of_root = |root| world.tree(root).into_iter().filter_map(|id| world.conclude(id).transpose()).collect();
    roots.into_iter().map(of_root).collect()
}

pub fn forecast(change: Change, cx: Context) -> Result<Vec<SetForecast>> {
    Ok(forecast_all(&[change], cx)?.pop().unwrap_or_default())
}

/// The instances that a change leaves stranded. `rollout undo` frees them within the budget, and then asks again.
pub fn rescues(change: Change, cx: Context) -> Result<Vec<Rescue>> {
    let derived = Arena::new();
    let mut world = World { seeks_rescues: true, ..World::new(change.after, &derived, cx) };
    let root = world.load(change.live, change.desired)?;
    world.run(vec![root])?;
    let mut all = Vec::new();
    for node in world.tree(root).into_iter().map(|id| &world.nodes[id.0]) {
        let is_reached = node.deletion.is_none() && !node.is_deferred && !node.is_deleted;
        let Some((reconciler, set)) = node.reconciler.as_ref().zip(node.forecast.as_ref()).filter(|_| is_reached)
        else {
            continue;
        };
        let own = |Rescue { step, write }| Rescue { step: Step { set: set.name.clone(), ..step }, write };
        all.extend(reconciler.rescues(cx)?.into_iter().map(own));
    }
    Ok(all)
}

/// Runs a set's controller to rest in a world of its own, for a caller that wants the state in which it ends.
pub fn rehearse(set: &mut dyn Reconciler, cx: Context) -> Result<()> {
    struct Lent<'r>(&'r mut dyn Reconciler);
    impl Reconciler for Lent<'_> {
        fn reconcile(&mut self, world: &mut World) -> Result<bool> {
            self.0.reconcile(world)
        }

        fn finish_wave(&mut self, world: &World) -> bool {
            self.0.finish_wave(world)
        }
    }
    let derived = Arena::new();
    let mut world = World::new(cx.snapshot, &derived, cx);
    let root = world.load_with(None, |_| Ok(Box::new(Lent(set))))?;
    world.run(vec![root])
}

/// What a reconciler may do and ask.
impl<'a> World<'a> {
    /// Loads a workload of any system, as a child of the caller.
    pub fn load(&mut self, live: Option<&Object>, desired: &Object) -> Result<Id> {
        let (workload, change) = (self.cx.registry.require(desired)?, self.change(live, desired));
        self.load_with(live, |world| workload.load(change, world))
    }

    /// The same, for an owner that knows more about a child of its own system than the child's object says.
    pub fn load_with(&mut self, live: Option<&Object>, load: impl FnOnce(&mut Self) -> Loaded<'a>) -> Result<Id> {
        let (id, owner) = (Id(self.nodes.len()), self.current);
        let above = live.map(|live| self.cx.snapshot.owner_chain(live).owners).unwrap_or_default();
        let modelled = above.iter().take_while(|owner| self.cx.registry.of(owner).is_some());
        let deletion = live.into_iter().chain(modelled).find(|it| it.is_terminating()).map(End::being_deleted);
        let deletion = owner.and_then(|owner| self.nodes[owner.0].deletion.clone()).or(deletion);
        self.nodes.push(Node { owner, deletion, exists: live.is_some(), ..Node::default() });
        owner.into_iter().for_each(|owner| self.nodes[owner.0].children.push(id));
        self.current = Some(id);
        self.nodes[id.0].reconciler = Some(load(self)?);
        self.current = owner;
        self.measure(id);
        Ok(id)
    }

    /// A change to a child, which lasts as long as the world.
    pub fn change(&self, live: Option<&Object>, desired: &Object) -> Change<'a> {
        let keep = |object: &Object| &*self.derived.alloc(object.clone());
        Change { live: live.map(keep), desired: keep(desired), after: self.after }
    }

    /// Makes the caller a set, with all that is known before the first wave.
    pub fn declare(&mut self, forecast: SetForecast) {
        self.own().forecast = Some(forecast);
    }

    /// The caller is not reconciled, and neither are its children.
    pub fn refuse(&mut self, end: impl Into<Option<End>>) {
        let node = self.own();
        node.refusal = node.refusal.take().or(end.into());
    }

    /// Starts a step of the calling set. `earlier` is the same member's last event.
    pub fn emit(&mut self, mut step: Step, earlier: Option<EventId>) -> Option<EventId> {
        let node = &mut self.nodes[self.current?.0];
        step.set = node.forecast.as_ref()?.name.clone();
        step.certain &= !node.is_racing && !node.doubts.iter().any(|doubts| doubts(step.action));
        self.events.add(&mut node.track, step, earlier)
    }

    /// Until it is written, a child goes by its live spec, or does not exist.
    pub fn defer(&mut self, child: Id) {
        self.nodes[child.0].is_deferred = true;
    }

    /// The caller's waves depend on timing from here on, so its steps are uncertain.
    pub fn race(&mut self) {
        self.own().is_racing = true;
    }

    /// From now on, the child's steps with such an action are uncertain.
    pub fn doubt(&mut self, child: Id, doubts: fn(Action) -> bool) {
        self.nodes[child.0].doubts.push(doubts);
    }

    pub fn write(&mut self, child: Id, desired: &Object) -> Result<()> {
        self.nodes[child.0].is_deferred = false;
        self.ask(child, |set, world| set.update(desired, world)).unwrap_or(Ok(()))?;
        self.measure(child);
        Ok(())
    }

    pub fn steer(&mut self, child: Id, steering: Steering) -> Result<bool> {
        self.ask(child, |set, world| set.steer(steering, world.cx)).unwrap_or(Ok(false))
    }

    /// `cause` is the owner's field. A deletion that was under way is then the owner's own.
    pub fn delete(&mut self, child: Id, cause: impl Into<FieldPath>) {
        let node = &mut self.nodes[child.0];
        (node.is_deleted, node.deletion, node.refusal) = (true, None, None);
        self.ask(child, |set, world| set.delete(&Cause::list([cause]), world));
    }

    /// Nothing for a child that does not exist yet.
    pub fn counts(&self, child: Id) -> Option<Counts> {
        let node = &self.nodes[child.0];
        node.reconciler.as_ref().filter(|_| node.exists || !node.is_deferred).map(|set| set.counts())
    }

    /// The number of the wave that is running, from 0.
    pub fn wave(&self) -> usize {
        self.events.wave
    }

    pub fn steps(&self, set: Id) -> impl Iterator<Item = &Step> + Clone {
        self.events.of(&self.nodes[set.0].track).map(|event| &event.step)
    }

    pub fn steps_in_flight(&self, set: Id) -> impl Iterator<Item = &Step> {
        let newest = self.events.of(&self.nodes[set.0].track).rev();
        newest.take_while(|event| event.wave == self.wave()).map(|event| &event.step)
    }
}

/// The loop.
impl<'a> World<'a> {
    fn new(after: &'a Snapshot, derived: &'a Arena<Object>, cx: Context<'a>) -> Self {
        Self { cx, after, seeks_rescues: false, derived, nodes: Vec::new(), events: Events::default(), current: None }
    }

    fn run(&mut self, mut moving: Vec<Id>) -> Result<()> {
        while !moving.is_empty() {
            for root in std::mem::take(&mut moving) {
                if self.settle(root)? | self.finish_wave(root) {
                    moving.push(root);
                }
            }
            self.events.wave += 1;
        }
        Ok(())
    }

    /// An owner looks, its children do all that they can, and it looks again. Says whether anything happened.
    fn settle(&mut self, id: Id) -> Result<bool> {
        let mut any = false;
        while self.may_act(id) {
            let mut acted = self.ask(id, |own, world| own.reconcile(world)).unwrap_or(Ok(false))?;
            for position in 0..self.nodes[id.0].children.len() {
                acted |= self.settle(self.nodes[id.0].children[position])?;
            }
            if !acted {
                break;
            }
            any = true;
            self.count_pass(id);
        }
        Ok(any)
    }

    fn may_act(&self, id: Id) -> bool {
        let node = &self.nodes[id.0];
        node.deletion.is_none() && node.refusal.is_none() && (node.exists || !node.is_deferred)
    }

    fn measure(&mut self, id: Id) {
        let node = &mut self.nodes[id.0];
        let counts = node.reconciler.as_ref().map(|set| set.counts()).unwrap_or_default();
        node.size = node.size.max(counts.desired + counts.existing);
    }

    fn count_pass(&mut self, id: Id) {
        let node = &mut self.nodes[id.0];
        node.passes += 1;
        if let Some(set) = node.forecast.as_ref().filter(|_| node.passes > PASSES_PER_MEMBER * (node.size + 10)) {
            let message =
                format!("by its controller's rules, {} never comes to rest", set.role.as_ref().unwrap_or(&set.name));
            (node.refusal, node.track) = (Some(End::Unknown(Notice::new(Reason::NoRest, message))), Track::default());
        }
    }

    fn finish_wave(&mut self, id: Id) -> bool {
        let mut any = self.ask(id, |own, world| own.finish_wave(world)) == Some(true);
        for position in 0..self.nodes[id.0].children.len() {
            any |= self.finish_wave(self.nodes[id.0].children[position]);
        }
        any || self.steps_in_flight(id).next().is_some()
    }

    fn conclude(&mut self, set: Id) -> Result<Option<SetForecast>> {
        let Some(mut forecast) = self.nodes[set.0].forecast.take() else { return Ok(None) };
        let chain: Vec<_> =
            std::iter::successors(Some(&self.nodes[set.0]), |it| Some(&self.nodes[it.owner?.0])).collect();
        let fixed = chain[0].deletion.as_ref().or(chain[1..].iter().rev().find_map(|owner| owner.refusal.as_ref()));
        let refusal = fixed.or(chain[0].refusal.as_ref());
        forecast.end = refusal.cloned().unwrap_or(forecast.end);
        for reconciler in chain.iter().skip(usize::from(refusal.is_some())).filter_map(|it| it.reconciler.as_ref()) {
            reconciler.conclude(set, &mut forecast, self)?;
        }
        forecast.end = fixed.cloned().unwrap_or(forecast.end);
        forecast.waves = self.events.take_waves(&self.nodes[set.0].track);
        mark_ties(&mut forecast.waves, &forecast.ties);
        let recreations = forecast.waves.iter_mut().flatten().filter(|step| step.action == Action::Recreate);
        recreations.for_each(|step| step.overlap = forecast.overlap);
        for step in forecast.waves.iter_mut().flatten().filter(|_| forecast.is_unnamed) {
            step.instance = None;
            step.pods.iter_mut().for_each(|pod| pod.name = None);
        }
        Ok(Some(forecast))
    }

    /// A node and all below it, in the order of their loading.
    fn tree(&self, id: Id) -> Vec<Id> {
        [id].into_iter().chain(self.nodes[id.0].children.iter().flat_map(|&child| self.tree(child))).collect()
    }

    fn ask<T>(&mut self, id: Id, question: impl FnOnce(&mut dyn Reconciler, &mut Self) -> T) -> Option<T> {
        let mut reconciler = self.nodes[id.0].reconciler.take()?;
        let caller = self.current.replace(id);
        let answer = question(&mut *reconciler, self);
        (self.current, self.nodes[id.0].reconciler) = (caller, Some(reconciler));
        Some(answer)
    }

    fn own(&mut self) -> &mut Node<'a> {
        &mut self.nodes[self.current.unwrap_or_default().0]
    }
}

/// A controller with one step to take at most: that of a lone instance, or none for an owner that only passes on.
#[derive(Default)]
pub struct OneStep {
    pub step: Option<Step>,
    pub rescue: Option<Rescue>,
}

impl Reconciler for OneStep {
    fn reconcile(&mut self, world: &mut World) -> Result<bool> {
        Ok(self.step.take().and_then(|step| world.emit(step, None)).is_some())
    }

    fn rescues(&self, _: Context) -> Result<Vec<Rescue>> {
        Ok(Vec::from_iter(self.rescue.clone()))
    }
}
