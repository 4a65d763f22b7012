//! The OpsRequest: what each type writes into its Cluster, when it is refused, and how it stands.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::api::{OLD_OPS_REQUEST, OPS_REQUEST, annotation};
use super::parts::Part;
use crate::model::value::{count, entry, items, items_mut, named, named_mut, remove, set, text};
use crate::model::{Notice, Object, OperationView, Quantity, Reason, Snapshot, Standing, diff, hint, name_some};
use crate::sim::{Context, End};

/// Each modelled type, and where it lists its components.
const TYPES: [(&str, &str); 9] = [
    ("HorizontalScaling", "/horizontalScaling"),
    ("VerticalScaling", "/verticalScaling"),
    ("VolumeExpansion", "/volumeExpansion"),
    ("Upgrade", "/upgrade/components"),
    ("Restart", "/restart"),
    ("Stop", "/stop"),
    ("Start", "/start"),
    ("Switchover", "/switchover"),
    ("Reconfiguring", "/reconfigures"),
];
const BESIDE_PODS: [&str; 2] = ["Expose", "Backup"];
/// With no sign of a later change, a failure speaks for its Cluster for this many seconds.
const FAILURE_COUNTS: i64 = 3600;

#[derive(Clone, Copy)]
pub struct OpsRequest<'a>(pub &'a Object);

impl<'a> OpsRequest<'a> {
    /// Those of a Cluster, in the order in which they run.
    pub fn all(cluster: &Object, snapshot: &'a Snapshot) -> Vec<Self> {
        let all = [OPS_REQUEST, OLD_OPS_REQUEST].into_iter().flat_map(|kind| snapshot.list(&kind, cluster.namespace()));
        let mut own: Vec<_> = all.filter(|it| Self(it).cluster_name() == cluster.name()).map(Self).collect();
        own.sort_by_key(|it| (!it.is_stored(), &it.0.meta().creation_timestamp));
        own
    }

    pub fn spec(self) -> &'a Value {
        &self.0.value()["spec"]
    }

    pub fn cluster_name(self) -> &'a str {
        self.spec()["clusterName"].as_str().unwrap_or(text(&self.spec()["clusterRef"]))
    }

    pub fn kind(self) -> &'a str {
        text(&self.spec()["type"])
    }

    pub fn phase(self) -> &'a str {
        text(&self.0.value()["status"]["phase"])
    }

    pub fn is_stored(self) -> bool {
        !self.0.is_manifest() || !self.phase().is_empty()
    }

    pub fn has_ended(self) -> bool {
        matches!(self.phase(), "Succeed" | "Failed" | "Cancelled" | "Aborted")
    }

    /// Whether it has yet to make its change.
    pub fn is_due(self) -> bool {
        matches!(self.phase(), "" | "Pending" | "Creating") && self.spec()["cancel"] != true && !self.0.is_terminating()
    }

    pub fn touches_no_pod(self) -> bool {
        BESIDE_PODS.contains(&self.kind())
    }

    fn entries(self) -> Option<&'a [Value]> {
        let (_, list) = TYPES.iter().find(|(kind, _)| *kind == self.kind())?;
        Some(self.spec().pointer(list).map(items).unwrap_or_default())
    }

    /// What it asks of this part, if it is of this type.
    pub fn asks(self, kind: &str, part: &Part) -> impl Iterator<Item = &'a Value> {
        let entries = self.entries().filter(|_| self.kind() == kind).unwrap_or_default();
        entries.iter().filter(|it| it["componentName"] == part.role || it["componentObjectName"] == part.name)
    }

    /// One that names no part of the Cluster concerns all.
    pub fn concerns(self, part: &Part, parts: &[Part]) -> bool {
        let names = |part| self.asks(self.kind(), part).next().is_some();
        names(part) || !parts.iter().any(names)
    }

    /// Why KubeBlocks refuses it for the state that the Cluster is in. Behind another request it waits instead.
    pub fn refusal_in(self, phase: &str) -> Option<Notice> {
        let waits = count(&self.spec()["preConditionDeadlineSeconds"]).is_some_and(|seconds| seconds > 0);
        let is_forced = self.spec()["force"] == true;
        let (is_refused, hint) = match (self.kind(), phase) {
            ("Start" | "VolumeExpansion" | "Expose" | "Backup", _) => return None,
            (kind, "Stopped") => (!is_forced || kind == "HorizontalScaling", "start it first"),
            ("Stop" | "Reconfiguring", "Updating") => return None,
            (_, "Updating" | "Creating" | "Starting" | "Stopping") => {
                (!is_forced && !waits, "wait for the rollout, or give the request a preConditionDeadlineSeconds")
            }
            _ => return None,
        };
        let message = format!("KubeBlocks refuses {} while its Cluster is {phase}", self.0);
        is_refused.then(|| Notice::new(Reason::OperationRefused, message).with_hint(hint))
    }

    /// Makes its change in the Cluster's spec. `parts` are those of the Cluster before it.
    pub fn apply(self, cluster: &mut Value, parts: &[Part]) -> Result<(), End> {
        if self.0.is(&OLD_OPS_REQUEST) {
            let notice = Notice::new(Reason::InvalidSpec, format!("{} has the API of KubeBlocks 0.9", self.0));
            return Err(End::Rejected(
                notice.with_hint(format!("change its apiVersion to {}", OPS_REQUEST.api_version("v1alpha1"))),
            ));
        }
        let Some(entries) = self.entries() else {
            let message = format!("what {} of the type {:?} does to the pods is not modelled", self.0, self.kind());
            return if self.touches_no_pod() {
                Ok(())
            } else {
                Err(End::Unknown(Notice::new(Reason::KindNotModelled, message)))
            };
        };
        let is_switch = matches!(self.kind(), "Stop" | "Start");
        let everyone: Vec<_> = parts.iter().map(|part| json!({"componentName": part.role})).collect();
        if entries.is_empty() && !is_switch {
            return Err(self.refused("it lists no component"));
        }
        for asked in if entries.is_empty() { &everyone } else { entries } {
            let of_object = parts.iter().find(|part| asked["componentObjectName"] == part.name);
            let name = of_object.map_or(text(&asked["componentName"]), |part| &part.role);
            let spec = entry(cluster, &["spec"]);
            let is_sharding = named(&spec["shardings"], name).is_some();
            let list = spec.get_mut(if is_sharding { "shardings" } else { "componentSpecs" });
            let own: Vec<_> = parts.iter().filter(|part| part.role == name).collect();
            match list.and_then(|list| named_mut(list, name)) {
                Some(sharding) if is_sharding && self.kind() == "HorizontalScaling" && !asked["shards"].is_null() => {
                    set(sharding, &["shards"], asked["shards"].clone());
                }
                Some(found) => {
                    let fields = if is_sharding { entry(found, &["template"]) } else { found };
                    self.change(fields, asked, &own).map_err(|why| self.refused(&why))?;
                }
                None if is_switch => {}
                None => {
                    let roles: std::collections::BTreeSet<_> = parts.iter().map(|part| &part.role).collect();
                    return Err(
                        self.refused(&format!("the Cluster has no component {name:?}, only {}", name_some(roles)))
                    );
                }
            }
        }
        Ok(())
    }

    pub fn refused(self, why: &str) -> End {
        End::Rejected(Notice::new(Reason::OperationRefused, format!("KubeBlocks refuses {}: {why}", self.0)))
    }

    fn change(self, fields: &mut Value, asked: &Value, parts: &[&Part]) -> Result<(), String> {
        let status = &self.0.value()["status"];
        match self.kind() {
            "HorizontalScaling" => {
                // One that is being carried out may have written already, and counts from what it found.
                let found = &status["lastConfiguration"]["components"][text(&asked["componentName"])];
                for field in ["replicas", "instances", "offlineInstances"].iter().filter(|_| self.phase() == "Creating")
                {
                    found["replicas"].is_number().then(|| set(fields, &[field], found[field].clone()));
                }
                scale(fields, asked, parts)?;
            }
            "VerticalScaling" => {
                resize(fields, asked)?;
                for template in items(&asked["instances"]) {
                    resize(template_in(fields, text(&template["name"]))?, template)?;
                }
            }
            "VolumeExpansion" => {
                for claim in items(&asked["volumeClaimTemplates"]) {
                    expand(fields, text(&claim["name"]), &claim["storage"])?;
                }
            }
            "Upgrade" => {
                for (given, field) in
                    [("componentDefinitionName", "componentDef"), ("serviceVersion", "serviceVersion")]
                {
                    asked[given].as_str().into_iter().for_each(|value| set(fields, &[field], json!(value)));
                }
            }
            "Restart" => {
                let stamp =
                    status["startTimestamp"].as_str().map_or(format!("(the start of {})", self.0), str::to_owned);
                set(fields, &["annotations", annotation::RESTART], json!(stamp));
            }
            "Stop" => set(fields, &["stop"], json!(true)),
            "Start" => drop(remove(fields, &["stop"])),
            _ => {}
        }
        Ok(())
    }

    pub fn view(self, cluster: &Object, parts: &[Part], is_last: bool, cx: Context) -> OperationView {
        let (request, status) = (self.0, &self.0.value()["status"]);
        let details =
            status["components"].as_object().into_iter().flatten().flat_map(|(_, it)| items(&it["progressDetails"]));
        let failed = details.filter(|detail| detail["status"] == "Failed").take(1);
        let said = failed.chain(items(&status["conditions"]).last()).next().map_or("", |it| text(&it["message"]));
        let progress = text(&status["progress"]).to_owned();
        let dismissal = hint::kubectl("delete opsrequest", request.namespace()).arg(request.name());
        let (standing, notice) = match self.phase() {
            "Succeed" => (Standing::Succeeded, None),
            "Failed" | "Cancelled" | "Aborted" => {
                let message = format!("{request} ({}) is {}: {said}", self.kind(), self.phase());
                let notice =
                    Notice::new(Reason::OperationFailed, message).with_hint(format!("to dismiss it: {dismissal}"));
                let counts =
                    is_last && self.phase() == "Failed" && !self.touches_no_pod() && !self.is_overtaken(cluster, cx);
                (if counts { Standing::Failed } else { Standing::FailedEarlier }, Some(notice))
            }
            _ if !self.is_due() && self.is_undone(cluster, parts) => {
                let message =
                    format!("{request} still runs and holds up later requests, though its change was taken back");
                (Standing::Abandoned, Some(Notice::new(Reason::OpsRequestRunning, message).with_hint(dismissal)))
            }
            phase => {
                let phase = if phase.is_empty() { "not taken up yet" } else { phase };
                let detail =
                    if progress.contains(char::is_numeric) { format!(", {progress} done") } else { String::new() };
                let message = format!("waiting for {request} ({}), which is {phase}{detail}", self.kind());
                let describe = hint::kubectl("describe opsrequest", request.namespace()).arg(request.name());
                let standing = match self.entries() {
                    _ if self.touches_no_pod() => Standing::Beside,
                    _ if self.is_due() => Standing::Due,
                    Some(_) => Standing::Running,
                    None => Standing::Slow,
                };
                (standing, Some(Notice::new(Reason::OperationRunning, message).with_hint(describe)))
            }
        };
        let (kind, phase) = (self.kind().to_owned(), self.phase().to_owned());
        OperationView { request: request.reference(), r#type: kind, phase, progress, standing, notice }
    }

    /// Whether the Cluster no longer has what this request wrote.
    fn is_undone(self, cluster: &Object, parts: &[Part]) -> bool {
        let mut again = cluster.to_value();
        let is_later = self.0.value()["status"]["clusterGeneration"].as_i64() < Some(cluster.meta().generation);
        let is_lost = |change: &diff::FieldChange| !change.path.ends_with("componentDef") && *change.to != "";
        is_later
            && matches!(self.kind(), "Upgrade" | "VerticalScaling" | "VolumeExpansion" | "Stop" | "Start")
            && self.apply(&mut again, parts).is_ok()
            && diff::changes("", &cluster.value()["spec"], &again["spec"]).iter().any(is_lost)
    }

    /// Whether the Cluster has been changed since this request ended.
    fn is_overtaken(self, cluster: &Object, cx: Context) -> bool {
        let status = &self.0.value()["status"];
        let second = |time: &Value| text(time).parse::<Timestamp>().ok().map(Timestamp::as_second);
        let Some(ended) = second(&status["completionTimestamp"]) else { return false };
        let writers = items(&cluster.value()["metadata"]["managedFields"]).iter();
        let writes = writers.filter(|it| it["fieldsV1"]["f:spec"].is_object()).map(|it| &it["time"]);
        let generation = status["clusterGeneration"].as_i64().filter(|generation| *generation > 0);
        generation.is_some_and(|generation| generation < cluster.meta().generation)
            || writes.filter_map(second).any(|written| written > ended + 1)
            || cx.now.is_some_and(|now| now.as_second() - ended > FAILURE_COUNTS)
    }
}

fn template_in<'v>(fields: &'v mut Value, name: &str) -> Result<&'v mut Value, String> {
    let found = fields.get_mut("instances").and_then(|templates| named_mut(templates, name));
    found.ok_or_else(|| format!("there is no instance template {name:?}"))
}

/// Names imply the counts that are not given.
fn scale(fields: &mut Value, asked: &Value, parts: &[&Part]) -> Result<(), String> {
    if !asked["shards"].is_null() {
        return Err("only a sharding has shards".to_owned());
    }
    let sides = [("scaleIn", "onlineInstancesToOffline", true), ("scaleOut", "offlineInstancesToOnline", false)];
    for (side, names, is_in) in sides.map(|(side, names, is_in)| (&asked[side], items(&asked[side][names]), is_in)) {
        let mut offline = items(&fields["offlineInstances"]).to_vec();
        for name in names {
            let is_member = parts.iter().any(|part| part.is_unnamed || part.has_member(text(name)));
            if offline.contains(name) == is_in || (is_in && !is_member) {
                return Err(format!("{name} is no {} instance", if is_in { "online" } else { "offline" }));
            }
            if is_in { offline.push(name.clone()) } else { offline.retain(|listed| listed != name) }
        }
        let change = |holder: &mut Value, by: usize| {
            let had = count(&holder["replicas"]).unwrap_or(1);
            let now = if is_in { had.checked_sub(by) } else { had.checked_add(by) };
            now.map(|now| set(holder, &["replicas"], json!(now))).ok_or(format!("it removes {by} of {had} replicas"))
        };
        for given in items(&side["instances"]) {
            template_in(fields, text(&given["name"]))?;
        }
        let (mut implied, mut plain) = (0, names.len());
        for template in fields.get_mut("instances").map(items_mut).unwrap_or_default() {
            let prefixes: Vec<_> =
                parts.iter().map(|part| format!("{}-{}", part.name, text(&template["name"]))).collect();
            let is_its =
                |name: &&Value| text(name).rsplit_once('-').is_some_and(|(it, _)| prefixes.iter().any(|own| own == it));
            let own = names.iter().filter(is_its).count();
            let given = named(&side["instances"], text(&template["name"])).and_then(|it| count(&it["replicaChanges"]));
            change(template, given.unwrap_or(own))?;
            (implied, plain) = (implied + given.unwrap_or(own), plain - own);
        }
        let added = items(&side["newInstances"]);
        implied += plain + added.iter().map(|it| count(&it["replicas"]).unwrap_or(1)).sum::<usize>();
        if !added.is_empty() {
            set(fields, &["instances"], [items(&fields["instances"]), added].concat().into());
        }
        let by = count(&side["replicaChanges"]).unwrap_or(implied);
        if by < implied {
            return Err(format!("it names {implied} instances, and replicaChanges is {by}"));
        }
        change(fields, by)?;
        (!names.is_empty()).then(|| set(fields, &["offlineInstances"], offline.into()));
    }
    Ok(())
}

/// The request's resources replace all of the holder's.
fn resize(holder: &mut Value, asked: &Value) -> Result<(), String> {
    let amounts = || ["requests", "limits"].iter().filter_map(|bound| asked[bound].as_object()).flatten();
    for (name, amount) in amounts() {
        if !(name == "cpu" || name == "memory" || name.starts_with("hugepages-")) {
            return Err(format!("it takes cpu, memory and huge pages, not {name}"));
        }
        Quantity::from_value(amount).ok_or(format!("{amount} is no quantity"))?;
        let [request, limit] = ["requests", "limits"].map(|bound| Quantity::from_value(&asked[bound][name]));
        if limit.is_some() && request > limit {
            return Err(format!("its request for {name} is above its limit"));
        }
    }
    if amounts().next().is_some() {
        set(holder, &["resources"], json!({"requests": asked["requests"], "limits": asked["limits"]}));
    }
    Ok(())
}

pub fn expand(fields: &mut Value, claim: &str, size: &Value) -> Result<(), String> {
    Quantity::from_value(size).ok_or(format!("{size} is no quantity"))?;
    let names = name_some(items(&fields["volumeClaimTemplates"]).iter().map(|it| text(&it["name"])));
    let found = fields.get_mut("volumeClaimTemplates").and_then(|templates| named_mut(templates, claim));
    let others = if names.is_empty() { String::new() } else { format!(", only {names}") };
    let found = found.ok_or(format!("there is no claim template {claim:?}{others}"))?;
    set(found, &["spec", "resources", "requests", "storage"], size.clone());
    Ok(())
}
