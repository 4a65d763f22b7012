//! A database's parameters: which of them a change alters, and whether each is reloaded or takes a restart.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::api::{COMPONENT_PARAMETER, PARAMETERS, RENDERER, annotation};
use super::catalog::{self, Catalog, fits};
use super::config_template::{Inputs, OPAQUE};
use super::operator::Operator;
use super::parts::Part;
use super::progress;
use crate::model::value::{entry, items, named, named_mut, set, text};
use crate::model::{CONFIG_MAP, Notice, Object, Parameter, ParameterEffect, Query, Reason, Selector, diff};
use crate::sim::End;

/// The container that reloads parameters on 1.0.
const RELOADER: &str = "config-manager";

/// A change to the files of one config template.
#[derive(Debug, Clone)]
pub struct ConfigChange {
    pub config: String,
    pub restarts: bool,
    /// Whether the parameters controller hands it down, some time after the Component's own write.
    pub is_late: bool,
    pub is_certain: bool,
    pub parameters: Vec<Parameter>,
}

impl ConfigChange {
    pub fn needless_restart(&self) -> Option<Notice> {
        let message = format!(
            "KubeBlocks replaces the pods for this reload, as the last change to {} was a restart",
            self.config
        );
        (self.restarts && !self.parameters.iter().any(Parameter::restarts))
            .then(|| Notice::new(Reason::NotInPlace, message))
    }

    /// Marks the set as KubeBlocks does, where that replaces pods. `stamp` stands for the hash of the new files.
    pub fn hand_down(&self, object: &mut Value, stamp: &str, operator: &Operator) {
        if !self.restarts && object["spec"]["podUpdatePolicy"] != "ReCreate" {
            return;
        }
        if !operator.traits.restarts_on_config_annotation {
            let mut configs = entry(object, &["spec", "configs"]).take();
            if named(&configs, &self.config).is_none() {
                configs = items(&configs).iter().cloned().chain([json!({"name": self.config})]).collect();
            }
            if let Some(config) = named_mut(&mut configs, &self.config) {
                (config["configHash"], config["restart"]) = (json!(stamp), json!(self.restarts));
            }
            set(object, &["spec", "configs"], configs);
        } else if self.restarts {
            let key = format!("{}-{}", annotation::CONFIG_RESTART, self.config);
            set(object, &["spec", "template", "metadata", "annotations", &key], json!(stamp));
        }
    }
}

/// The config of one component, under the definition that it is to have.
pub struct Configs<'a> {
    pub part: &'a Part,
    pub namespace: &'a str,
    pub catalog: &'a Catalog<'a>,
    pub operator: &'a Operator,
}

/// One file, and what the add-on says about its parameters.
struct File<'a> {
    name: &'a str,
    /// The entry of the definition's `configs`.
    config: &'a Value,
    /// The spec of its ParametersDefinition; null if it has none.
    rules: &'a Value,
    /// The changes on which 1.0 renders it again.
    triggers: &'a [Value],
}

impl<'a> Configs<'a> {
    /// Parameter definitions hold whole schemas, so these are asked only for a change that may alter a config.
    /// `is_asked` says that parameters are set by name.
    pub fn queries(catalog: &Catalog, namespace: &str, component: &str, is_asked: bool) -> Vec<Query> {
        let (configs, mut queries) = (items(catalog.field("configs")), Vec::new());
        for config in
            configs.iter().filter(|config| is_asked || is_managed(config) || config["restartOnFileChange"] == true)
        {
            let template = text(&config["template"]);
            let home = config["namespace"].as_str().unwrap_or("default");
            queries.extend((!template.is_empty()).then(|| Query::named(CONFIG_MAP, home, template)));
            queries.push(Query::named(CONFIG_MAP, namespace, &format!("{component}-{}", text(&config["name"]))));
        }
        if is_asked || configs.iter().any(is_managed) {
            queries.extend([PARAMETERS, RENDERER].map(|kind| Query::everywhere(kind, Selector::default())));
        }
        queries.into_iter().map(Query::optional).collect()
    }

    /// What a Reconfiguring does. `asked` has a `key` and a `value` for each parameter.
    pub fn reconfigure(
        &self,
        asked: &[Value],
        spec: &Value,
        warnings: &mut Vec<Notice>,
    ) -> Result<Vec<ConfigChange>, End> {
        let mut files = self.files(text(&spec["serviceVersion"]));
        // 1.0 also sets parameters that no ParametersDefinition covers, and restarts for them.
        let takes_any = !self.operator.traits.checks_parameters && files.iter().all(|file| file.rules.is_null());
        files.retain(|file| takes_any || file.rules.is_object());
        let refuse = |message: String| End::Rejected(Notice::new(Reason::OperationRefused, message));
        let Some(first) = files.first() else {
            let snapshot = self.catalog.snapshot;
            let is_chart =
                snapshot.get(&super::api::DEFINITION, "", &self.catalog.name).is_some_and(Object::is_manifest);
            let is_known = is_chart || [PARAMETERS, RENDERER].iter().all(|kind| snapshot.covers(kind));
            return Err(match self.catalog.definition {
                Some(_) if is_known => refuse(format!("{} has no parameters that can be set", self.catalog.name)),
                _ => catalog::unknown(format!("no ParametersDefinition of {} was read", self.part.role)),
            });
        };
        let complaint = self.state()["status"].to_string();
        let is_lasting =
            self.operator.traits.checks_parameters && !asked.iter().any(|it| complaint.contains(text(&it["key"])));
        if let Some(failure) = progress::failed_parameters(self.part, self.catalog.snapshot).filter(|_| is_lasting) {
            return Err(End::Rejected(failure));
        }
        let mut changes = Vec::<ConfigChange>::new();
        for (key, value) in asked.iter().map(|it| (text(&it["key"]), it["value"].as_str())) {
            let file = files.iter().find(|file| file.knows(key)).unwrap_or(first);
            if file.lists("immutableParameters", key) {
                let message = format!("the parameter {key} of {} cannot be changed", self.part.role);
                if self.operator.traits.checks_parameters {
                    return Err(refuse(message));
                }
                warnings.push(Notice::new(Reason::SettingIgnored, message + "; the request succeeds without it"));
                continue;
            }
            let why = match value {
                Some(value) => file.refuses(key, value, self.operator.traits.checks_parameters),
                None if !self.operator.traits.checks_parameters => Some("needs a value".to_owned()),
                _ => None,
            };
            if let Some(why) = why {
                return Err(refuse(format!("the parameter {key} of {} {why}", self.part.role)));
            }
            let now = self.rendered(file).and_then(|content| settings(content).remove(key));
            let now = now.or_else(|| self.pinned(file)[key].as_str());
            if now.is_some() && now == value.map(unquoted) {
                continue;
            }
            let parameter = file.parameter(key, now, value);
            let config = text(&file.config["name"]).to_owned();
            // After a restart, 1.2 has taken the reload action out of the pods, and needs new ones to put it back.
            let has_lost_action = named(&spec["configs"], &config).is_some_and(|it| it["reconfigure"] == false);
            let restarts = parameter.restarts() || has_lost_action;
            match changes.iter_mut().find(|change| change.config == config) {
                Some(change) => (change.restarts, _) = (change.restarts || restarts, change.parameters.push(parameter)),
                None => changes.push(ConfigChange {
                    config,
                    restarts,
                    is_late: false,
                    is_certain: true,
                    parameters: vec![parameter],
                }),
            }
        }
        Ok(changes)
    }

    /// The configs that are rendered with another result once the Component has `new` for `old`.
    pub fn render_again(
        &self,
        old: &Value,
        new: &Value,
        earlier: &Catalog,
        assumptions: &mut Vec<Notice>,
    ) -> Vec<ConfigChange> {
        let fields = [("resources", "vscale"), ("replicas", "hscale"), ("tlsConfig", "tls"), ("compDef", "compDef")];
        let fired: Vec<_> =
            fields.iter().filter(|(field, _)| !diff::same(&old[field], &new[field])).map(|it| it.1).collect();
        let files = self.files(text(&new["serviceVersion"]));
        let mut changes = Vec::new();
        for config in items(self.catalog.field("configs")).iter().filter(|_| !diff::same(old, new)) {
            let name = text(&config["name"]);
            let own = || files.iter().filter(|file| file.config["name"] == name);
            let is_triggered = own().flat_map(|file| file.triggers).any(|it| fired.contains(&text(it)));
            let is_late = is_managed(config);
            let needs_trigger = is_late && self.operator.traits.restarts_on_config_annotation;
            if (needs_trigger && !is_triggered && !fired.contains(&"compDef") && own().next().is_some())
                || (is_late && self.is_wedged())
            {
                continue;
            }
            let mut change = ConfigChange {
                config: name.to_owned(),
                restarts: false,
                is_late,
                is_certain: true,
                parameters: Vec::new(),
            };
            let before = named(earlier.field("configs"), name).and_then(|config| self.template(config, old));
            let Some((before, after)) = before.zip(self.template(config, new)) else {
                if (is_late && fired.contains(&"vscale"))
                    || (config["restartOnFileChange"] == true && !fired.is_empty())
                {
                    let message = format!(
                        "the template of the config {name} was not read; if this change alters it, pods may restart for that"
                    );
                    assumptions.push(Notice::new(Reason::DefinitionAssumed, message));
                }
                continue;
            };
            let inputs = [(old, earlier), (new, self.catalog)]
                .map(|(spec, catalog)| Inputs::of(&self.part.role, spec, name, catalog));
            let mut is_altered = false;
            for (file, template) in after.iter().map(|(file, template)| (file, text(template))) {
                let old_template = before.get(file).map(text).unwrap_or_default();
                if old_template == template && !inputs[0].differ_for(&inputs[1], template) {
                    continue;
                }
                let plain = File { name: file, config, rules: &Value::Null, triggers: &[] };
                let file = own().find(|it| it.name == file).unwrap_or(&plain);
                match inputs[0].render(old_template).zip(inputs[1].render(template)) {
                    Some((old, new)) if old == new => {}
                    Some((old, new)) if is_late => is_altered |= self.compare(file, &old, &new, &mut change),
                    rendered => (is_altered, change.restarts, change.is_certain) = (true, is_late, rendered.is_some()),
                }
            }
            change.restarts |= config["restartOnFileChange"] == true && !is_late;
            changes.extend(is_altered.then_some(change));
        }
        changes
    }

    /// An upgrade on 1.0 spells the reloader's image out in full, and the next other change writes the add-on's spelling again.
    pub fn respell_reloader(&self, set: &mut Value, old: &Value, new: &Value) -> Option<Notice> {
        let short = spelt_out_reloader(set).filter(|_| self.operator.traits.compares_whole_images)?;
        let version = text(&new["serviceVersion"]);
        let files = self.files(version);
        let mut tools =
            files.iter().flat_map(|it| items(&it.rules["reloadAction"]["shellTrigger"]["toolsSetup"]["toolConfigs"]));
        let tool = tools.find(|tool| tool["asContainerImage"] == true)?;
        let mapped =
            items(&tool["imageMappings"]).iter().find(|it| items(&it["serviceVersions"]).contains(&json!(version)));
        let image = &mapped.unwrap_or(tool)["image"];
        let is_upgrade = ["serviceVersion", "compDef"].iter().any(|field| old[field] != new[field]);
        if is_upgrade || text(image).trim_start_matches("docker.io/") != short {
            return None;
        }
        named_mut(entry(set, &["spec", "template", "spec", "containers"]), RELOADER)?["image"] = image.clone();
        let message = format!(
            "the first change after an upgrade restarts {RELOADER} in the pods of {}, to spell its image {} again",
            self.part.role,
            text(image)
        );
        Some(Notice::new(Reason::ImageRespelt, message))
    }

    /// Adds the parameters that differ, but for those that a user has set. Says whether there are any.
    fn compare(&self, file: &File, old: &str, new: &str, change: &mut ConfigChange) -> bool {
        let (old, new, pinned) = (settings(old), settings(new), self.pinned(file));
        let keys: BTreeSet<_> = old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key)).collect();
        let count = change.parameters.len();
        for key in keys.into_iter().filter(|key| pinned.get(*key).is_none() && !file.lists("immutableParameters", key))
        {
            let [from, to] = [&old, &new].map(|side| side.get(key).copied());
            let parameter = file.parameter(key, from, to);
            let restarts = parameter.restarts();
            if [from, to].iter().flatten().any(|value| value.contains(OPAQUE)) {
                change.is_certain &= !restarts || change.restarts;
            } else {
                change.parameters.push(parameter);
                change.is_certain |= restarts;
            }
            change.restarts |= restarts;
        }
        change.restarts || change.parameters.len() > count
    }

    fn state(&self) -> &Value {
        let found = self.catalog.snapshot.get(&COMPONENT_PARAMETER, self.namespace, &self.part.name);
        found.map_or(&Value::Null, Object::value)
    }

    /// After a value that it could not merge, the controller renders nothing until that is corrected.
    fn is_wedged(&self) -> bool {
        self.state()["status"]["phase"] == "MergeFailed"
    }

    /// The parameters that a user has set.
    fn pinned(&self, file: &File) -> &Value {
        let item = named(&self.state()["spec"]["configItemDetails"], text(&file.config["name"]));
        item.map_or(&Value::Null, |item| &item["configFileParams"][file.name]["parameters"])
    }

    fn rendered(&self, file: &File) -> Option<&'a str> {
        let name = format!("{}-{}", self.part.name, text(&file.config["name"]));
        self.catalog.snapshot.get(&CONFIG_MAP, self.namespace, &name)?.value()["data"][file.name].as_str()
    }

    /// The files of a template. Those of a rendered chart may have no namespace of their own.
    fn template(&self, config: &Value, spec: &Value) -> Option<&'a serde_json::Map<String, Value>> {
        let snapshot = self.catalog.snapshot;
        let own = named(&spec["configs"], text(&config["name"])).and_then(|it| it["configMap"]["name"].as_str());
        let name = text(&config["template"]);
        let defined = snapshot.get(&CONFIG_MAP, config["namespace"].as_str().unwrap_or("default"), name);
        let defined =
            defined.or_else(|| snapshot.list_all(&CONFIG_MAP).find(|it| it.is_manifest() && it.name() == name));
        let found =
            own.filter(|_| !is_managed(config)).map_or(defined, |own| snapshot.get(&CONFIG_MAP, self.namespace, own));
        found?.value()["data"].as_object()
    }

    /// From 1.2 a ParametersDefinition names its definition and template. Before, a ParamConfigRenderer joins them.
    fn files(&self, version: &str) -> Vec<File<'a>> {
        let (snapshot, configs) = (self.catalog.snapshot, self.catalog.field("configs"));
        let specs = |kind| snapshot.list_all(kind).map(|it| &it.value()["spec"]);
        let is_ours = |spec: &&Value| spec["componentDef"].as_str().is_some_and(|it| fits(it, &self.catalog.name));
        let config_of = |template: &Value, file: &str| {
            let has_file =
                |config: &&Value| self.template(config, &Value::Null).is_some_and(|it| it.contains_key(file));
            let managed = || items(configs).iter().filter(|config| is_managed(config));
            let holder = || managed().chain(items(configs)).find(has_file);
            named(configs, text(template)).or_else(holder).or_else(|| managed().chain(items(configs)).next())
        };
        let mut files = Vec::new();
        let mut own: Vec<_> = specs(&PARAMETERS).filter(is_ours).collect();
        own.sort_by_key(|rules| !catalog::is_version(text(&rules["serviceVersion"]), version));
        for rules in own {
            let name = text(&rules["fileName"]);
            files.extend(config_of(&rules["templateName"], name).map(|config| File {
                name,
                config,
                rules,
                triggers: &[],
            }));
        }
        for renderer in specs(&RENDERER).filter(is_ours) {
            let linked =
                items(&renderer["parametersDefs"]).iter().filter_map(|it| snapshot.get(&PARAMETERS, "", text(it)));
            for file in items(&renderer["configs"]) {
                let (name, triggers) = (text(&file["name"]), items(&file["reRenderResourceTypes"]));
                let rules = linked.clone().map(|it| &it.value()["spec"]).find(|rules| rules["fileName"] == name);
                let rules = rules.unwrap_or(&Value::Null);
                files.extend(config_of(&file["templateName"], name).map(|config| File {
                    name,
                    config,
                    rules,
                    triggers,
                }));
            }
        }
        files
    }
}

impl File<'_> {
    fn lists(&self, list: &str, key: &str) -> bool {
        items(&self.rules[list]).iter().any(|listed| listed == key)
    }

    fn schema(&self, key: &str) -> &Value {
        &self.rules["parametersSchema"]["schemaInJSON"]["properties"]["spec"]["properties"][key]
    }

    fn knows(&self, key: &str) -> bool {
        ["staticParameters", "dynamicParameters"].iter().any(|list| self.lists(list, key))
            || self.schema(key).is_object()
            // A dotted key may be a path into a nested schema.
            || key.split('.').any(|word| text(&self.rules["parametersSchema"]["cue"]).contains(word))
    }

    /// Why its schema refuses a parameter with this value.
    fn refuses(&self, key: &str, value: &str, checks_type: bool) -> Option<String> {
        let (schema, number) = (self.schema(key), value.parse::<f64>().ok());
        let [least, most] = ["minimum", "maximum"].map(|bound| schema[bound].as_f64());
        match (text(&schema["type"]), number) {
            ("integer" | "number", None) if checks_type => Some("takes a number, with no unit".to_owned()),
            (_, Some(number)) if least.is_some_and(|least| number < least) => {
                Some(format!("is at least {}", schema["minimum"]))
            }
            (_, Some(number)) if most.is_some_and(|most| number > most) => {
                Some(format!("is at most {}", schema["maximum"]))
            }
            _ => (self.rules["parametersSchema"].is_object() && !self.knows(key))
                .then(|| "is not in the add-on's schema".to_owned()),
        }
    }

    /// With only the static ones listed, all others are dynamic.
    fn parameter(&self, key: &str, from: Option<&str>, to: Option<&str>) -> Parameter {
        let is_empty = |list: &str| items(&self.rules[list]).is_empty();
        let is_dynamic = self.lists("dynamicParameters", key)
            || (is_empty("dynamicParameters") && !is_empty("staticParameters") && !self.lists("staticParameters", key));
        let can_reload = self.rules["reloadAction"].is_object() || self.config["reconfigure"].is_object();
        let effect = if is_dynamic && can_reload { ParameterEffect::Reload } else { ParameterEffect::Restart };
        Parameter::new(key, from, to, effect)
    }
}

/// The short name of the reloader's image, if that is one of Docker's own in its full spelling.
pub fn spelt_out_reloader(set: &Value) -> Option<&str> {
    text(&named(&set["spec"]["template"]["spec"]["containers"], RELOADER)?["image"]).strip_prefix("docker.io/library/")
}

fn is_managed(config: &Value) -> bool {
    config["externalManaged"] == true
}

/// The keys and values of a file with one setting on a line.
fn settings(content: &str) -> BTreeMap<&str, &str> {
    let lines = content.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['#', ';', '[']));
    let parts = lines.map(|line| line.split_once(['=', ':', ' ', '\t']).unwrap_or((line, "")));
    parts.map(|(key, value)| (key, unquoted(value.trim_start_matches(['=', ':', ' '])))).collect()
}

fn unquoted(value: &str) -> &str {
    value.trim().trim_matches(['"', '\''])
}
