//! A set's spec, resolved into names and blueprints.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value;

use crate::model::value::{items, remove};
use crate::model::{CONFIG_MAP, Notice, Object, Reason, Result, diff};
use crate::sim::{Context, End};
use crate::systems::kubeblocks::api::annotation;
use crate::systems::kubeblocks::blueprint::{self, Blueprint};
use crate::systems::kubeblocks::names::{self, Assigned, Slot};
use crate::systems::kubeblocks::packed;
use crate::systems::kubeblocks::release::Release;
use crate::systems::kubeblocks::spec::SetSpec;

#[derive(Debug)]
pub struct Design {
    pub spec: SetSpec,
    /// In ascending order. Empty if the spec is refused.
    pub slots: Vec<Slot>,
    /// Why the controller does nothing with this spec, or why we cannot say what.
    pub refusal: Option<End>,
    default: Rc<Blueprint>,
    named: BTreeMap<String, Rc<Blueprint>>,
}

impl Design {
    /// `assigned` holds the flat ordinals that were handed out before.
    pub fn read(set: &Object, assigned: &Assigned, release: &Release, cx: Context) -> Result<Self> {
        let mut spec = SetSpec::read(set)?;
        // Each Instance gets its own.
        for field in ["hostname", "subdomain"].into_iter().filter(|_| spec.instance_mode) {
            remove(&mut spec.member.template, &["spec", field]);
        }
        let slots = check(set, &spec, release).and_then(|()| add_packed_templates(set, &mut spec, cx)).and_then(|()| {
            names::desired(set.name(), &spec, assigned).map_err(|notice| {
                if notice.code == Reason::OrdinalsTaken { End::Unknown(notice) } else { End::Rejected(notice) }
            })
        });
        let blueprint = |template: &str| Rc::new(Blueprint::new(blueprint::effective(&spec, template)));
        let named = spec.instances.iter().map(|template| (template.name.clone(), blueprint(&template.name))).collect();
        let (slots, refusal) = slots.map_or_else(|end| (Vec::new(), Some(end)), |slots| (slots, None));
        Ok(Self { default: blueprint(""), named, spec, slots, refusal })
    }

    pub fn blueprint(&self, template: &str) -> &Rc<Blueprint> {
        self.named.get(template).unwrap_or(&self.default)
    }

    /// The blueprint of the member with this name, if the set wants one.
    pub fn blueprint_of(&self, member: &str) -> Option<&Rc<Blueprint>> {
        let position = self.slots.binary_search_by(|slot| names::sort_key(&slot.name).cmp(&names::sort_key(member)));
        let slot = self.slots.get(position.ok()?).filter(|slot| slot.name == member)?;
        Some(self.blueprint(&slot.template))
    }
}

/// The flat ordinals in a set's status.
pub fn stored_assignment(set: &Object) -> Assigned {
    let templates = set.value()["status"]["assignedOrdinals"].as_object().into_iter().flatten();
    let ordinals = |list: &Value| items(list).iter().filter_map(|each| i32::try_from(each.as_i64()?).ok()).collect();
    templates.map(|(template, held)| (template.clone(), ordinals(&held["discrete"]))).collect()
}

fn check(set: &Object, spec: &SetSpec, release: &Release) -> Result<(), End> {
    let is_set = |value: &Value| *value != false && !diff::same(value, &Value::Null);
    if let Some(field) = release.traits.lacks.iter().find(|field| is_set(&set.value()["spec"][field])) {
        let message = format!("KubeBlocks {} has no field spec.{field}", release.traits.line);
        let hint = "remove it, or name the right version with --controller";
        return Err(End::Rejected(Notice::new(Reason::FieldNotInVersion, message).with_hint(hint)));
    }
    if items(&spec.member.template["spec"]["containers"]).is_empty() {
        let notice = Notice::new(Reason::InvalidSpec, format!("{set} has no container in spec.template"));
        return Err(End::Rejected(notice.with_hint("add one")));
    }
    if set.annotation(annotation::PLACEMENT).is_some() {
        let message = format!("{set} may have instances in other Kubernetes clusters, which are not read");
        return Err(End::Unknown(Notice::new(Reason::MultiCluster, message)));
    }
    let served = ["workloads.kubeblocks.io/v1", "apps.kubeblocks.io/v1"];
    if release.traits.needs_api_annotation
        && set.annotation(annotation::API_VERSION).is_none_or(|api| !served.contains(&api))
    {
        let message = format!(
            "KubeBlocks {} ignores {set}, which lacks the annotation {}",
            release.traits.line,
            annotation::API_VERSION
        );
        let hint = format!("annotate it with {}={}", annotation::API_VERSION, served[0]);
        return Err(End::Rejected(Notice::new(Reason::NoApiAnnotation, message).with_hint(hint)));
    }
    if spec.instance_mode && set.annotation(annotation::NODE_SELECTOR_ONCE).is_some() {
        let message =
            format!("a set with enableInstanceAPI fails on the annotation {}", annotation::NODE_SELECTOR_ONCE);
        return Err(End::Rejected(Notice::new(Reason::NodeSelectorOnce, message).with_hint("remove that annotation")));
    }
    Ok(())
}

fn add_packed_templates(set: &Object, spec: &mut SetSpec, cx: Context) -> Result<(), End> {
    let Some(name) = packed::template_source(set) else { return Ok(()) };
    let notice = |message| Notice::new(Reason::CompressedTemplates, message);
    if !(spec.instance_mode && spec.flat_instance_ordinal) {
        let message = "compressed templates work only with enableInstanceAPI and flatInstanceOrdinal".to_owned();
        return Err(End::Rejected(notice(message).with_hint("move the templates to spec.instances")));
    }
    let Some(config_map) = cx.snapshot.get(&CONFIG_MAP, set.namespace(), &name) else {
        let message = format!("the templates of {set} are in configmap/{name}, which was not found");
        return Err(End::Unknown(
            notice(message).with_hint("the controller stops if it is missing; add it to a snapshot"),
        ));
    };
    match packed::templates(config_map) {
        Some(templates) => spec.instances.extend(templates),
        // The controller then forgets the inline templates too.
        None => spec.instances.clear(),
    }
    Ok(())
}
