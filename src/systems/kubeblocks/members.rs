//! A set's members beside the names and templates that its spec wants.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use serde_json::{Value, json};

use super::api::{self, INSTANCE, annotation, label};
use super::judge::{Judge, PodState, UpdateDiff};
use super::names::{self, Assigned, WantedName};
use super::operator::Operator;
use super::replica::{Replica, claims_by_member};
use super::rollout;
use super::spec::{self, DesiredTemplate, MemberSpec, MemberStrategy, SetSpec, read_spec};
use crate::model::value::{items, remove, set};
use crate::model::{CLAIM, CONFIG_MAP, Health, Notice, Object, POD, Reason, Result, diff};
use crate::sim::{Context, End};

pub struct Members<'a> {
    /// As it is to be.
    pub set: &'a Object,
    pub live: Option<&'a Object>,
    pub operator: Operator,
    pub resolved: Rc<ResolvedSpec>,
    /// The live set's resolved spec.
    pub earlier: Option<Rc<ResolvedSpec>>,
    /// One for each wanted name, in ascending order.
    pub slots: Vec<Slot>,
    /// The members that are not wanted, in descending order.
    pub surplus: Vec<Replica>,
    /// Whether the members stand for a finished rollout, as none was read.
    pub is_assumed: bool,
}

pub struct Slot {
    pub name: String,
    pub goal: Rc<DesiredTemplate>,
    pub member: Option<Replica>,
    /// What the goal does to the member's pod, or to a new one.
    pub diff: UpdateDiff,
    /// Whether the set has yet to write the member's Instance, if only to stamp its generation on it.
    pub needs_delivery: bool,
    /// Whether that write alters the Instance's revision.
    pub is_revised: bool,
    /// An object that is no member and holds a name that this one needs.
    pub name_conflict: Option<Object>,
    /// The member that is created here before the goal has reached the set.
    early: Option<Box<Replica>>,
}

impl Slot {
    /// The member that the diff is about.
    pub fn occupant(&self) -> Option<&Replica> {
        self.member.as_ref().or(self.early.as_deref())
    }
}

impl<'a> Members<'a> {
    pub fn read(live: Option<&'a Object>, set: &'a Object, operator: &Operator, cx: Context) -> Result<Self> {
        let (earlier, resolved) = resolved_specs(live, set, operator, cx)?;
        let mut judge = Judge::new(operator);
        let mut found =
            read_members(live.unwrap_or(set), earlier.as_ref().unwrap_or(&resolved), &mut judge, operator, cx)?;

        let is_assumed = found.is_empty() && live.is_some_and(|live| cx.snapshot.omits_members_of(live));
        if let Some(earlier) = earlier.as_ref().filter(|_| is_assumed) {
            found = assume_members(set.name(), earlier);
        }
        let mut members = Self {
            set,
            live,
            operator: operator.clone(),
            resolved,
            earlier,
            slots: Vec::new(),
            surplus: Vec::new(),
            is_assumed,
        };
        members.slots = members.fill_slots(&mut found, &mut judge, cx);
        members.surplus = found.into_values().collect();
        members.surplus.sort_by(|left, right| names::sort_key(&right.name).cmp(&names::sort_key(&left.name)));
        Ok(members)
    }

    pub fn members(&self) -> impl Iterator<Item = &Replica> {
        self.slots.iter().filter_map(|slot| slot.member.as_ref()).chain(&self.surplus)
    }

    pub fn is_instance_mode(&self) -> bool {
        self.resolved.spec.instance_mode
    }

    pub fn has_roles(&self) -> bool {
        !self.resolved.spec.member.roles.is_empty()
    }

    /// Whether the change makes a new generation.
    pub fn is_changed(&self) -> bool {
        self.earlier.as_ref().is_none_or(|earlier| !Rc::ptr_eq(earlier, &self.resolved))
    }

    /// Makes the pods of the first pass from the live templates, as a Component starts its set before it updates it.
    pub fn start_before_update(&mut self) {
        let (Some(earlier), spec) = (&self.earlier, &self.resolved.spec) else { return };
        let mut judge = Judge::new(&self.operator);
        let first_pass = if spec.is_parallel() { rollout::concurrency(spec) } else { 1 };
        let empty = self.slots.iter_mut().zip(&self.resolved.names).filter(|(slot, _)| slot.member.is_none());
        for (slot, wanted) in empty.take(first_pass).filter(|_| !spec.instance_mode) {
            let member =
                Replica::assumed(&slot.name, self.set.name(), earlier.desired_template(&wanted.template), false);
            slot.diff = judge.diff(&member.state, &slot.goal);
            slot.early = Some(Box::new(member));
        }
    }

    /// The most members that an update may start on at once.
    pub fn widest_wave(&self) -> usize {
        let spec = &self.resolved.spec;
        let is_serial = self.has_roles() && spec.member_update_strategy == MemberStrategy::Serial;
        let budget = if is_serial { 1 } else { rollout::budget(spec, spec.replicas) };
        budget.min(rollout::window(spec, spec.replicas, &self.operator).0)
    }

    /// Moves the wanted members to their slots.
    fn fill_slots(&self, members: &mut BTreeMap<String, Replica>, judge: &mut Judge, cx: Context) -> Vec<Slot> {
        let live = self.live.filter(|live| self.is_instance_mode() && live.is_observed());
        let published = live.map(|live| api::revisions(&live.value()["status"]["updateRevisions"])).unwrap_or_default();
        let names = self.resolved.names.iter().filter(|_| !self.resolved.spec.is_stopped());
        let slot = |slot: &names::WantedName| {
            let goal = self.resolved.desired_template(&slot.template).clone();
            let member = members.remove(&slot.name);
            let staying = member.as_ref().filter(|member| member.health != Health::Terminating);
            let diff = match staying {
                Some(member) => judge.diff(&member.state, &goal),
                None => judge.diff(&PodState::made_from(&goal), &goal),
            };
            let (needs_delivery, is_revised) = staying
                .map(|member| self.delivery(member, &goal, published.get(&slot.name), judge))
                .unwrap_or_default();
            let name_conflict = self.name_conflict(&slot.name, member.as_ref(), &goal, cx).cloned();
            Slot { name: slot.name.clone(), goal, member, diff, needs_delivery, is_revised, name_conflict, early: None }
        };
        names.map(slot).collect()
    }

    /// `published` is the revision that the live set wants this Instance to have.
    fn delivery(
        &self,
        member: &Replica,
        goal: &Rc<DesiredTemplate>,
        published: Option<&String>,
        judge: &mut Judge,
    ) -> (bool, bool) {
        let Some(held) = &member.held else { return (false, false) };
        let stamp = member.object.as_ref().and_then(|instance| instance.annotation(annotation::INSTANCE_REVISION));
        let differs = !judge.same_revision(held, goal);
        // The set goes by its stamp, so it does not notice an edit that was made on the Instance.
        let stamped_as = self.earlier.as_ref().and_then(|earlier| earlier.template_of(&member.name));
        let is_revised = match stamped_as.filter(|_| stamp.is_some() && stamp == published.map(String::as_str)) {
            Some(earlier) => !judge.same_revision(earlier, goal),
            None => differs || (published.is_some() && !self.is_changed()),
        };
        let is_current =
            member.object.as_ref().zip(self.live).is_none_or(|(own, live)| api::has_generation_of(own, live));
        (differs || is_revised || self.is_changed() || !is_current, is_revised)
    }

    fn name_conflict<'s>(
        &self,
        name: &str,
        member: Option<&Replica>,
        goal: &DesiredTemplate,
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
fn resolved_specs(
    live: Option<&Object>,
    set: &Object,
    operator: &Operator,
    cx: Context,
) -> Result<(Option<Rc<ResolvedSpec>>, Rc<ResolvedSpec>)> {
    let stored = live.map(stored_assignment).unwrap_or_default();
    let Some(live) = live else { return Ok((None, Rc::new(ResolvedSpec::read(set, &stored, operator, cx)?))) };
    let earlier = Rc::new(ResolvedSpec::read(live, &stored, operator, cx)?);
    let watched =
        [annotation::API_VERSION, annotation::TEMPLATE_REF, annotation::NODE_SELECTOR_ONCE, annotation::PLACEMENT];
    if live.value()["spec"] == set.value()["spec"]
        && watched.iter().all(|key| live.annotation(key) == set.annotation(key))
    {
        return Ok((Some(earlier.clone()), earlier));
    }
    // Only pod mode records its flat ordinals, once for each generation.
    let will_record = earlier.spec.flat_instance_ordinal && !earlier.spec.instance_mode && earlier.refusal.is_none();
    let assigned = if will_record && !live.is_observed() { names::assignment(&earlier.names) } else { stored };
    Ok((Some(earlier), Rc::new(ResolvedSpec::read(set, &assigned, operator, cx)?)))
}

#[derive(Debug)]
pub struct ResolvedSpec {
    pub spec: SetSpec,
    /// In ascending order. Empty if the spec is refused.
    pub names: Vec<WantedName>,
    /// Why the controller does nothing with this spec, or why we cannot say what.
    pub refusal: Option<End>,
    default: Rc<DesiredTemplate>,
    named: BTreeMap<String, Rc<DesiredTemplate>>,
}

impl ResolvedSpec {
    /// `assigned` holds the flat ordinals that were handed out before.
    pub fn read(set: &Object, assigned: &Assigned, operator: &Operator, cx: Context) -> Result<Self> {
        let mut spec = SetSpec::read(set)?;
        // Each Instance gets its own.
        for field in ["hostname", "subdomain"].into_iter().filter(|_| spec.instance_mode) {
            remove(&mut spec.member.template, &["spec", field]);
        }
        let names =
            check(set, &spec, operator).and_then(|()| add_packed_templates(set, &mut spec, cx)).and_then(|()| {
                names::desired(set.name(), &spec, assigned).map_err(|notice| {
                    if notice.code == Reason::OrdinalsTaken { End::Unknown(notice) } else { End::Rejected(notice) }
                })
            });
        let desired_template = |template: &str| Rc::new(DesiredTemplate::new(spec::effective(&spec, template)));
        let named =
            spec.instances.iter().map(|template| (template.name.clone(), desired_template(&template.name))).collect();
        let (names, refusal) = names.map_or_else(|end| (Vec::new(), Some(end)), |names| (names, None));
        Ok(Self { default: desired_template(""), named, spec, names, refusal })
    }

    pub fn desired_template(&self, template: &str) -> &Rc<DesiredTemplate> {
        self.named.get(template).unwrap_or(&self.default)
    }

    /// The desired template of the member with this name, if the set wants one.
    pub fn template_of(&self, member: &str) -> Option<&Rc<DesiredTemplate>> {
        let position = self.names.binary_search_by(|slot| names::sort_key(&slot.name).cmp(&names::sort_key(member)));
        let slot = self.names.get(position.ok()?).filter(|slot| slot.name == member)?;
        Some(self.desired_template(&slot.template))
    }
}

/// The flat ordinals in a set's status.
pub fn stored_assignment(set: &Object) -> Assigned {
    let templates = set.value()["status"]["assignedOrdinals"].as_object().into_iter().flatten();
    let ordinals = |list: &Value| items(list).iter().filter_map(|each| i32::try_from(each.as_i64()?).ok()).collect();
    templates.map(|(template, held)| (template.clone(), ordinals(&held["discrete"]))).collect()
}

fn check(set: &Object, spec: &SetSpec, operator: &Operator) -> Result<(), End> {
    let is_set = |value: &Value| *value != false && !diff::same(value, &Value::Null);
    if let Some(field) = operator.traits.lacks.iter().find(|field| is_set(&set.value()["spec"][field])) {
        let message = format!("KubeBlocks {} has no field spec.{field}", operator.traits.line);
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
    if operator.traits.needs_api_annotation
        && set.annotation(annotation::API_VERSION).is_none_or(|api| !served.contains(&api))
    {
        let message = format!(
            "KubeBlocks {} ignores {set}, which lacks the annotation {}",
            operator.traits.line,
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
    let Some(name) = api::template_source(set) else { return Ok(()) };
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
    match api::templates(config_map) {
        Some(templates) => spec.instances.extend(templates),
        // The controller then forgets the inline templates too.
        None => spec.instances.clear(),
    }
    Ok(())
}

/// The members of `set`, whose spec is `resolved`, by name.
fn read_members(
    set: &Object,
    resolved: &ResolvedSpec,
    judge: &mut Judge,
    operator: &Operator,
    cx: Context,
) -> Result<BTreeMap<String, Replica>> {
    let is_instance = resolved.spec.instance_mode;
    let mut members =
        if is_instance { instances(set, judge, operator, cx)? } else { pods(set, resolved, operator, cx)? };
    let claims = match is_instance {
        true => members.keys().flat_map(|it| api::instance_members(&CLAIM, set.namespace(), it, cx.snapshot)).collect(),
        false => api::set_members(&CLAIM, set.namespace(), set.name(), cx.snapshot),
    };
    let claims = claims.into_iter().filter_map(|claim| {
        let member = claim.label(if is_instance { label::INSTANCE } else { label::POD_NAME })?;
        members.contains_key(member).then_some((member, claim))
    });
    let mut claims = claims_by_member(claims)?;
    // A dump without claims must not make a scale-in look harmless.
    let were_left_out = claims.is_empty() && !cx.snapshot.covers(&CLAIM);
    for member in members.values_mut() {
        let desired_template =
            member.held.as_ref().or(resolved.template_of(&member.name)).unwrap_or(resolved.desired_template(""));
        let expected = || desired_template.claims(set.name(), &member.name).collect();
        member.claims =
            if were_left_out { expected() } else { claims.remove(member.name.as_str()).unwrap_or_default() };
    }
    Ok(members)
}

/// The healthy members that a finished rollout of `resolved` has.
fn assume_members(set: &str, resolved: &ResolvedSpec) -> BTreeMap<String, Replica> {
    let names = resolved.names.iter().filter(|_| !resolved.spec.is_stopped());
    let member =
        |name, template| Replica::assumed(name, set, resolved.desired_template(template), resolved.spec.instance_mode);
    names.map(|slot| (slot.name.clone(), member(&slot.name, &slot.template))).collect()
}

fn pods(set: &Object, resolved: &ResolvedSpec, operator: &Operator, cx: Context) -> Result<BTreeMap<String, Replica>> {
    let status = &set.value()["status"];
    let published = ["updateRevisions", "deferredUpdatedRevisions"].map(|map| api::revisions(&status[map]));
    let is_observed = set.is_observed();
    let member = |pod: &Object| {
        let revisions: Vec<_> = published.iter().filter_map(|map| map.get(pod.name())).map(String::as_str).collect();
        let desired_template = resolved.template_of(pod.name()).filter(|_| is_observed && !revisions.is_empty());
        let state = PodState::read(
            pod,
            desired_template.map(|desired_template| (desired_template, revisions.as_slice())),
            operator,
        )?;
        Ok((pod.name().to_owned(), Replica::of_pod(pod, state, &resolved.spec.member, cx)?))
    };
    api::set_members(&POD, set.namespace(), set.name(), cx.snapshot).into_iter().map(member).collect()
}

fn instances(set: &Object, judge: &mut Judge, operator: &Operator, cx: Context) -> Result<BTreeMap<String, Replica>> {
    let mut templates = HashMap::new();
    let member = |instance: &Object| {
        let spec = without_identity(read_spec(instance)?, set.name(), instance.name());
        let held = templates.entry(spec).or_insert_with_key(|spec| Rc::new(DesiredTemplate::new(spec.clone())));
        let mut member = Replica::of_instance(instance, held, operator, cx)?;
        member.follow_own_spec(judge)?;
        Ok((instance.name().to_owned(), member))
    };
    api::set_members(&INSTANCE, set.namespace(), set.name(), cx.snapshot).into_iter().map(member).collect()
}

/// The fields that a set writes into each Instance's template.
pub fn identity(set: &str, instance: &str) -> [(&'static str, String); 2] {
    [("hostname", instance.to_owned()), ("subdomain", format!("{set}-headless"))]
}

/// Makes an Instance's spec comparable with its set's: the identity goes, unless it is wrong or missing.
fn without_identity(mut spec: MemberSpec, set_name: &str, instance: &str) -> MemberSpec {
    for (field, expected) in identity(set_name, instance) {
        if remove(&mut spec.template, &["spec", field]).is_none_or(|value| value != expected) {
            set(&mut spec.template, &["spec", field], json!("(another)"));
        }
    }
    spec
}
