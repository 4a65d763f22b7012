//! What a Component writes into its set.
//!
//! Much of a set comes from the definition and from KubeBlocks' agent, so the live set is edited and
//! never built anew. The pod template changes only where the Component does.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::{Value, json};

use super::api::{annotation, label};
use super::catalog::Catalog;
use super::operator::Operator;
use super::parts::unmodelled;
use super::rules::is_spelling;
use super::spec::{SCHEDULING, containers_mut};
use crate::model::value::{count, entry, items, named, remove, set, set_default, text, visit_mut};
use crate::model::{Notice, Reason, Snapshot, diff};
use crate::sim::End;

/// Handed down as they are.
const COPIED: [&str; 5] = ["replicas", "offlineInstances", "ordinals", "flatInstanceOrdinal", "enableInstanceAPI"];

/// The other fields of a Component whose effect is known. The last two have none on pods.
#[rustfmt::skip]
const MODELLED: [&str; 22] = [
    "disableExporter", "serviceAccountName", "tlsConfig", "volumes",
    "annotations", "compDef", "env", "instanceUpdateStrategy", "instances", "labels",
    "parallelPodManagementConcurrency", "persistentVolumeClaimRetentionPolicy", "podUpdatePolicy", "podUpgradePolicy",
    "resources", "runtimeClassName", "schedulingPolicy", "serviceVersion", "stop", "volumeClaimTemplates",
    "services", "terminationPolicy",
];

pub struct Derivation<'a> {
    /// The whole set.
    pub set: Value,
    /// The Component spec that the set was made from.
    pub basis: &'a Value,
    pub wanted: &'a Value,
    /// Whether the set may not even have the basis yet.
    is_behind: bool,
    /// Those of the basis, and of the wanted spec.
    pub earlier: Catalog<'a>,
    pub catalog: Catalog<'a>,
    pub operator: &'a Operator,
    /// The worst outcome met so far, where the set cannot be derived in full.
    pub failure: Option<End>,
    pub warnings: Vec<Notice>,
}

/// A Component's spec without what the parameters controller has noted in `configs`.
pub fn users_own(spec: &Value) -> Cow<'_, Value> {
    let mut own = Cow::Borrowed(spec);
    let is_noted = |config: &Value| {
        let rendered = text(&config["configMap"]["name"]).ends_with(&format!("-{}", text(&config["name"])));
        config["configHash"].is_string() || (rendered && config["variables"].is_null())
    };
    if items(&spec["configs"]).iter().any(is_noted) {
        own.to_mut()["configs"] = items(&spec["configs"]).iter().filter(|config| !is_noted(config)).cloned().collect();
    }
    own
}

/// The first changed field whose effect is not known.
pub fn first_unmodelled(before: &Value, wanted: &Value) -> Option<String> {
    let changes = diff::changes_beside("", &[&COPIED[..], &MODELLED].concat(), &users_own(before), &users_own(wanted));
    changes.iter().find(|change| !is_spelling(change)).map(|change| change.path.first().to_owned())
}

impl<'a> Derivation<'a> {
    /// Brings the set from the basis to `wanted`.
    pub fn of(
        set: Value,
        [basis, wanted]: [&'a Value; 2],
        is_behind: bool,
        operator: &'a Operator,
        snapshot: &'a Snapshot,
    ) -> Self {
        let [earlier, catalog] = [basis, wanted].map(|spec| Catalog::of(text(&spec["compDef"]), snapshot));
        let (failure, warnings) = Default::default();
        let mut derivation = Self { set, basis, wanted, is_behind, earlier, catalog, operator, failure, warnings };
        derivation.run();
        derivation
    }

    fn run(&mut self) {
        self.check_replicas();
        if self.wanted["stop"] == true {
            return self.stop();
        }
        ["stop", "paused"].into_iter().for_each(|field| self.put(&[field], &Value::Null));
        COPIED.into_iter().for_each(|field| self.put(&[field], &self.wanted[field]));
        self.definition();
        self.limits();
        self.policies();
        self.metadata();
        self.scheduling();
        self.env();
        self.resources();
        self.pod_parts();
        self.version();
        if self.is_due("volumeClaimTemplates") {
            self.put(&["volumeClaimTemplates"], &self.claims(self.wanted));
        }
        if self.is_due("instances") || self.is_due("serviceVersion") {
            let templates: Value =
                items(&self.wanted["instances"]).iter().map(|template| self.template(template)).collect();
            self.put(&["instances"], &templates);
        }
    }

    pub fn note(&mut self, failure: End) {
        if self.failure.is_none() || matches!(failure, End::Rejected(_)) {
            self.failure = Some(failure);
        }
    }

    pub fn is_changed(&self, field: &str) -> bool {
        !diff::same(&self.basis[field], &self.wanted[field])
    }

    pub fn is_due(&self, field: &str) -> bool {
        self.is_behind || self.is_changed(field)
    }

    /// Writes a field of the set's spec, unless it already means the same.
    pub fn put(&mut self, path: &[&str], value: &Value) {
        let path = [&["spec"], path].concat();
        let now = path.iter().fold(&self.set, |parent, key| &parent[key]);
        if diff::changes("", now, value).iter().all(is_spelling) {
            return;
        }
        if value.is_null() {
            remove(&mut self.set, &path);
        } else {
            set(&mut self.set, &path, value.clone());
        }
    }

    fn check_replicas(&mut self) {
        let Some(replicas) = count(&self.wanted["replicas"]) else { return };
        let limit = self.catalog.field("replicasLimit");
        let (least, most) = (count(&limit["minReplicas"]).unwrap_or(1), count(&limit["maxReplicas"]).unwrap_or(16384));
        let loses_claims = !items(&self.wanted["volumeClaimTemplates"]).is_empty()
            && self.wanted["persistentVolumeClaimRetentionPolicy"]["whenScaled"] != "Retain";
        let refusal =
            |message: String| Notice::new(Reason::ReplicasLimit, message).with_hint("to run no pods, set stop: true");
        if replicas == 0 && loses_claims && least == 0 {
            self.note(End::Rejected(refusal(
                "a component with volumes scales to 0 only with whenScaled: Retain".to_owned(),
            )));
        } else if replicas == 0 && self.catalog.definition.is_none() && !loses_claims {
            self.note(End::Unknown(refusal(format!(
                "0 replicas need a replicasLimit in {}, which was not read",
                self.catalog.name
            ))));
        } else if !(least..=most).contains(&replicas) {
            let notice = refusal(format!("{} allows {least} to {most} replicas, not {replicas}", self.catalog.name));
            self.note(End::Rejected(Notice { hint: notice.hint.filter(|_| replicas == 0), ..notice }));
        }
    }

    /// While a Component is stopped, nothing else reaches its set.
    fn stop(&mut self) {
        if self.operator.traits.has_stop {
            return self.put(&["stop"], &json!(true));
        }
        self.put(&["replicas"], &json!(0));
        self.put(&["persistentVolumeClaimRetentionPolicy", "whenScaled"], &json!("Retain"));
        visit_mut(&mut self.set, "spec.instances.*.replicas", &mut |replicas| *replicas = json!(0));
    }

    fn limits(&mut self) {
        let or = |value: &Value, default: &str| if value.is_null() { json!(default) } else { value.clone() };
        self.put(&["parallelPodManagementConcurrency"], &or(&self.wanted["parallelPodManagementConcurrency"], "100%"));
        for event in ["whenScaled", "whenDeleted"] {
            let field = "persistentVolumeClaimRetentionPolicy";
            self.put(&[field, event], &or(&self.wanted[field][event], "Delete"));
        }
        let mut strategy = self.wanted["instanceUpdateStrategy"].clone();
        let running = &self.set["spec"]["instanceUpdateStrategy"]["rollingUpdate"];
        let is_trapped = running.is_object() && running["maxUnavailable"].is_null();
        if is_trapped && remove(&mut strategy, &["rollingUpdate", "maxUnavailable"]).is_some_and(|lost| lost != 1) {
            let message = "maxUnavailable is discarded, since the set already has a rollingUpdate without it";
            let hint = "remove rollingUpdate, let that reach the set, and write it again";
            self.warnings.push(Notice::new(Reason::MaxUnavailableDiscarded, message).with_hint(hint));
        }
        self.put(&["instanceUpdateStrategy"], &strategy);
    }

    /// Only the definition can say `ReCreate`, and then it wins.
    fn policies(&mut self) {
        if !self.is_due("podUpdatePolicy") && !self.is_due("podUpgradePolicy") {
            return;
        }
        let update = &self.wanted["podUpdatePolicy"];
        let upgrade = Some(&self.wanted["podUpgradePolicy"]).filter(|policy| !policy.is_null()).unwrap_or(update);
        for (field, policy) in [("podUpdatePolicy", update), ("podUpgradePolicy", upgrade)] {
            if self.set["spec"][field] != "ReCreate" {
                self.put(&[field], policy);
            }
        }
    }

    /// A label that the Component drops leaves the set, but an annotation stays.
    fn metadata(&mut self) {
        for key in self.basis["labels"].as_object().into_iter().flat_map(|labels| labels.keys()) {
            remove(&mut self.set, &["spec", "template", "metadata", "labels", key]);
        }
        for map in ["labels", "annotations"] {
            let is_due = self.is_due(map) || map == "labels";
            for (key, value) in self.wanted[map].as_object().into_iter().flatten().filter(|_| is_due) {
                set(&mut self.set, &["spec", "template", "metadata", map, key], value.clone());
            }
        }
    }

    fn scheduling(&mut self) {
        let (old, new) = (&self.basis["schedulingPolicy"], &self.wanted["schedulingPolicy"]);
        let fields = SCHEDULING.map(|field| (field, &old[field], &new[field]));
        let class = ("runtimeClassName", &self.basis["runtimeClassName"], &self.wanted["runtimeClassName"]);
        for (field, old, new) in fields.into_iter().chain([class]) {
            if !diff::same(old, new) || (self.is_behind && !new.is_null()) {
                self.put(&["template", "spec", field], new);
            }
        }
    }

    /// A Component's variables go last in every container.
    fn env(&mut self) {
        let (old, new, is_changed) = (&self.basis["env"], &self.wanted["env"], self.is_changed("env"));
        if !(is_changed || self.is_behind) {
            return;
        }
        let given = [old, new].map(|env| by_name(items(env)));
        let lacks_any = |container: &Value| {
            let present = by_name(items(&container["env"]));
            items(new).iter().any(|variable| {
                !present.get(&variable["name"]).is_some_and(|all| all.iter().any(|has| diff::same(has, variable)))
            })
        };
        for container in self.set.pointer_mut("/spec/template").into_iter().flat_map(containers_mut) {
            if is_changed || lacks_any(container) {
                let is_own = |has: &&Value| given.iter().all(|env| !env.contains_key(&has["name"]));
                let env = items(&container["env"]).iter().filter(is_own).chain(items(new)).cloned().collect();
                set(container, &["env"], env);
            }
        }
    }

    /// They replace those of the first container. CPU or memory that is left out gets a limit of 0.
    fn resources(&mut self) {
        let mut resources = self.wanted["resources"].clone();
        let is_empty = diff::same(&resources, &Value::Null);
        if !self.is_changed("resources") && (is_empty || !self.is_behind) {
            return;
        }
        if is_empty {
            let name = text(&self.set["spec"]["template"]["spec"]["containers"][0]["name"]);
            let Some(container) = self.catalog.container(name) else {
                return self.note(End::Unknown(unmodelled("resources")));
            };
            resources = container["resources"].clone();
        }
        for name in ["cpu", "memory"] {
            if resources["requests"][name].is_null() {
                set_default(&mut resources, &["limits", name], json!("0"));
            }
        }
        // A volume in memory without a size of its own has that of the container.
        let memory = ["limits", "requests"].iter().map(|bound| &resources[bound]["memory"]).find(|it| !it.is_null());
        let defined = &self.catalog.field("runtime")["volumes"];
        visit_mut(&mut self.set, "spec.template.spec.volumes.*", &mut |volume| {
            let own = named(defined, text(&volume["name"])).map_or(&Value::Null, |it| &it["emptyDir"]);
            let follows = own["medium"] == "Memory" && own["sizeLimit"].is_null();
            if let Some((limit, memory)) = volume.pointer_mut("/emptyDir/sizeLimit").filter(|_| follows).zip(memory) {
                *limit = memory.clone();
            }
        });
        if let Some(first) = self.set.pointer_mut("/spec/template/spec/containers/0") {
            set(first, &["resources"], resources);
        }
    }

    /// The settings that add a volume, a container or an account to the pod, or take one away.
    fn pod_parts(&mut self) {
        let (old, new) = (self.basis, self.wanted);
        if self.is_changed("serviceAccountName") {
            let own = json!(format!("kb-{}", text(&self.set["metadata"]["name"])));
            let name = Some(&new["serviceAccountName"]).filter(|name| !text(name).is_empty()).unwrap_or(&own);
            self.put(&["template", "spec", "serviceAccountName"], name);
        }
        if self.is_changed("volumes") {
            self.exchange("volumes", items(&old["volumes"]), items(&new["volumes"]));
        }
        let is_on = |flag: &Value| *flag == true;
        if is_on(&old["tlsConfig"]["enable"]) != is_on(&new["tlsConfig"]["enable"]) {
            let volume = [json!({"name": self.catalog.field("tls")["volumeName"], "secret": {}})];
            match (self.catalog.definition, is_on(&new["tlsConfig"]["enable"])) {
                (None, _) => self.note(End::Unknown(unmodelled("tls"))),
                (Some(definition), true) if definition["tls"].is_null() => {
                    let notice = Notice::new(Reason::InvalidSpec, format!("{} has no TLS", self.catalog.name));
                    self.note(End::Rejected(notice.with_hint("leave tls off")));
                }
                (_, true) => self.exchange("volumes", &[], &volume),
                (_, false) => self.exchange("volumes", &volume, &[]),
            }
        }
        if is_on(&old["disableExporter"]) != is_on(&new["disableExporter"]) {
            let exporter = self.catalog.container(text(&self.catalog.field("exporter")["containerName"]));
            let exporter = Vec::from_iter(exporter.cloned());
            match is_on(&new["disableExporter"]) {
                _ if self.catalog.definition.is_none() => self.note(End::Unknown(unmodelled("disableExporter"))),
                true => self.exchange("containers", &exporter, &[]),
                false => self.exchange("containers", &[], &exporter),
            }
        }
    }

    /// In a list of the pod's spec, by name.
    pub fn exchange(&mut self, list: &str, old: &[Value], new: &[Value]) {
        let list = entry(&mut self.set, &["spec", "template", "spec", list]);
        *list = exchanged(list, old, new);
    }

    /// `holder` is the Component's spec or one of its instance templates.
    fn claims(&self, holder: &Value) -> Value {
        let claim = |template: &Value| {
            let mut claim = json!({"metadata": {"name": template["name"]}, "spec": template["spec"]});
            for map in ["labels", "annotations"] {
                for (key, value) in [self.wanted, template].iter().filter_map(|it| it[map].as_object()).flatten() {
                    set(&mut claim, &["metadata", map, key], value.clone());
                }
            }
            if let Some(prefix) = template.get("persistentVolumeClaimName") {
                set(&mut claim, &["metadata", "annotations", annotation::CLAIM_PREFIX], prefix.clone());
            }
            claim
        };
        items(&holder["volumeClaimTemplates"]).iter().map(claim).collect()
    }

    fn template(&mut self, wanted: &Value) -> Value {
        let mut template = wanted.clone();
        set(&mut template, &["volumeClaimTemplates"], self.claims(wanted));
        if remove(&mut template, &["canary"]).is_some_and(|canary| canary == true) {
            set(&mut template, &["labels", label::RELEASE_PHASE], json!("canary"));
        }
        ["compDef", "serviceVersion"].iter().for_each(|field| drop(remove(&mut template, &[field])));
        match self.template_images(wanted) {
            Ok(images) => set(&mut template, &["images"], images),
            Err(failure) => self.note(failure),
        }
        template
    }
}

/// A list with `new` in the place of `old`. Items keep their places, since the order counts.
pub fn exchanged(list: &Value, old: &[Value], new: &[Value]) -> Value {
    let [present, earlier, later] = [items(list), old, new].map(by_name);
    let stays = |item: &Value| match (earlier.get(&item["name"]), later.get(&item["name"])) {
        (before, Some(after)) if before.is_none_or(|before| before[0] != after[0]) => Some(after[0].clone()),
        (Some(_), None) => None,
        _ => Some(item.clone()),
    };
    let added = new.iter().filter(|item| !present.contains_key(&item["name"]) && !earlier.contains_key(&item["name"]));
    items(list).iter().filter_map(stays).chain(added.cloned()).collect()
}

fn by_name(list: &[Value]) -> HashMap<&Value, Vec<&Value>> {
    let mut found: HashMap<_, Vec<_>> = HashMap::new();
    list.iter().for_each(|item| found.entry(&item["name"]).or_default().push(item));
    found
}
