//! An Instance as a target, with or without a set.

use std::rc::Rc;

use super::api::{self, INSTANCE, SET};
use super::edit::{self, SpecLocation};
use super::judge::{Judge, UpdateDiff};
use super::operator::Operator;
use super::replica::{self, Replica, Stall, claims_by_member};
use super::rules::{self, Effect};
use super::set::replace_pod;
use super::spec::{DesiredTemplate, read_spec};
use super::{ending, history, schema};
use crate::model::value::text;
use crate::model::{
    Action, CLAIM, Cause, Draft, Edit, Explanation, Fate, FieldPath, History, Notice, Object, Overrides, POD, Query,
    Reason, Result, Selector, SetView, Step, Volume, diff, hint,
};
use crate::sim::{
    Change, Context, Deletion, End, Layout, Loaded, Member, OneStep, SetForecast, Tier, Workload, World, view_of,
};

pub struct Instance;

/// An Instance beside the spec that it is to have.
struct Case<'a> {
    instance: &'a Object,
    operator: Operator,
    goal: Rc<DesiredTemplate>,
    /// Nothing if the Instance is being created.
    member: Option<(Replica, UpdateDiff)>,
    name_conflict: Option<&'a Object>,
}

impl<'a> Case<'a> {
    fn read(live: Option<&Object>, instance: &'a Object, cx: Context<'a>) -> Result<Self> {
        let operator = Operator::detect(instance, live.and_then(|live| cx.snapshot.owner(live)), cx)?;
        let goal = Rc::new(DesiredTemplate::new(read_spec(instance)?));
        let judged = |live| {
            let member = read_member(live, &operator, cx)?;
            let diff = Judge::new(&operator).diff(&member.state, &goal);
            Ok((member, diff))
        };
        let member = live.map(judged).transpose()?;
        let pod = cx.snapshot.get(&POD, instance.namespace(), instance.name());
        let name_conflict = pod.filter(|pod| !api::is_instance_member(pod, instance.name()) && !pod.is_terminating());
        Ok(Self { instance, operator, goal, member, name_conflict })
    }

    fn creation(&self, forecast: &mut SetForecast) -> Step {
        let claims = self.goal.claims(set_name(self.instance), self.instance.name());
        forecast.volumes = claims.map(|claim| Volume::new(claim.name, Fate::Created)).collect();
        Step::new("", Some(self.instance.name()), Action::Create, Cause::list(["spec"]))
    }

    fn update(&self, member: &Replica, diff: &UpdateDiff, forecast: &mut SetForecast, cx: Context) -> Option<Step> {
        let name = self.instance.name();
        forecast.volumes = ending::claim_changes(member, &self.goal, set_name(self.instance), cx.snapshot);
        forecast.assumptions.extend((!diff.certain).then(|| replica::guessed_revision(&[name])));
        let action = match member.reaction(diff, &self.goal.spec) {
            Err(stall) if stall != Stall::NeverConverges => {
                forecast.remaining.push(name.to_owned());
                forecast.end = self.stalled(member, diff, stall);
                None
            }
            reaction => reaction.ok().flatten(),
        };
        match diff.relapse.as_ref().map(|relapse| (relapse.recreates, replica::never_converges(name, relapse))) {
            Some((true, notice)) if forecast.end == End::Finished => forecast.end = End::Blocked(notice),
            relapse => forecast.warnings.extend(relapse.map(|(_, notice)| notice)),
        }
        Some(Step { certain: diff.certain, switchover: diff.switchover, ..member.step(action?, &diff.causes) })
    }

    fn stalled(&self, member: &Replica, diff: &UpdateDiff, stall: Stall) -> End {
        let name = self.instance.name();
        match stall {
            Stall::OnDelete => replica::on_delete(self.instance, name, &[name.to_owned()]),
            Stall::StrictInPlace => replica::strict(self.instance, name, diff),
            Stall::Unready | Stall::NeverConverges => {
                let message = format!("{name} {}, so KubeBlocks does not update it", replica::ailment(Some(member)));
                End::Blocked(
                    Notice::new(Reason::UnreadyMember, message).with_hint(hint::on("rollout restart", self.instance)),
                )
            }
        }
    }
}

fn set_name(instance: &Object) -> &str {
    text(&instance.value()["spec"]["instanceSetName"])
}

fn read_member(live: &Object, operator: &Operator, cx: Context) -> Result<Replica> {
    let (name, held) = (live.name(), Rc::new(DesiredTemplate::new(read_spec(live)?)));
    let assumed = Replica::assumed(name, set_name(live), &held, true);
    if live.is_manifest() {
        return Ok(assumed);
    }
    let own = api::instance_members(&CLAIM, live.namespace(), name, cx.snapshot).into_iter();
    let found = claims_by_member(own.map(|claim| (name, claim)))?.remove(name);
    let claims = found.or((!cx.snapshot.covers(&CLAIM)).then_some(assumed.claims)).unwrap_or_default();
    Ok(Replica { claims, ..Replica::of_instance(live, &held, operator, cx)? })
}

impl Workload for Instance {
    fn deletion(&self, _: &Object) -> Deletion {
        Deletion::TakesClaims
    }

    fn layout(&self) -> Layout {
        Layout { adopts: true, ..Layout::new(&INSTANCE, Tier::Instance, |_| schema::INSTANCE, schema::fill_instance) }
    }

    fn queries(&self, instance: &Object, cx: Context) -> Vec<Query> {
        let (namespace, name) = (instance.namespace(), instance.name());
        let claims = Query::labelled(CLAIM, namespace, Selector::of(api::instance_keys(name)));
        [Query::named(POD, namespace, name), claims]
            .into_iter()
            .chain(Operator::queries(instance, cx.overrides))
            .collect()
    }

    fn view(&self, _: &Object, instance: &Object, cx: Context) -> Result<Vec<SetView>> {
        let Case { operator, member, name_conflict, .. } = Case::read(Some(instance), instance, cx)?;

        let mut view = view_of(instance, operator.name(), cx);
        if let Some((mut member, diff)) = member {
            member.follow_own_spec(&mut Judge::new(&operator))?;
            view.min_ready_seconds = member.held.as_ref().map_or(0, |held| held.spec.min_ready_seconds);
            view.resized_claims = member.mounted_claims().collect();
            view.instances.push(member.view(diff.effect == Effect::Nothing)?);
            view.unowned =
                member.ownerless().filter(|it| it.is(&POD)).chain(name_conflict).map(Object::reference).collect();
        }
        Ok(vec![view])
    }

    fn load<'a>(&self, Change { live, desired, .. }: Change<'a>, world: &mut World<'a>) -> Loaded<'a> {
        let case = Case::read(live, desired, world.cx)?;
        let mut forecast =
            SetForecast::of(desired.name(), case.operator.name(), case.member.iter().map(|(member, _)| member));
        let step = match &case.member {
            Some((member, diff)) => case.update(member, diff, &mut forecast, world.cx),
            None => Some(case.creation(&mut forecast)),
        };
        if let Some(live) = live {
            let changes =
                rules::between(&live.value()["spec"], &desired.value()["spec"], &case.goal.spec, &case.operator);
            (forecast.changes, forecast.ignored) = (changes.fields, changes.ignored);
        }
        case.operator.state_assumptions(&mut forecast, &Vec::from_iter(&step));
        world.declare(forecast);
        world.refuse(
            case.name_conflict.map(|name_conflict| replica::name_taken(desired, desired.name(), name_conflict)),
        );
        let rescue = case.member.as_ref().and_then(|(member, diff)| replace_pod(member, diff));
        Ok(Box::new(OneStep { step: step.map(|step| Step { after: case.goal.resources.clone(), ..step }), rescue }))
    }

    fn explain(&self, overrides: &Overrides) -> Result<Explanation> {
        rules::explain(
            &INSTANCE,
            &["Deleting an Instance deletes its volumes, unless whenDeleted is Retain."],
            overrides,
        )
    }

    fn edit(&self, instance: &Object, _: Option<&str>, edit: &Edit, draft: &mut Draft, _: Context) -> Result<()> {
        edit::edit_instance(&SpecLocation::whole(instance), edit, draft)
    }

    /// A set overwrites an Instance's spec in its turn. With roles, that may be as late as its next update.
    fn reverted_fields(&self, live: &Object, desired: &Object, cx: Context) -> Vec<FieldPath> {
        if !live.controller().is_some_and(|owner| owner.is(&SET)) {
            return Vec::new();
        }
        let (spec, wanted) = (&desired.value()["spec"], cx.snapshot.owner(live).map(|set| &set.value()["spec"]));
        let strays = wanted.map(|wanted| diff::changes("spec", wanted, spec));
        let is_stray = |path: &FieldPath| {
            strays
                .as_ref()
                .is_none_or(|strays| strays.iter().any(|it| path.starts_with(&it.path) || it.path.starts_with(path)))
        };
        let changed = diff::changes("spec", &live.value()["spec"], spec).into_iter().map(|change| change.path);
        changed.filter(|path| !path.matches("spec.scaledDown") && is_stray(path)).collect()
    }

    fn history(&self, instance: &Object, _: Option<&str>, _: Context) -> Result<Vec<History>> {
        Ok(vec![history::history(&SpecLocation::whole(instance))?])
    }
}
