//! The steps of all plans as pods that come and go, with a lane for each set.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::shape::Shape;
use super::sources::Sources;
use crate::model::{
    Action, Fate, Footprint, Object, Outcome, POD, Plan, PodStep, PodTemplate, Quantity, Reason, ResourceList, SetPlan,
    Step,
};
use crate::pod::AsPod;
use crate::sim::Context;

pub type PodId = usize;

#[derive(Default)]
pub struct Pod {
    pub name: Option<String>,
    pub stored: Option<Object>,
    shape: OnceCell<Rc<Shape>>,
    /// Whether the plan makes it.
    pub is_new: bool,
    /// The pod that this one is before it is resized in place.
    pub resizes: Option<PodId>,
    /// Those of its claim templates.
    pub claims: Vec<Claim>,
}

pub struct Claim {
    pub name: String,
    /// Nothing if it exists.
    pub new: Option<Storage>,
}

#[derive(Debug, Clone, Default)]
pub struct Storage {
    pub class: Option<String>,
    pub size: Quantity,
}

impl Storage {
    pub fn of(claim_spec: &Value) -> Self {
        let size = Quantity::from_value(&claim_spec["resources"]["requests"]["storage"]).unwrap_or_default();
        Self { class: claim_spec["storageClassName"].as_str().map(str::to_owned), size }
    }
}

impl Pod {
    fn of(name: Option<&String>, shape: Rc<Shape>) -> Self {
        Self { name: name.cloned(), shape: shape.into(), ..Self::default() }
    }

    pub fn shape(&self) -> &Rc<Shape> {
        self.shape.get_or_init(|| Rc::new(self.stored.as_ref().map(Shape::of_pod).unwrap_or_default()))
    }

    /// Whether it has ended or is on its way out, and so holds nothing that a new pod need wait for.
    pub fn is_gone(&self) -> bool {
        self.stored.as_ref().is_some_and(is_gone)
    }

    /// What it requests, with the storage that comes and goes with it.
    pub fn need(&self) -> ResourceList {
        let plain = self.stored.as_ref().filter(|pod| !pod.json().contains("\"ephemeral\"")).map(AsPod::pod);
        match plain {
            _ if self.is_gone() => ResourceList::new(),
            Some(Ok(pod)) => pod.resources.requests().clone(),
            _ => {
                let mut all = self.shape().requests.clone();
                self.shape().ephemeral_claims().for_each(|claim| all.add("storage", Storage::of(claim).size));
                all
            }
        }
    }

    pub fn new_claims(&self) -> impl Iterator<Item = &Storage> {
        self.claims.iter().filter_map(|claim| claim.new.as_ref())
    }
}

pub fn is_gone(pod: &Object) -> bool {
    pod.is_terminating() || has_ended(pod)
}

pub fn has_ended(pod: &Object) -> bool {
    pod.pod().is_ok_and(|pod| matches!(pod.phase.as_str(), "Failed" | "Succeeded"))
}

/// One step.
#[derive(Debug, Clone, Default)]
pub struct Move {
    pub wave: usize,
    /// Its position in that wave.
    pub step: usize,
    pub takes_down: bool,
    /// Whether the instance counts as ready afterwards, where it did not meanwhile.
    pub comes_up: bool,
    /// The pods that change in place.
    pub staying: Vec<PodId>,
    pub leaving: Vec<PodId>,
    pub coming: Vec<PodId>,
}

#[derive(Clone, Default)]
pub struct Lane {
    pub plan: usize,
    pub set: usize,
    /// By wave, and within one the plain creations last.
    pub moves: Vec<Move>,
    /// Before the first wave.
    pub ready: usize,
    /// The fewest ready instances that its controller is seen to leave.
    pub floor: usize,
    /// The pods of a manifest, which the snapshot does not hold.
    pub assumed: Vec<PodId>,
    /// The templates that pods get in place.
    pub in_place: Vec<Rc<Shape>>,
}

impl Lane {
    pub fn coming(&self) -> impl Iterator<Item = PodId> {
        self.moves.iter().flat_map(|each| each.coming.iter().copied())
    }

    /// The same change, made by taking each instance down before its successor comes. Nothing if it has no surge.
    pub fn without_surge(&self, pods: &[Pod]) -> Option<Self> {
        let passing: HashSet<_> = self.moves.iter().flat_map(|it| &it.leaving).filter(|&&id| pods[id].is_new).collect();
        let lasting = |each: &&Move| !each.coming.iter().chain(&each.leaving).any(|id| passing.contains(id));
        let only = |test: fn(&Move) -> bool| self.moves.iter().filter(lasting).filter(move |each| test(each));
        let (mut deletions, mut moves) = (only(|it| it.coming.is_empty() && !it.leaving.is_empty()), Vec::new());
        let has_surge = !passing.is_empty() || deletions.clone().next().is_some();
        for (wave, each) in only(|it| !it.coming.is_empty()).enumerate() {
            let before = each.leaving.is_empty().then(|| deletions.next()).flatten();
            moves.extend(before.into_iter().chain([each]).map(|it| Move { wave, ..it.clone() }));
        }
        has_surge.then(|| Self { moves, floor: self.floor.saturating_sub(1), ..self.clone() })
    }
}

#[derive(Default)]
pub struct Lanes {
    pub pods: Vec<Pod>,
    pub all: Vec<Lane>,
}

impl Lanes {
    pub fn new(plans: &[&Plan], sources: &Sources, cx: Context) -> Self {
        let mut own = Self::default();
        for (at, plan) in plans.iter().enumerate() {
            let mut steps = HashMap::<_, Vec<_>>::new();
            for (wave, (position, step)) in plan
                .waves
                .iter()
                .enumerate()
                .flat_map(|(wave, it)| it.steps.iter().enumerate().map(move |it| (wave, it)))
            {
                steps.entry(&step.set).or_default().push((wave, position, step));
            }
            let created =
                plan.volumes.iter().filter(|it| it.fate == Fate::Created).map(|it| it.name.as_str()).collect();
            for (position, set) in plan.sets.iter().enumerate().filter(|(_, set)| set.outcome != Outcome::Unknown) {
                let (shapes, named, unnamed, sibling) = Default::default();
                let lane = Lane { plan: at, set: position, ready: set.impact.ready, ..Lane::default() };
                let (pods, created) = (&mut own.pods, &created);
                let builder = Builder { plan, set, created, sources, cx, pods, lane, shapes, named, unnamed, sibling };
                own.all.push(builder.build(steps.remove(&set.name).unwrap_or_default()));
            }
        }
        own
    }

    /// The shapes of a lane's new pods, each with the first pod that has it.
    pub fn shapes(&self, lane: &Lane) -> Vec<(PodId, &Rc<Shape>)> {
        let mut seen = HashSet::new();
        lane.coming()
            .map(|id| (id, self.pods[id].shape()))
            .filter(|(_, shape)| seen.insert(Rc::as_ptr(shape)))
            .collect()
    }
}

struct Builder<'a> {
    plan: &'a Plan,
    set: &'a SetPlan,
    created: &'a HashSet<&'a str>,
    sources: &'a Sources<'a>,
    cx: Context<'a>,
    pods: &'a mut Vec<Pod>,
    lane: Lane,
    shapes: HashMap<*const PodTemplate, Rc<Shape>>,
    /// The pods that a step has touched and left.
    named: HashMap<String, PodId>,
    unnamed: HashMap<*const Shape, Vec<PodId>>,
    sibling: OnceCell<Option<&'a Object>>,
}

impl<'a> Builder<'a> {
    fn build(mut self, mut steps: Vec<(usize, usize, &Step)>) -> Lane {
        let is_assumed = !self.sources.is_live() && !self.plan.deletes_target() && self.sibling().is_none();
        for (template, count) in self.set.footprint.templates().iter().filter(|_| is_assumed) {
            let pod = Pod::of(None, self.shape(template, None));
            self.lane.assumed.extend(std::iter::repeat_n(self.pods.len(), *count));
            self.pods.push(pod);
        }
        steps.sort_by_key(|(wave, _, step)| (*wave, step.action == Action::Create, step.takes_down()));
        let (mut ready, mut floor) = (self.lane.ready, None::<usize>);
        for wave in steps.chunk_by(|a, b| a.0 == b.0) {
            let down = wave.iter().filter(|(.., step)| step.takes_down()).count();
            ready = ready.saturating_sub(down);
            floor = floor.into_iter().chain((down > 0).then_some(ready)).min();
            for &(wave, position, step) in wave {
                let each = Move { wave, step: position, ..self.take(step) };
                ready += usize::from(each.comes_up);
                self.lane.moves.push(each);
            }
        }
        Lane { floor: floor.unwrap_or(ready), ..self.lane }
    }

    fn take(&mut self, step: &Step) -> Move {
        let mut each = Move { takes_down: step.takes_down(), comes_up: step.ends_ready(), ..Move::default() };
        for pod in &step.pods {
            let old = (pod.action != Action::Create).then(|| self.existing(pod, &step.before)).flatten();
            let template = step.after.template(&pod.component);
            let resizes = pod.action == Action::Resize
                || (pod.action == Action::Restart
                    && self.set.changes.iter().any(|it| it.effect == Some(Action::Resize)));
            let now = match (pod.action, old) {
                (Action::Delete, _) => {
                    each.leaving.extend(old);
                    continue;
                }
                (Action::Create, _) | (Action::Recreate, Some(_)) => {
                    each.leaving.extend(old);
                    self.make(pod, template, old).inspect(|&new| each.coming.push(new))
                }
                (_, Some(old)) if resizes && template.is_some() => {
                    self.make(pod, template, Some(old)).inspect(|&new| {
                        self.pods[new].resizes = Some(old);
                        each.staying.push(old);
                        each.coming.push(new);
                    })
                }
                (_, old) => {
                    each.staying.extend(old);
                    let unseen =
                        template.filter(|it| self.sources.tries() && !self.shapes.contains_key(&Arc::as_ptr(it)));
                    let shape = unseen.map(|template| self.shape(template, old));
                    self.lane.in_place.extend(shape);
                    old
                }
            };
            match (&pod.name, now) {
                (Some(name), Some(now)) => drop(self.named.insert(name.clone(), now)),
                (None, Some(now)) if self.pods[now].is_new => {
                    self.unnamed.entry(Rc::as_ptr(self.pods[now].shape())).or_default().push(now);
                }
                _ => {}
            }
        }
        each
    }

    /// The pod that a step acts on. Nothing if not even its template is known.
    fn existing(&mut self, pod: &PodStep, before: &Footprint) -> Option<PodId> {
        if let Some(known) = pod.name.as_ref().and_then(|name| self.named.remove(name)) {
            return Some(known);
        }
        let stored = pod.name.as_ref().and_then(|name| self.cx.snapshot.get(&POD, &self.plan.target.namespace, name));
        let found = match stored {
            Some(stored) => Pod { name: pod.name.clone(), stored: Some(stored.clone()), ..Pod::default() },
            None => {
                let shape = self.shape(before.template(&pod.component)?, None);
                let made = self.unnamed.get_mut(&Rc::as_ptr(&shape)).filter(|_| pod.name.is_none());
                if let Some(made) = made.and_then(Vec::pop) {
                    return Some(made);
                }
                Pod::of(pod.name.as_ref(), shape)
            }
        };
        self.pods.push(found);
        Some(self.pods.len() - 1)
    }

    fn make(&mut self, pod: &PodStep, template: Option<&Arc<PodTemplate>>, old: Option<PodId>) -> Option<PodId> {
        let shape = match (template, old.and_then(|old| self.pods[old].stored.as_ref())) {
            (Some(template), _) => self.shape(template, old),
            (None, Some(stored)) => Rc::new(Shape::again(stored, self.sources)),
            (None, None) => self.pods[old?].shape().clone(),
        };
        let claims =
            pod.name.iter().flat_map(|name| template.iter().flat_map(|it| &it.claims).map(move |it| (name, it)));
        let claims = claims.map(|(pod, template)| {
            let name = template.claim_name(&self.set.name, pod);
            let is_new = self.created.contains(name.as_str()) && old.is_none_or(|old| !self.pods[old].is_new);
            Claim { new: is_new.then(|| Storage::of(&template.spec)), name }
        });
        let made = Pod { is_new: true, claims: claims.collect(), ..Pod::of(pod.name.as_ref(), shape) };
        self.pods.push(made);
        Some(self.pods.len() - 1)
    }

    fn shape(&mut self, template: &Arc<PodTemplate>, old: Option<PodId>) -> Rc<Shape> {
        if let Some(known) = self.shapes.get(&Arc::as_ptr(template)) {
            return known.clone();
        }
        let sibling = old.and_then(|old| self.pods[old].stored.as_ref()).or_else(|| self.sibling());
        let shape = Shape::of_template(template, (&self.plan.target.namespace, self.set), sibling, self.sources);
        self.shapes.entry(Arc::as_ptr(template)).or_insert(Rc::new(shape)).clone()
    }

    fn sibling(&self) -> Option<&'a Object> {
        let (snapshot, name) = (self.cx.snapshot, self.set.name.as_str());
        let is_own = |pod: &&Object| {
            pod.controller().is_some_and(|owner| owner.name == name)
                || snapshot.owner_chain(pod).owners.iter().any(|owner| owner.name() == name)
        };
        *self
            .sibling
            .get_or_init(|| snapshot.prefixed(&POD, &self.plan.target.namespace, name).into_iter().find(is_own))
    }
}

/// Whether restarted pods come back with another template than they have, which their steps do not hold.
pub fn has_unknown_templates(plan: &Plan) -> bool {
    plan.warnings.iter().any(|it| matches!(it.code, Reason::RestartUpdates | Reason::RestartReverts))
}
