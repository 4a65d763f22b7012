//! The nodes of a cluster and what is on them, as new pods are placed and old ones go.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use serde_json::Value;

use super::Case;
use super::lanes::PodId;
use super::placement::{Labels, Node, Occupant, Port, Term};
use super::replay::Door;
use super::shape::Shape;
use crate::model::{Object, Quantity, ResourceList};

/// What a claim demands of the node of its pod.
#[derive(Default)]
pub struct Attachment {
    /// A `NodeSelector`, or null.
    pub nodes: Value,
    /// `ReadWriteOncePod`.
    pub is_exclusive: bool,
}

/// By namespace and name.
pub type Attachments = HashMap<(String, String), Attachment>;

/// What a pod takes of its node, and of the room for others.
#[derive(Default)]
struct Load {
    requests: ResourceList,
    ports: Vec<Port>,
    /// The positions of the terms that select it.
    selected_by: Vec<usize>,
    /// Those of its own anti-affinity.
    repels: Vec<usize>,
    /// Its claims that one pod alone may use.
    exclusive: Vec<(String, String)>,
}

/// What holds for every pod of one shape.
struct Demands {
    load: Rc<Load>,
    attracted_by: Vec<usize>,
    /// By node.
    objections: Vec<Option<String>>,
}

/// How many pods a term selects, and how many have it as their anti-affinity, in each topology domain.
#[derive(Clone, Default)]
struct Tally {
    selected: HashMap<String, usize>,
    repelling: HashMap<String, usize>,
}

#[derive(Clone)]
pub struct Nodes<'a> {
    case: &'a Case<'a>,
    nodes: &'a [Node],
    attachments: &'a Attachments,
    terms: Rc<Vec<Term>>,
    demands: Rc<HashMap<*const Shape, Demands>>,
    /// By node.
    free: Vec<ResourceList>,
    ports: Vec<Vec<Port>>,
    tallies: Vec<Tally>,
    taken: HashMap<(String, String), usize>,
    placed: HashMap<PodId, (usize, Rc<Load>)>,
    /// Of the pods on the nodes.
    pub lowest_priority: i64,
}

impl<'a> Nodes<'a> {
    pub fn new(nodes: &'a [Node], pods: &[Object], attachments: &'a Attachments, case: &'a Case<'a>) -> Self {
        let shapes: Vec<_> = case.lanes.all.iter().flat_map(|lane| case.lanes.shapes(lane)).map(|(_, it)| it).collect();
        let places: HashMap<_, _> = nodes.iter().map(|node| node.object.name()).zip(0..).collect();
        let read =
            pods.iter().filter(|pod| !pod.is_terminating()).filter_map(|pod| Some((pod, Occupant::of_pod(pod)?)));
        let bound: Vec<_> = read.filter_map(|(pod, it)| Some((pod, *places.get(it.node_name.as_str())?, it))).collect();

        // Only the terms that a new pod has, or that select one, can keep it off a node.
        let own = |it: &Shape, kind: &str| Term::all(&it.spec["affinity"][kind], &it.namespace, &it.labels);
        let of_new = shapes.iter().flat_map(|it| [own(it, "podAffinity"), own(it, "podAntiAffinity")].concat());
        let of_old = bound.iter().flat_map(|(pod, _, it)| it.anti_affinity(pod.namespace(), &pod.meta().labels));
        let of_old = of_old.filter(|term| shapes.iter().any(|it| term.matches(&it.namespace, &it.labels)));
        let mut terms = Vec::new();
        of_new.chain(of_old).for_each(|term| terms.extend((!terms.contains(&term)).then_some(term)));

        let positions = |own: Vec<Term>| own.iter().filter_map(|own| terms.iter().position(|it| it == own)).collect();
        let load = |pod: &Occupant, namespace: &str, labels: &Labels| {
            let mut requests = pod.requests();
            requests.put("pods", Quantity::ONE);
            let claims =
                pod.claims().filter(|_| !attachments.is_empty()).map(|it| (namespace.to_owned(), it.to_owned()));
            Rc::new(Load {
                requests,
                ports: pod.host_ports(),
                selected_by: (0..terms.len()).filter(|&at| terms[at].matches(namespace, labels)).collect(),
                repels: positions(pod.anti_affinity(namespace, labels)),
                exclusive: claims.filter(|claim| attachments.get(claim).is_some_and(|it| it.is_exclusive)).collect(),
            })
        };
        let demands = |shape: &Shape| Demands {
            load: load(&Occupant::of_spec(&shape.spec), &shape.namespace, &shape.labels),
            attracted_by: positions(own(shape, "podAffinity")),
            objections: nodes.iter().map(|node| node.objection(&shape.spec)).collect(),
        };
        let mut own = Self {
            case,
            nodes,
            attachments,
            terms: Rc::new(terms.clone()),
            demands: Rc::new(shapes.iter().map(|shape| (Rc::as_ptr(shape), demands(shape))).collect()),
            free: nodes.iter().map(|node| node.allocatable.clone()).collect(),
            ports: vec![Vec::new(); nodes.len()],
            tallies: vec![Tally::default(); terms.len()],
            taken: HashMap::new(),
            placed: HashMap::new(),
            lowest_priority: bound.iter().map(|(.., pod)| pod.priority).min().unwrap_or(i64::MAX),
        };
        let touched = case.lanes.pods.iter().enumerate();
        let touched: HashMap<_, _> = touched.filter_map(|(id, it)| Some((key(it.stored.as_ref()?), id))).collect();
        for (pod, node, occupant) in &bound {
            let load = load(occupant, pod.namespace(), &pod.meta().labels);
            own.occupy(*node, &load);
            own.placed.extend(touched.get(&key(pod)).map(|&id| (id, (*node, load))));
        }
        own
    }

    fn occupy(&mut self, node: usize, load: &Load) {
        self.free[node] -= &load.requests;
        self.ports[node].extend_from_slice(&load.ports);
        self.count(node, load, |count| *count += 1);
    }

    fn vacate(&mut self, node: usize, load: &Load) {
        self.free[node] += &load.requests;
        self.ports[node].retain(|port| !load.ports.contains(port));
        self.count(node, load, |count| *count = count.saturating_sub(1));
    }

    fn count(&mut self, node: usize, load: &Load, change: fn(&mut usize)) {
        let domain = |term: usize| Some((term, self.nodes[node].label(&self.terms[term].topology_key)?.to_owned()));
        for (term, domain) in load.selected_by.iter().copied().filter_map(domain) {
            change(self.tallies[term].selected.entry(domain).or_default());
        }
        for (term, domain) in load.repels.iter().copied().filter_map(domain) {
            change(self.tallies[term].repelling.entry(domain).or_default());
        }
        load.exclusive.iter().for_each(|claim| change(self.taken.entry(claim.clone()).or_default()));
    }

    /// Why a node does not take a pod now.
    fn obstacle<'d>(&self, at: usize, demands: &'d Demands, volumes: &[&Value]) -> Option<Obstacle<'d>> {
        let (node, load) = (&self.nodes[at], &demands.load);
        let has = |term: usize, of: fn(&Tally) -> &HashMap<String, usize>| {
            let domain = node.label(&self.terms[term].topology_key);
            domain.and_then(|domain| of(&self.tallies[term]).get(domain)).is_some_and(|count| *count > 0)
        };
        // The first of some pods that attract each other may go anywhere.
        let is_first =
            |term: &usize| load.selected_by.contains(term) && self.tallies[*term].selected.values().all(|it| *it == 0);
        let is_attracted = |&term: &usize| {
            has(term, |it| &it.selected)
                || (node.label(&self.terms[term].topology_key).is_some() && demands.attracted_by.iter().all(is_first))
        };
        let is_used = |port: &&Port| self.ports[at].iter().any(|other| port.clashes_with(other));
        Some(if let Some(objection) = &demands.objections[at] {
            Obstacle::Other(objection)
        } else if !volumes.iter().all(|selector| node.satisfies(selector)) {
            Obstacle::Other("out of reach of its volume")
        } else if load.exclusive.iter().any(|claim| self.taken.get(claim) > Some(&0)) {
            Obstacle::Other("while another pod has its ReadWriteOncePod claim")
        } else if let Some(port) = load.ports.iter().find(is_used) {
            Obstacle::Port(port.host_port)
        } else if let Some((name, _)) = load.requests.positive().find(|&(name, asked)| asked > self.free[at].get(name))
        {
            Obstacle::Short(name)
        } else if load.repels.iter().any(|&term| has(term, |it| &it.selected))
            || load.selected_by.iter().any(|&term| has(term, |it| &it.repelling))
        {
            Obstacle::Other("ruled out by pod anti-affinity")
        } else if !demands.attracted_by.iter().all(is_attracted) {
            Obstacle::Other("outside its pod affinity")
        } else {
            return None;
        })
    }

    /// The default scheduler prefers the node with the largest share of its CPU and memory left.
    fn score(&self, at: usize, load: &Load) -> i64 {
        let left = |name: &str| {
            let (free, all) = (self.free[at].get(name) - load.requests.get(name), self.nodes[at].allocatable.get(name));
            (free.millis() as f64 / all.millis().max(1) as f64 * 1e6) as i64
        };
        left("cpu") + left("memory")
    }

    fn explain(&self, obstacles: &[(usize, Obstacle)], load: &Load) -> String {
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        obstacles.iter().for_each(|(node, obstacle)| alike.entry(obstacle).or_default().push(*node));
        let words = alike.into_iter().map(|(obstacle, nodes)| match *obstacle {
            Obstacle::Short("pods") => format!("{} with no pod slot left", nodes.len()),
            Obstacle::Short(name) => {
                let most = nodes.iter().map(|&at| self.free[at].get(name)).fold(Quantity::default(), Quantity::max);
                let [asked, most] = [load.requests.get(name), most].map(|amount| amount.of(name));
                format!("{} short of {name} (it asks for {asked}, and the most free is {most})", nodes.len())
            }
            Obstacle::Port(port) => format!("{} with host port {port} in use", nodes.len()),
            Obstacle::Other(words) => format!("{} {words}", nodes.len()),
        });
        crate::model::name_some(words)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Obstacle<'a> {
    Short(&'a str),
    Port(i64),
    Other(&'a str),
}

fn key(pod: &Object) -> (&str, &str) {
    (pod.namespace(), pod.name())
}

impl Door for Nodes<'_> {
    /// What stands in the way on each node.
    type Refusal = String;

    fn admit(&mut self, id: PodId, _: usize) -> Result<(), String> {
        let (pod, all) = (&self.case.lanes.pods[id], self.demands.clone());
        let (shape, attachments) = (pod.shape(), self.attachments);
        let Some(demands) = all.get(&Rc::as_ptr(shape)) else { return Ok(()) };
        let claims = pod.claims.iter().map(|claim| claim.name.as_str()).chain(shape.named_claims());
        let volumes = claims.filter_map(|claim| attachments.get(&(shape.namespace.clone(), claim.to_owned())));
        let volumes: Vec<_> = volumes.map(|volume| &volume.nodes).collect();
        let old = pod.resizes.and_then(|old| self.placed.get(&old).cloned());
        old.iter().for_each(|(node, load)| self.vacate(*node, load));
        let candidates = old.as_ref().map_or(0..self.nodes.len(), |(node, _)| *node..node + 1);
        // A resize asks its node for resources alone.
        let obstacle =
            |at| self.obstacle(at, demands, &volumes).filter(|it| old.is_none() || matches!(it, Obstacle::Short(_)));
        let fitting = candidates.clone().filter(|&at| obstacle(at).is_none());
        let Some(node) = fitting.max_by_key(|&at| self.score(at, &demands.load)) else {
            let why =
                self.explain(&Vec::from_iter(candidates.filter_map(|at| Some((at, obstacle(at)?)))), &demands.load);
            old.iter().for_each(|(node, load)| self.occupy(*node, load));
            return Err(why);
        };
        self.occupy(node, &demands.load);
        self.placed.insert(id, (node, demands.load.clone()));
        Ok(())
    }

    fn release(&mut self, pod: PodId, _: usize) {
        if let Some((node, load)) = self.placed.remove(&pod) {
            self.vacate(node, &load);
        }
    }
}
