//! What a Component writes into its set.
//!
//! Much of a set comes from the definition and from KubeBlocks' agent, so the live set is edited and
//! never built anew. The pod template changes only where the Component does.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::api::{DEFINITION, VERSION, annotation, label};
use super::mutable::same_image;
use super::operator::Operator;
use super::parts::unmodelled;
use super::rules::is_spelling;
use super::spec::{SCHEDULING, containers_mut};
use crate::model::value::{count, items, named, remove, set, set_default, text, visit_mut};
use crate::model::{Notice, Object, Overrides, Query, Reason, Selector, Snapshot, diff, name_some};
use crate::sim::End;

/// Handed down as they are.
const COPIED: [&str; 5] = ["replicas", "offlineInstances", "ordinals", "flatInstanceOrdinal", "enableInstanceAPI"];

/// The other fields of a Component whose effect is known. The last two have none on pods.
#[rustfmt::skip]
const MODELLED: [&str; 18] = [
    "annotations", "compDef", "env", "instanceUpdateStrategy", "instances", "labels",
    "parallelPodManagementConcurrency", "persistentVolumeClaimRetentionPolicy", "podUpdatePolicy", "podUpgradePolicy",
    "resources", "runtimeClassName", "schedulingPolicy", "serviceVersion", "stop", "volumeClaimTemplates",
    "services", "terminationPolicy",
];

pub struct Derivation<'a> {
    /// The whole set.
    pub set: Value,
    /// The Component spec that the set was made from.
    basis: &'a Value,
    wanted: &'a Value,
    /// Whether the set may not even have the basis yet.
    is_behind: bool,
    catalog: &'a Catalog<'a>,
    operator: &'a Operator,
    /// The worst outcome met so far, where the set cannot be derived in full.
    pub failure: Option<End>,
    pub warnings: Vec<Notice>,
}

/// The first changed field whose effect is not known.
pub fn first_unmodelled(before: &Value, wanted: &Value) -> Option<String> {
    let changes = diff::changes("", before, wanted).into_iter().filter(|change| !is_spelling(change));
    let mut fields = changes.map(|change| change.path.first().to_owned());
    fields.find(|field| !COPIED.contains(&field.as_str()) && !MODELLED.contains(&field.as_str()))
}

impl<'a> Derivation<'a> {
    pub fn new(set: Value, basis: &'a Value, catalog: &'a Catalog<'a>, operator: &'a Operator) -> Self {
        Self { set, basis, wanted: basis, is_behind: false, catalog, operator, failure: None, warnings: Vec::new() }
    }

    /// Brings the set from the basis to `wanted`.
    pub fn run(&mut self, wanted: &'a Value, is_behind: bool) {
        (self.wanted, self.is_behind) = (wanted, is_behind);
        self.check_replicas();
        if self.wanted["stop"] == true {
            return self.stop();
        }
        ["stop", "paused"].into_iter().for_each(|field| self.put(&[field], &Value::Null));
        COPIED.into_iter().for_each(|field| self.put(&[field], &self.wanted[field]));
        self.limits();
        self.policies();
        self.metadata();
        self.scheduling();
        self.env();
        self.resources();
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

    fn note(&mut self, failure: End) {
        if self.failure.is_none() || matches!(failure, End::Rejected(_)) {
            self.failure = Some(failure);
        }
    }

    fn is_changed(&self, field: &str) -> bool {
        !diff::same(&self.basis[field], &self.wanted[field])
    }

    fn is_due(&self, field: &str) -> bool {
        self.is_behind || self.is_changed(field)
    }

    /// Writes a field of the set's spec, unless it already means the same.
    fn put(&mut self, path: &[&str], value: &Value) {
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
        let limit = self.catalog.definition.map_or(&Value::Null, |definition| &definition["replicasLimit"]);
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
        let is_behind = self.is_behind;
        for container in self.set.pointer_mut("/spec/template").into_iter().flat_map(containers_mut) {
            let lacks = |variable: &Value| !items(&container["env"]).iter().any(|has| diff::same(has, variable));
            if is_changed || (is_behind && items(new).iter().any(lacks)) {
                let is_own = |has: &&Value| [old, new].iter().all(|env| named(env, text(&has["name"])).is_none());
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
        if let Some(first) = self.set.pointer_mut("/spec/template/spec/containers/0") {
            set(first, &["resources"], resources);
        }
    }

    fn version(&mut self) {
        // Under a topology the definition is the topology's, which has not changed.
        let pattern = text(&self.wanted["compDef"]);
        if !pattern.is_empty() && !self.catalog.is_named_by(pattern) {
            return self.note(End::Unknown(unmodelled("componentDef")));
        }
        if self.is_due("serviceVersion") || text(&self.wanted["serviceVersion"]).is_empty() {
            match upgrade(&mut self.set, self.basis, self.wanted, self.catalog) {
                Ok(warning) => self.warnings.extend(warning),
                Err(failure) => self.note(failure),
            }
        }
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
        match of_template(&self.set, self.basis, wanted, self.catalog) {
            Ok(images) => set(&mut template, &["images"], images),
            Err(failure) => self.note(failure),
        }
        template
    }
}

/// Gives the set the images of the wanted version. The notice says that this version was not asked for by name.
pub fn upgrade(set_value: &mut Value, basis: &Value, wanted: &Value, catalog: &Catalog) -> Result<Option<Notice>, End> {
    let running = set_value["metadata"]["annotations"][label::SERVICE_VERSION].as_str();
    let running = running.unwrap_or(text(&basis["serviceVersion"])).to_owned();
    let asked = text(&wanted["serviceVersion"]);
    if asked.is_empty() && text(&basis["serviceVersion"]).is_empty() {
        return Ok(None);
    }
    let version = if asked.is_empty() { catalog.latest_version()? } else { asked };
    if version == running {
        return Ok(None);
    }
    let mut images = catalog.images(version)?;
    set(set_value, &["metadata", "annotations", label::SERVICE_VERSION], json!(version));
    set(set_value, &["spec", "template", "metadata", "labels", label::SERVICE_VERSION], json!(version));

    let earlier = catalog.images(&running).unwrap_or_default();
    for container in set_value.pointer_mut("/spec/template").into_iter().flat_map(containers_mut) {
        let name = text(&container["name"]);
        let image = images.remove(name).or_else(|| catalog.container(name)?["image"].as_str());
        // The operator may rewrite registries, so an image that is the same but for that stays.
        if let Some(image) = image.filter(|image| !same_image(image, text(&container["image"]))) {
            set(container, &["image"], json!(image));
        }
    }
    // What is left are the images of actions, which end up in KubeBlocks' own containers.
    let is_action = |name: &str| {
        let actions = catalog.definition.map(|definition| definition["lifecycleActions"].as_object());
        actions.is_none_or(|actions| {
            actions.is_some_and(|actions| actions.keys().any(|key| key.eq_ignore_ascii_case(name)))
        })
    };
    if let Some((name, _)) =
        images.iter().find(|(name, image)| !running.is_empty() && is_action(name) && earlier.get(*name) != Some(image))
    {
        return Err(End::Unknown(unmodelled(&format!("the image of the action {name}"))));
    }
    let message =
        format!("without a serviceVersion the Cluster takes the latest, which is {version} and not {running}");
    Ok(asked
        .is_empty()
        .then(|| Notice::new(Reason::LatestVersion, message).with_hint(format!("set serviceVersion: {running}"))))
}

/// The `images` of an instance template, which may have a version of its own.
pub fn of_template(set_value: &Value, basis: &Value, wanted: &Value, catalog: &Catalog) -> Result<Value, End> {
    let (name, version) = (text(&wanted["name"]), text(&wanted["serviceVersion"]));
    let earlier = named(&basis["instances"], name).unwrap_or(&Value::Null);
    let pattern = text(&wanted["compDef"]);
    if !pattern.is_empty() && earlier["compDef"] != pattern && !catalog.is_named_by(pattern) {
        return Err(End::Unknown(unmodelled(&format!("instances[{name}].compDef"))));
    }
    let running = named(&set_value["spec"]["instances"], name).filter(|_| text(&earlier["serviceVersion"]) == version);
    if running.is_some() || version.is_empty() {
        return Ok(running.map(|template| template["images"].clone()).unwrap_or_default());
    }
    let pod = &set_value["spec"]["template"]["spec"];
    let containers = || items(&pod["containers"]).iter().chain(items(&pod["initContainers"]));
    let mut images = catalog.images(version)?;
    images.retain(|name, image| containers().any(|it| it["name"] == *name && !same_image(text(&it["image"]), image)));
    // KubeBlocks leaves out an image that equals the definition's, although the set may run another.
    let is_left_out =
        |(name, image): (&&str, &&str)| catalog.container(name).is_none_or(|container| container["image"] == *image);
    if images.iter().any(is_left_out) {
        return Err(End::Unknown(unmodelled(&format!("instances[{name}].serviceVersion"))));
    }
    Ok(json!(images))
}

pub struct Catalog<'a> {
    /// The definition's name.
    pub name: String,
    /// Its spec, if it could be read.
    pub definition: Option<&'a Value>,
    versions: Vec<&'a Object>,
}

/// Images by the name of a container or of an action.
pub type Images<'a> = BTreeMap<&'a str, &'a str>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    No,
    /// The pattern is a regular expression whose literal start fits.
    Perhaps,
    Yes,
}

impl<'a> Catalog<'a> {
    /// The controller labels each ComponentVersion with the names of the definitions that it serves.
    pub fn queries(definition: &str) -> Vec<Query> {
        let is_name =
            !definition.is_empty() && definition.chars().all(|it| it.is_ascii_alphanumeric() || "-.".contains(it));
        let versions = Query::everywhere(VERSION, Selector::default().and_exists(definition));
        let queries = [Query::named(DEFINITION, "", definition), versions].map(Query::optional);
        queries.into_iter().filter(|_| is_name && definition.ends_with(char::is_alphanumeric)).collect()
    }

    pub fn of(name: &str, snapshot: &'a Snapshot) -> Self {
        let serves = |version: &&Object| version.is_manifest() || version.label(name).is_some();
        Self {
            name: name.to_owned(),
            definition: snapshot.get(&DEFINITION, "", name).map(|definition| &definition.value()["spec"]),
            versions: snapshot.list_all(&VERSION).filter(serves).collect(),
        }
    }

    /// Whether `pattern` leads to this definition and to no other that is known.
    fn is_named_by(&self, pattern: &str) -> bool {
        let mut siblings =
            self.versions.iter().flat_map(|version| &version.meta().labels).filter(|(key, value)| key == value);
        pattern == self.name
            || (fit(pattern, &self.name) == Match::Yes
                && siblings.all(|(name, _)| *name == self.name || fit(pattern, name) == Match::No))
    }

    /// A container of the definition.
    pub fn container(&self, name: &str) -> Option<&'a Value> {
        let runtime = &self.definition?["runtime"];
        named(&runtime["containers"], name).or_else(|| named(&runtime["initContainers"], name))
    }

    /// The version that a Cluster gets when it names none.
    fn latest_version(&self) -> Result<&'a str, End> {
        let latest =
            self.releases().max_by_key(|(operator, _)| Overrides::parse_version(text(&operator["serviceVersion"])));
        match (latest, self.definition) {
            (Some((operator, Match::Yes)), _) => Ok(text(&operator["serviceVersion"])),
            (None, Some(definition)) if self.versions.is_empty() => Ok(text(&definition["serviceVersion"])),
            _ => Err(unknown(format!(
                "without a serviceVersion the latest one of {} is taken, which is not known",
                self.name
            ))),
        }
    }

    pub fn images(&self, version: &str) -> Result<Images<'a>, End> {
        let releases: Vec<_> = self.releases().map(|(operator, _)| operator).collect();
        let wanted = || releases.iter().filter(|operator| operator["serviceVersion"] == version);
        if wanted().next().is_none() {
            return Err(self.no_release(version, &releases));
        }
        let mut images = Images::new();
        for (name, image) in wanted().flat_map(|operator| operator["images"].as_object()).flatten() {
            if images.insert(name, text(image)).is_some_and(|other| image != other) {
                return Err(unknown(format!("several releases give {name} an image for serviceVersion {version}")));
            }
        }
        Ok(images)
    }

    fn no_release(&self, version: &str, releases: &[&Value]) -> End {
        let known: Vec<_> = releases.iter().map(|operator| text(&operator["serviceVersion"])).collect();
        let is_own = self.definition.is_none_or(|definition| definition["serviceVersion"] == version);
        if known.is_empty() || is_own || known.iter().any(|known| known.starts_with(version.trim_start_matches('v'))) {
            return unknown(format!("no ComponentVersion that was read gives the images of {} {version}", self.name));
        }
        let notice = Notice::new(Reason::NoSuchVersion, format!("{} has no serviceVersion {version}", self.name));
        End::Rejected(notice.with_hint(format!("it has: {}", name_some(known))))
    }

    /// The releases that this definition may use.
    fn releases(&self) -> impl Iterator<Item = (&'a Value, Match)> {
        self.versions.iter().flat_map(move |version| {
            let spec = &version.value()["spec"];
            items(&spec["compatibilityRules"]).iter().flat_map(move |rule| {
                let best = items(&rule["compDefs"]).iter().map(|pattern| fit(text(pattern), &self.name)).max();
                let names = items(&rule["releases"]).iter().filter(move |_| best > Some(Match::No));
                names.filter_map(move |name| Some((named(&spec["releases"], text(name))?, best?)))
            })
        })
    }
}

fn unknown(message: String) -> End {
    let hint = "let this user read ComponentDefinitions and ComponentVersions, or add them to the snapshot";
    End::Unknown(Notice::new(Reason::ImagesUnknown, message).with_hint(hint))
}

/// A definition is named by a prefix or by a regular expression.
fn fit(pattern: &str, name: &str) -> Match {
    let plain = pattern.strip_prefix('^').unwrap_or(pattern).replace("\\.", ".");
    let plain = plain.strip_suffix(".*$").or(plain.strip_suffix(".*")).unwrap_or(&plain);
    match plain.find(['\\', '[', '(', '{', '*', '+', '?', '|', '$']) {
        None if name.starts_with(plain) => Match::Yes,
        None => Match::No,
        Some(_) if plain.strip_suffix('$') == Some(name) => Match::Yes,
        Some(_) if plain.contains('|') => Match::Perhaps,
        // A quantifier applies to the character before it.
        Some(end) if plain.get(..end.saturating_sub(1)).is_some_and(|start| name.starts_with(start)) => Match::Perhaps,
        Some(_) => Match::No,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_that_cannot_be_decided_is_never_a_yes() {
        let fits = |pattern| fit(pattern, "mysql-8.0-1.0.0");
        assert_eq!(["mysql-8.0", r"^mysql-8\.0.*$", "^mysql-8.0-1.0.0$"].map(fits), [Match::Yes; 3]);
        assert_eq!([r"^mysql-\d+", "redis|mysql"].map(fits), [Match::Perhaps; 2]);
        assert_eq!(["mysql-5.7", r"^redis-\d+"].map(fits), [Match::No; 2]);
    }
}
