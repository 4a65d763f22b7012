//! The scheduler's rules for one pod and one node.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::model::value::{items, text};
use crate::model::{Object, PodResources, ResourceList, Selector};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub type Labels = BTreeMap<String, String>;

/// The fields of a pod that bear on its neighbours. There may be a hundred thousand, so no more is parsed.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Occupant {
    pub node_name: String,
    host_network: bool,
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    resources: Option<Value>,
    overhead: Option<Value>,
    affinity: Option<Affinity>,
    volumes: Vec<Volume>,
    pub priority: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    resources: Value,
    restart_policy: Option<String>,
    ports: Option<Vec<Port>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    pod_anti_affinity: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    persistent_volume_claim: Value,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Port {
    pub host_port: i64,
    container_port: i64,
    #[serde(rename = "hostIP")]
    host_ip: String,
    protocol: String,
}

impl Port {
    pub fn clashes_with(&self, other: &Self) -> bool {
        let is_any = |port: &Self| matches!(port.host_ip.as_str(), "" | "0.0.0.0");
        let protocol = |port: &Self| port.protocol.replace("TCP", "");
        (self.host_port, protocol(self)) == (other.host_port, protocol(other))
            && (is_any(self) || is_any(other) || self.host_ip == other.host_ip)
    }
}

impl Occupant {
    /// Nothing for a pod that has ended.
    pub fn of_pod(pod: &Object) -> Option<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Status {
            phase: String,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Fields {
            spec: Occupant,
            status: Status,
        }
        let Fields { spec, status } = pod.parse().ok()?;
        (!matches!(status.phase.as_str(), "Failed" | "Succeeded")).then_some(spec)
    }

    pub fn of_spec(spec: &Value) -> Self {
        let mut spec = spec.clone();
        spec.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, field| !field.is_null()));
        Self::deserialize(spec).unwrap_or_default()
    }

    pub fn requests(&self) -> ResourceList {
        let init = self.init_containers.iter().map(|it| (&it.resources, it.restart_policy.is_some())).collect();
        let containers = self.containers.iter().map(|it| &it.resources).collect();
        let (pod_level, overhead) = (self.resources.as_ref(), self.overhead.as_ref());
        PodResources { containers, init_containers: init, pod_level, overhead }.requests()
    }

    pub fn host_ports(&self) -> Vec<Port> {
        let sidecars = self.init_containers.iter().filter(|it| it.restart_policy.is_some());
        let ports = self.containers.iter().chain(sidecars).flat_map(|it| it.ports.iter().flatten());
        let bound = |port: &Port| if self.host_network { port.container_port } else { port.host_port };
        ports
            .filter(|it| bound(it) > 0)
            .map(|it| Port { host_port: bound(it), container_port: 0, ..it.clone() })
            .collect()
    }

    pub fn claims(&self) -> impl Iterator<Item = &str> {
        self.volumes.iter().filter_map(|volume| volume.persistent_volume_claim["claimName"].as_str())
    }

    pub fn anti_affinity(&self, namespace: &str, labels: &Labels) -> Vec<Term> {
        self.affinity.as_ref().map(|it| Term::all(&it.pod_anti_affinity, namespace, labels)).unwrap_or_default()
    }
}

/// A required term of pod affinity or anti-affinity.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Term {
    selector: Selector,
    /// Nothing for all.
    namespaces: Option<Vec<String>>,
    pub topology_key: String,
}

impl Term {
    /// Leaves out those that select namespaces by label.
    pub fn all(affinity: &Value, namespace: &str, labels: &Labels) -> Vec<Self> {
        let read = |term: &Value| {
            let mut selector = Selector::from_value(&term["labelSelector"])?;
            for (key, value) in items(&term["matchLabelKeys"]).iter().filter_map(|key| labels.get_key_value(text(key)))
            {
                selector = selector.and_in(key, [value]);
            }
            let listed: Vec<_> = items(&term["namespaces"]).iter().map(|it| text(it).to_owned()).collect();
            let namespaces = match Selector::from_value(&term["namespaceSelector"]) {
                Some(all) if all.is_empty() => None,
                Some(_) => return None,
                None => Some(if listed.is_empty() { vec![namespace.to_owned()] } else { listed }),
            };
            Some(Self { selector, namespaces, topology_key: text(&term["topologyKey"]).to_owned() })
        };
        items(&affinity[REQUIRED]).iter().filter(|term| is_judged(term)).filter_map(read).collect()
    }

    pub fn matches(&self, namespace: &str, labels: &Labels) -> bool {
        self.namespaces.as_ref().is_none_or(|all| all.iter().any(|it| it == namespace)) && self.selector.matches(labels)
    }
}

fn is_judged(term: &Value) -> bool {
    Selector::from_value(&term["namespaceSelector"]).is_none_or(|it| it.is_empty())
        && items(&term["mismatchLabelKeys"]).is_empty()
}

/// The constraints of a pod spec that these rules leave out.
pub fn unjudged(spec: &Value) -> Vec<String> {
    let terms = ["podAffinity", "podAntiAffinity"].map(|kind| items(&spec["affinity"][kind][REQUIRED])).concat();
    let scheduler = text(&spec["schedulerName"]);
    let is_hard = |it: &Value| it["whenUnsatisfiable"] != "ScheduleAnyway";
    let all = [
        (items(&spec["topologySpreadConstraints"]).iter().any(is_hard), "topologySpreadConstraints".to_owned()),
        (!items(&spec["resourceClaims"]).is_empty(), "resourceClaims".to_owned()),
        (!items(&spec["schedulingGates"]).is_empty(), "schedulingGates".to_owned()),
        (!terms.iter().all(is_judged), "affinity by namespaceSelector or mismatchLabelKeys".to_owned()),
        (!matches!(scheduler, "" | "default-scheduler"), format!("the rules of the scheduler {scheduler}")),
    ];
    all.into_iter().filter_map(|(applies, what)| applies.then_some(what)).collect()
}

pub struct Node {
    pub object: Object,
    pub allocatable: ResourceList,
    taints: Vec<Value>,
}

impl Node {
    pub fn read(object: &Object) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Status {
            allocatable: Value,
            capacity: Value,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Fields {
            spec: Value,
            status: Status,
        }
        let Fields { spec, status } = object.parse().unwrap_or_default();
        let mut taints = items(&spec["taints"]).to_vec();
        taints.retain(|taint| taint["effect"] != "PreferNoSchedule");
        let cordon = serde_json::json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"});
        taints.extend((spec["unschedulable"] == true).then_some(cordon));
        let allocatable = if status.allocatable.is_null() { &status.capacity } else { &status.allocatable };
        Self { object: object.clone(), allocatable: ResourceList::read(allocatable), taints }
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.object.label(key)
    }

    /// Why it takes no pod with this spec, however empty it is. Completes "N nodes ...".
    pub fn objection(&self, spec: &Value) -> Option<String> {
        let mut selector = spec["nodeSelector"].as_object().into_iter().flatten();
        let pinned = text(&spec["nodeName"]);
        if !selector.all(|(key, value)| self.label(key) == value.as_str())
            || !self.satisfies(&spec["affinity"]["nodeAffinity"][REQUIRED])
            || !(pinned.is_empty() || pinned == self.object.name())
        {
            return Some("outside its node selector or affinity".to_owned());
        }
        let binds = |taint: &&Value| pinned.is_empty() || taint["effect"] == "NoExecute";
        let is_borne = |taint: &Value| items(&spec["tolerations"]).iter().any(|it| tolerates(it, taint));
        Some(match text(&self.taints.iter().filter(binds).find(|taint| !is_borne(taint))?["key"]) {
            "node.kubernetes.io/unschedulable" => "cordoned".to_owned(),
            key => format!("with the taint {key}"),
        })
    }

    /// Whether it meets a `NodeSelector`, or that is absent.
    pub fn satisfies(&self, selector: &Value) -> bool {
        let meets = |term: &Value| {
            let (labels, fields) = (items(&term["matchExpressions"]), items(&term["matchFields"]));
            !(labels.is_empty() && fields.is_empty())
                && labels.iter().all(|it| holds(it, self.label(text(&it["key"]))))
                && fields.iter().all(|it| holds(it, Some(self.object.name())))
        };
        selector.is_null() || items(&selector["nodeSelectorTerms"]).iter().any(meets)
    }
}

fn holds(requirement: &Value, value: Option<&str>) -> bool {
    let is_listed = || items(&requirement["values"]).iter().any(|it| it.as_str() == value);
    let numbers = || value?.parse::<i64>().ok().zip(text(&requirement["values"][0]).parse::<i64>().ok());
    match text(&requirement["operator"]) {
        "In" => is_listed(),
        "NotIn" => !is_listed(),
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers().is_some_and(|(has, bound)| has > bound),
        "Lt" => numbers().is_some_and(|(has, bound)| has < bound),
        _ => false,
    }
}

fn tolerates(toleration: &Value, taint: &Value) -> bool {
    let covers = |field: &str| text(&toleration[field]).is_empty() || toleration[field] == taint[field];
    covers("effect")
        && covers("key")
        && (toleration["operator"] == "Exists" || text(&toleration["value"]) == text(&taint["value"]))
}
